"""Angles that wrap around, as at ±180° or ±π, and rotation vectors, which flip as they pass half a turn."""

from collections.abc import Iterable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hijp.core.recording import Wrap
from hijp.data.spikes import lasting_range
from hijp.importing.keys import Selection
from hijp.runtime.hijp_runtime import nearest_turn

_TURNS = np.array([2 * np.pi, 360.0])[:, None]
_SLACK = 0.2
"""How far from a whole number of turns a joint may move in a step, or lag behind its target, in turns."""
_RARE_SHARE, _STRAY_SHARE, _FEW_VALUES = 0.25, 0.1, 5


class Wrapping:
    """Finds the dimensions that stay within a turn of zero, and either move a little or jump by about a whole turn."""

    def __init__(self, size: int) -> None:
        self._steps = 0
        # Counts by turn and dimension: first among the joint's moves, then among its lags behind the actions.
        self._jumps, self._strays, self._beyond = np.zeros((3, 2, len(_TURNS), size))
        self._directions = np.zeros((len(_TURNS), size), complex)
        self._outside = np.zeros((2, len(_TURNS), size))  # Actions further than half a turn from 0, and from a half.
        self._varied = np.zeros(size, bool)
        # By turn and the first of three dimensions, at their flips: what is left of the jump if they are a rotation
        # vector, what is left if they are three joints, and the vector before the first flip.
        self._left_as_vector, self._left_as_joints = np.zeros((2, len(_TURNS), max(size - 2, 0)))
        self._flipped: dict[tuple[int, int], np.ndarray] = {}
        self._longest = np.zeros(max(size - 2, 0))

    def add(self, actions: np.ndarray, positions: np.ndarray | None) -> None:
        """Take an episode's actions (T, A) and positions (T + 1, A)."""
        self._steps += (steps := len(actions))
        angles = actions if positions is None else positions
        self._beyond += [
            ((np.abs(values[:, None]) > 1.01 * _TURNS) & _are_sound(values)).sum(axis=0) for values in (actions, angles)
        ]
        self._outside += [(np.abs(actions[:, None] / _TURNS - centre) > 0.505).sum(axis=0) for centre in (0, 0.5)]
        self._varied |= (np.diff(np.sort(actions, axis=0), axis=0) > 0).sum(axis=0) >= _FEW_VALUES
        self._directions += np.exp(2j * np.pi * angles[:, None] / _TURNS).sum(axis=0)
        sent, found = _are_sound(actions), _are_sound(angles)
        changes = (angles[:-1], angles[1:], found[:-1] & found[1:]), (angles[:steps], actions, found[:steps] & sent)
        for kind, (before, after, is_sound) in enumerate(changes):
            turns = (after - before)[:, None] / _TURNS
            whole = np.abs(turns - np.rint(turns)) < _SLACK
            self._jumps[kind] += (is_sound & whole & (np.rint(turns) != 0)).sum(axis=0)
            self._strays[kind] += (is_sound & ~whole).sum(axis=0)
            if len(self._longest):
                self._add_vectors(sliding_window_view(before, 3, axis=1), sliding_window_view(after, 3, axis=1))

    def _add_vectors(self, before: np.ndarray, after: np.ndarray) -> None:
        """Of every three neighbouring dimensions (N, A - 2, 3)."""
        jumps = np.linalg.norm(after - before, axis=2)
        self._longest = np.maximum(self._longest, np.linalg.norm(after, axis=2).max(axis=0, initial=0))
        for unit, turn in enumerate(_TURNS[:, 0]):
            rows, firsts = np.nonzero((jumps > turn / 4) & (jumps < 2 * turn))
            earlier, later = before[rows, firsts], after[rows, firsts]
            as_vector, as_joints = nearest_turn(later, earlier, turn) - earlier, later - earlier
            as_joints -= turn * np.rint(as_joints / turn)
            np.add.at(self._left_as_vector[unit], firsts, np.linalg.norm(as_vector, axis=1))
            np.add.at(self._left_as_joints[unit], firsts, np.linalg.norm(as_joints, axis=1))
            for first, place in zip(*np.unique(firsts, return_index=True), strict=True):
                self._flipped.setdefault((unit, int(first)), earlier[place])

    def finish(self) -> list[Wrap]:
        """In the order of their dimensions."""
        wraps, free, few = [], np.ones(len(self._varied), bool), 0.01 * self._steps
        is_within = self._beyond.min(axis=0) <= few
        gains = self._left_as_joints - 2 * self._left_as_vector
        for unit, first in sorted(self._flipped, key=lambda place: -gains[place]):
            three, turn = slice(first, first + 3), float(_TURNS[unit, 0])
            if gains[unit, first] > 0 and (free & is_within[unit])[three].all() and self._varied[three].any():
                free[three], logged = False, [0.0] * 3 if self._longest[first] <= 0.505 * turn else None
                wraps.append(Wrap([first, first + 1, first + 2], turn, self._flipped[unit, first].tolist(), logged))
        jumps = (self._strays < _STRAY_SHARE * self._jumps).any(axis=0) & (self._jumps[0] < _RARE_SHARE * self._steps)
        for unit, joint in np.argwhere(jumps & is_within & self._varied & free).tolist():
            turn, outside = float(_TURNS[unit, 0]), self._outside[:, unit, joint]
            centre = float(np.angle(self._directions[unit, joint]) / (2 * np.pi) * turn)
            logged = [turn / 2 * int(outside.argmin())] if outside.min() <= few else None
            wraps.append(Wrap([joint], turn, [centre], logged))
        return sorted(wraps, key=lambda wrap: wrap.dimensions)


def _are_sound(values: np.ndarray) -> np.ndarray:
    """Whether (N, turns, A) each value is no spike, which may happen to lie a whole number of turns away."""
    low, high = lasting_range(values)
    return np.abs(values - values.clip(low, high))[:, None] <= (1 + _SLACK) * _TURNS


def describe_wraps(wraps: Iterable[Wrap], actions: Selection, has_position: bool) -> list[str]:
    remedy = (
        "It is stored without those jumps, and a controller takes and returns it as the log has it."
        if has_position
        else "A model learns that as a move. Pass --position-key, and the jumps are undone."
    )
    return [
        f"The {'angle' if len(wrap.dimensions) == 1 else 'rotation vector'} in {actions.describe(wrap.dimensions)} "
        f"wraps by a full turn ({wrap.turn:.5g}). {remedy}"
        for wrap in wraps
    ]


def unwrap(wraps: Iterable[Wrap], actions: np.ndarray, positions: np.ndarray) -> None:
    """In place: positions become continuous and near their centre, and each action near its position."""
    for wrap in wraps:
        values, turn = positions[:, wrap.dimensions].astype(np.float64), wrap.turn
        if len(wrap.dimensions) == 1:
            values = np.unwrap(values, period=turn, axis=0)
            values -= turn * np.rint((values.mean() - wrap.centre[0]) / turn)
        else:  # A rotation has two vectors shorter than a turn, which point opposite ways.
            others = values * (1 - turn / np.maximum(np.linalg.norm(values, axis=1, keepdims=True), 1e-30))
            stays, flips = (np.linalg.norm(way[1:] - values[:-1], axis=1) for way in (values, others))
            is_flipped = np.cumsum(np.append(False, flips < stays))[:, None] % 2 == 1
            ways = np.where(is_flipped, others, values), np.where(is_flipped, values, others)
            values = min(ways, key=lambda way: np.linalg.norm(way[0] - wrap.centre))
        positions[:, wrap.dimensions] = values
        actions[:, wrap.dimensions] = nearest_turn(actions[:, wrap.dimensions], values[:-1], turn)
