"""TwoRoom: a dot walks between two rooms through a door."""
