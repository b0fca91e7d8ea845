"""Joints whose angles wrap around, as at ±180° or ±π."""

import numpy as np

from hijp.importing.keys import Selection

_TURNS = np.array([2 * np.pi, 360.0])[:, None]
_SLACK = 0.2
"""How far from a whole number of turns a joint may move in a step, or lag behind its target, in turns."""
_RARE_SHARE, _STRAY_SHARE, _FEW_VALUES = 0.25, 0.1, 5


class Wrapping:
    """Finds the dimensions that stay within a turn of zero, and either move a little or jump by about a whole turn."""

    def __init__(self, actions: Selection) -> None:
        self._actions, self._steps, self._has_positions = actions, 0, False
        # Counts by turn and dimension: first among the joint's moves, then among its lags behind the actions.
        self._jumps, self._strays = np.zeros((2, 2, len(_TURNS), actions.width))
        self._directions = np.zeros((len(_TURNS), actions.width), complex)
        self._reach = np.zeros((2, actions.width))
        self._varied = np.zeros(actions.width, bool)

    def add(self, actions: np.ndarray, positions: np.ndarray | None) -> None:
        """Take an episode's actions (T, A) and positions (T + 1, A)."""
        self._steps, self._has_positions = self._steps + len(actions), positions is not None
        angles = actions if positions is None else positions
        self._reach = np.maximum(self._reach, [np.abs(actions).max(axis=0), np.abs(angles).max(axis=0)])
        self._varied |= (np.diff(np.sort(actions, axis=0), axis=0) > 0).sum(axis=0) >= _FEW_VALUES
        self._directions += np.exp(2j * np.pi * angles[:, None] / _TURNS).sum(axis=0)
        for kind, changes in enumerate((np.diff(angles, axis=0), actions - angles[: len(actions)])):
            turns = changes[:, None] / _TURNS
            whole = np.abs(turns - np.rint(turns)) < _SLACK
            self._jumps[kind] += (whole & (np.rint(turns) != 0)).sum(axis=0)
            self._strays[kind] += (~whole).sum(axis=0)

    @property
    def turns(self) -> dict[int, tuple[float, float]]:
        """For each dimension that wraps, a whole turn and the joint's mean angle, in the log's units."""
        wraps = (self._strays < _STRAY_SHARE * self._jumps).any(axis=0) & (self._jumps[0] < _RARE_SHARE * self._steps)
        wraps &= self._varied & (self._reach.min(axis=0) <= 1.01 * _TURNS)
        means = np.angle(self._directions) / (2 * np.pi) * _TURNS
        return {int(each): (_TURNS[unit, 0], means[unit, each]) for unit, each in np.argwhere(wraps)}

    def notes(self) -> list[str]:
        joints = {self._actions.names[each] if self._actions.names else each: turn for each, turn in self.turns.items()}
        if joints and not self._has_positions:
            return [
                f"Action dimensions {list(joints)} jump by a full turn, as angles that wrap do, which a model learns "
                "as a move. Pass --position-key, and they are unwrapped."
            ]
        return [
            f"Joint {joint} wraps by a full turn ({turn:.5g}), so it is unwrapped, about {mean:.4g}. Unwrap the "
            "controller's position in the same way, and wrap its actions if the robot needs that."
            for joint, (turn, mean) in joints.items()
        ]

    def unwrap(self, actions: np.ndarray, positions: np.ndarray) -> None:
        """In place: positions become continuous and near the joint's mean, and each action near its position."""
        for each, (turn, mean) in self.turns.items():
            angles = np.unwrap(positions[:, each].astype(np.float64), period=turn)
            positions[:, each] = angles - turn * np.rint((angles.mean() - mean) / turn)
            actions[:, each] -= turn * np.rint((actions[:, each] - positions[:-1, each]) / turn)
