"""Dragging PushT's pusher, and moving and turning its block."""

import cmath
import math

import numpy as np

from hijp.tasks.pusht import geometry
from hijp.tasks.pusht.geometry import ARENA_CENTRE_PX, ARENA_PX, FLOOR_HALF_PX, GRAVITY_Y_PX, PUSHER_RADIUS_PX

_ON_BLOCK_PX = np.array([[0, GRAVITY_Y_PX], [0, geometry.STEM_END_PX]])
_CORNERS_PX = np.array(geometry.BAR + geometry.STEM)
_LOW_PX, _HIGH_PX = ARENA_CENTRE_PX - FLOOR_HALF_PX, ARENA_CENTRE_PX + FLOOR_HALF_PX
_DETOURS_PX = [cmath.rect(radius, turn * math.tau / 16) for radius in range(0, 200, 2) for turn in range(16)]


def handles(state: np.ndarray) -> dict[str, np.ndarray]:
    centre, tip = geometry.block_points(state[None, 2:5], _ON_BLOCK_PX)[0] / ARENA_PX
    return {"pusher": state[:2] / ARENA_PX, "block": centre, "turn": tip}


def drag(state: np.ndarray, handle: str, place: np.ndarray) -> np.ndarray:
    """The block stays within the walls, and the pusher gives way to it."""
    points = {name: point * ARENA_PX for name, point in (handles(state) | {handle: place}).items()}
    across, down = points["turn"] - points["block"]
    pose = np.array([0, 0, math.atan2(-across, down) % math.tau if handle == "turn" else state[4]])
    pose[:2] = points["block"] - geometry.block_points(pose[None], _ON_BLOCK_PX)[0, 0]
    corners = geometry.block_points(pose[None], _CORNERS_PX)[0]
    pose[:2] += np.maximum(_LOW_PX - corners.min(0), 0) - np.maximum(corners.max(0) - _HIGH_PX, 0)
    return np.array([*_clear_of_block(points["pusher"], pose), *pose, 0, 0])


def _clear_of_block(pusher: np.ndarray, pose: np.ndarray) -> tuple[float, float]:
    low, high = _LOW_PX + PUSHER_RADIUS_PX, _HIGH_PX - PUSHER_RADIUS_PX
    wanted, origin, heading = complex(*pusher.clip(low, high)), complex(*pose[:2]), cmath.rect(1, pose[2])

    def is_clear(point: complex) -> bool:
        local = (point - origin) / heading
        is_inside = low <= point.real <= high and low <= point.imag <= high
        return is_inside and geometry.block_distance(local.real, local.imag) >= PUSHER_RADIUS_PX

    found = next(filter(is_clear, (wanted + detour for detour in _DETOURS_PX)))
    return found.real, found.imag
