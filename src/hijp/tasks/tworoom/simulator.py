"""The motion of TwoRoom's agent."""

import numpy as np

from hijp.tasks.base import Simulator
from hijp.tasks.tworoom.geometry import CONTACT_PX, DOOR_HALF_PX, DOOR_MARGIN_PX, DOOR_Y_PX, HIGH_PX, LOW_PX, WALL_X_PX

SPEED_PX = 5.0
STOP_SHORT_PX = 0.5


def move(x: float, y: float, action_x: float, action_y: float) -> tuple[float, float]:
    """The position after one step. Actions are clipped to ±1."""
    new_x = min(max(x + SPEED_PX * min(max(action_x, -1.0), 1.0), LOW_PX), HIGH_PX)
    new_y = min(max(y + SPEED_PX * min(max(action_y, -1.0), 1.0), LOW_PX), HIGH_PX)
    side = -1 if x < WALL_X_PX else 1
    touches = side * (new_x - WALL_X_PX) < CONTACT_PX
    crosses = (new_x < WALL_X_PX) != (x < WALL_X_PX)
    # Leaving the doorway sideways is blocked too: as in the published data, it puts the agent back in its room.
    if touches and (not _faces_door(new_y) or (crosses and not _faces_door(y))):
        new_x = WALL_X_PX + side * (CONTACT_PX + STOP_SHORT_PX)
    return new_x, new_y


def _faces_door(y: float) -> bool:
    return abs(y - DOOR_Y_PX) <= DOOR_HALF_PX + DOOR_MARGIN_PX


class TwoRoomSimulator(Simulator):
    """A position for each copy."""

    def _restore(self, states: np.ndarray) -> None:
        self._positions = states.tolist()

    def _step(self, actions: np.ndarray, rows: np.ndarray) -> None:
        for row, action in zip(rows.tolist(), actions[rows].tolist(), strict=True):
            self._positions[row] = move(*self._positions[row], *action)

    def _read(self) -> np.ndarray:
        return np.array(self._positions, np.float64)
