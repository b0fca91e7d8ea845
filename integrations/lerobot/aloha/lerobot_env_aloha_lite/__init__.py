"""Registers the environment type `aloha_lite` with LeRobot, which imports this package by its name."""

from lerobot_env_aloha_lite.config import AlohaLiteConfig

__all__ = ["AlohaLiteConfig"]
