"""Cube: the single-cube pick and place of OGBench."""
