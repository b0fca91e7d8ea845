"""95% intervals for success rates."""

import math

import numpy as np

from hijp.core.seeding import stream

_Z = 1.959964
_RESAMPLES = 2000


def wilson_interval(successes: float, episodes: int) -> tuple[float, float]:
    """Wilson's score interval, for independent episodes."""
    centre = (successes + _Z**2 / 2) / (episodes + _Z**2)
    half = _Z * math.sqrt(successes * (episodes - successes) / episodes + _Z**2 / 4) / (episodes + _Z**2)
    return (0.0 if successes == 0 else centre - half), (1.0 if successes == episodes else centre + half)


def bootstrap_interval(values: np.ndarray, groups: np.ndarray) -> tuple[float, float]:
    """The percentile interval of the mean of `values` (N,), resampling whole groups (N,)."""
    _, members = np.unique(groups, return_inverse=True)
    sums, sizes = np.bincount(members, values), np.bincount(members)
    rng = stream(0, "bootstrap")
    draws = (rng.integers(len(sizes), size=len(sizes)) for _ in range(_RESAMPLES))
    low, high = np.quantile([sums[draw].sum() / sizes[draw].sum() for draw in draws], [0.025, 0.975])
    return float(low), float(high)


def success_interval(success: np.ndarray, groups: np.ndarray) -> tuple[float, float]:
    """Wilson's interval, widened to the group bootstrap's where problems share a group.

    The bootstrap alone would claim certainty when every episode succeeds.
    """
    low, high = wilson_interval(int(success.sum()), len(success))
    if len(np.unique(groups)) == len(groups):
        return low, high
    group_low, group_high = bootstrap_interval(success, groups)
    return min(low, group_low), max(high, group_high)
