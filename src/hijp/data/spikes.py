"""Values that last for only a row or two, as a bus error's do."""

import numpy as np


def lasting_range(values: np.ndarray) -> np.ndarray:
    """The least and the greatest value (2, D) of rows (N, D) that last for three rows, as a spike does not."""
    runs = np.array([values[:-2], values[1:-1], values[2:]]) if len(values) > 2 else values[None]
    return np.sort([runs.max(axis=0).min(axis=0), runs.min(axis=0).max(axis=0)], axis=0)


def interpolated(values: np.ndarray, is_spike: np.ndarray) -> np.ndarray:
    """Rows (N, D) with each spike replaced by a line between the sound values around it."""
    for column in np.flatnonzero(is_spike.any(0) & ~is_spike.all(0)):
        values, sound = values.copy(), np.flatnonzero(~is_spike[:, column])
        values[:, column] = np.interp(np.arange(len(values)), sound, values[sound, column])
    return values
