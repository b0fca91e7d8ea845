"""Registers the policy type `hijp` with LeRobot, which imports this package by its name."""

from lerobot_policy_hijp.configuration_hijp import HijpConfig

__all__ = ["HijpConfig"]
