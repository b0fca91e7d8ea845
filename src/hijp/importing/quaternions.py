"""Quaternions among the actions whose sign flips, although q and -q are one rotation."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hijp.importing.keys import Selection


@dataclass(frozen=True)
class Quaternion:
    first: int
    """Of its four action dimensions."""
    centre: np.ndarray
    """A usual value, with the sign that is kept."""

    def align(self, values: np.ndarray) -> bool:
        """In place: rows (N, A) start on the centre's side and keep their sign. Returns whether any changed."""
        four = values[:, self.first : self.first + 4]
        signs = np.cumprod(np.where((four * np.vstack([self.centre, four[:-1]])).sum(axis=1) < 0, -1, 1))
        four *= signs[:, None]
        return bool((signs < 0).any())

    def describe(self, actions: Selection, has_position: bool) -> str:
        centre = ", ".join(f"{value:.2f}" for value in self.centre)
        return (
            f"The quaternion in {actions.describe(range(self.first, self.first + 4))} flips its sign, which leaves its "
            f"rotation the same, so it is stored with the sign of ({centre})."
        ) + " Give a controller its position with that sign too." * has_position


def find_flipping(episodes: Callable[[], Iterable[np.ndarray]], size: int) -> list[Quaternion]:
    """Four neighbouring dimensions (N, A) of unit length throughout, which turn smoothly but for their sign."""
    if size < 4:
        return []
    errors, turns, starts = np.zeros(size - 3), np.zeros(size - 3), []
    for values in episodes():
        fours = sliding_window_view(values, 4, axis=1)
        errors = np.maximum(errors, np.median(np.abs(np.linalg.norm(fours, axis=2) - 1), axis=0))
        turns = np.maximum(turns, (1 - np.abs((fours[1:] * fours[:-1]).sum(axis=2))).sum(axis=0) / len(values))
        starts.append(values[0].copy())
        if errors.min() > 0.002:
            return []
    found: list[Quaternion] = []
    for first in np.argsort(errors).tolist():
        four = np.array(starts)[:, first : first + 4]
        is_free = all(abs(first - other.first) > 3 for other in found)
        if errors[first] <= 0.002 and turns[first] < 0.05 and is_free and (np.abs(four) > 1e-6).any(axis=0).sum() > 1:
            found.append(Quaternion(first, four[0] if (four @ four[0] > 0).mean() >= 0.5 else -four[0]))
    return [quaternion for quaternion in found if any(quaternion.align(values) for values in episodes())]
