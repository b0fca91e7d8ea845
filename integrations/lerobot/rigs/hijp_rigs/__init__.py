"""Simulated robots on which to record demonstrations and score models."""
