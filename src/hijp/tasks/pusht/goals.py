"""PushT's drawn problems: the block taken anywhere, and the classic task of covering the green T."""

import math

import cv2
import numpy as np

from hijp.tasks.base import wrap_angle
from hijp.tasks.pusht import geometry
from hijp.tasks.pusht.geometry import BAR, GRAVITY_Y_PX, STEM, block_points
from hijp.tasks.pusht.render import DECORATION_POSE

PUSHER_RANGE_PX, BLOCK_RANGE_PX = (50, 450), (100, 400)
PRECISE_PX, PRECISE_RAD = 5.0, math.radians(5)
CLASSIC_COVERAGE = 0.95
CLASSIC_PUSHER_PX = (268.0, 353.0)
"""Beside the bar's lower end, one of the two places where people's demonstrations end."""
_CORNERS = np.array(BAR + STEM)


def clear_start(rng: np.random.Generator) -> np.ndarray:
    """A state at rest (7,) within gym-pusht's ranges, drawn again until the block overlaps no wall and no pusher."""
    while True:
        pusher, block = rng.uniform(*PUSHER_RANGE_PX, 2), rng.uniform(*BLOCK_RANGE_PX, 2)
        if _is_clear(state := np.array([*pusher, *block, rng.uniform(0, math.tau), 0, 0])):
            return state


def classic_start(rng: np.random.Generator) -> np.ndarray:
    """A state (7,) as gym-pusht resets to: it places the block upright, then turns it about its centre of gravity.

    Overlaps stay, and the physics pushes them apart.
    """
    pusher, (x, y) = rng.integers(*PUSHER_RANGE_PX, 2), rng.integers(*BLOCK_RANGE_PX, 2)
    angle = rng.uniform(0, math.tau)
    block = x + GRAVITY_Y_PX * math.sin(angle), y + GRAVITY_Y_PX * (1 - math.cos(angle))
    return np.array([*pusher, *block, angle, 0, 0])


def classic_goal(rng: np.random.Generator) -> np.ndarray:
    """The block on the green T (7,). The test ignores the pusher, but a picture has to show it somewhere."""
    return np.array([*CLASSIC_PUSHER_PX, *DECORATION_POSE, 0, 0])


def is_precise(states: np.ndarray, goal_states: np.ndarray) -> np.ndarray:
    error = states - goal_states
    return (np.linalg.norm(error[:, 2:4], axis=1) < PRECISE_PX) & (np.abs(wrap_angle(error[:, 4])) < PRECISE_RAD)


def is_covered(states: np.ndarray, goal_states: np.ndarray) -> np.ndarray:
    return coverage(states, goal_states) > CLASSIC_COVERAGE


def coverage(states: np.ndarray, goal_states: np.ndarray) -> np.ndarray:
    """The share (B,) of the goal's block that the block covers, for states (B, 7)."""
    blocks, goals = (
        block_points(rows[:, 2:5], _CORNERS).reshape(-1, 2, 4, 2).astype(np.float32) for rows in (states, goal_states)
    )
    shared = [
        sum(cv2.intersectConvexConvex(part, target)[0] for part in block for target in goal)
        for block, goal in zip(blocks, goals, strict=True)
    ]
    return np.array(shared) / sum(cv2.contourArea(np.array(part, np.float32)) for part in (BAR, STEM))


def _is_clear(state: np.ndarray) -> bool:
    corners = block_points(state[None, 2:5], _CORNERS)
    (x, y), cos, sin = state[:2] - state[2:4], math.cos(state[4]), math.sin(state[4])
    gap = geometry.block_distance(cos * x + sin * y, cos * y - sin * x) - geometry.PUSHER_RADIUS_PX
    return gap > 0 and np.abs(corners - geometry.ARENA_CENTRE_PX).max() < geometry.FLOOR_HALF_PX
