"""Simulated tasks: physics, pictures, success tests and collection policies."""
