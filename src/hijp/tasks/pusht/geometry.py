"""The shapes of PushT, in arena pixels. The y axis points down the picture."""

import math

import numpy as np

ARENA_PX = 512
WALL_LOW_PX, WALL_HIGH_PX = 5.0, 506.0
WALL_RADIUS_PX = 2.0
ARENA_CENTRE_PX = (WALL_LOW_PX + WALL_HIGH_PX) / 2
FLOOR_HALF_PX = ARENA_CENTRE_PX - WALL_LOW_PX - WALL_RADIUS_PX
"""From the arena's centre to the face of a wall."""
PUSHER_RADIUS_PX = 15.0
ACTION_SCALE_PX = 100.0
"""How far from the pusher an action of 1 puts its target."""

# The block in its own frame: a bar across x, and a stem along y from the middle of the bar.
BAR_HALF_PX, BAR_END_PX = 60.0, 30.0
STEM_HALF_PX, STEM_END_PX = 15.0, 120.0
GRAVITY_Y_PX = 45.0
BAR = ((-BAR_HALF_PX, BAR_END_PX), (BAR_HALF_PX, BAR_END_PX), (BAR_HALF_PX, 0.0), (-BAR_HALF_PX, 0.0))
STEM = (
    (-STEM_HALF_PX, BAR_END_PX),
    (-STEM_HALF_PX, STEM_END_PX),
    (STEM_HALF_PX, STEM_END_PX),
    (STEM_HALF_PX, BAR_END_PX),
)
BLOCK_RADIUS_PX = max(math.hypot(x, y - GRAVITY_Y_PX) for x, y in BAR + STEM)
"""From the block's centre of gravity to its farthest corner."""


def block_points(poses: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Where points (P, 2) of the block's own frame lie in the arena (B, P, 2), at poses (B, 3) of x, y and angle."""
    cos, sin = np.cos(poses[:, 2:]), np.sin(poses[:, 2:])
    x, y = points.T
    return np.stack([poses[:, :1] + cos * x - sin * y, poses[:, 1:2] + sin * x + cos * y], axis=-1)


def block_distance(x: float, y: float) -> float:
    """From a point in the block's own frame to the block, or 0 inside it."""
    x = abs(x)
    to_bar = math.hypot(max(x - BAR_HALF_PX, 0.0), max(-y, y - BAR_END_PX, 0.0))
    to_stem = math.hypot(max(x - STEM_HALF_PX, 0.0), max(BAR_END_PX - y, y - STEM_END_PX, 0.0))
    return min(to_bar, to_stem)
