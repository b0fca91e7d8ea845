"""Dragging TwoRoom's agent."""

import numpy as np

from hijp.tasks.tworoom.geometry import ARENA_PX, CONTACT_PX, DOOR_HALF_PX, DOOR_Y_PX, HIGH_PX, LOW_PX, WALL_X_PX


def handles(state: np.ndarray) -> dict[str, np.ndarray]:
    return {"agent": (state + 0.5) / ARENA_PX}


def drag(place: np.ndarray) -> np.ndarray:
    """The nearest position that is clear of the walls."""
    x, y = np.clip(place * ARENA_PX - 0.5, LOW_PX, HIGH_PX)
    if abs(x - WALL_X_PX) < CONTACT_PX and abs(y - DOOR_Y_PX) > DOOR_HALF_PX:
        x = WALL_X_PX + np.copysign(CONTACT_PX, x - WALL_X_PX)
    return np.array([x, y])
