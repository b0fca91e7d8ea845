"""Planners, and the controller that runs one in a loop."""
