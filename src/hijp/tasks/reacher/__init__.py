"""Reacher: the two-link arm of dm_control."""
