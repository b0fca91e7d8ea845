"""95% intervals: Wilson's, and a bootstrap that resamples whole groups of episodes."""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from hijp.core.seeding import stream

_Z = 1.959964
_RESAMPLES = 2000
Sample = tuple[np.ndarray, np.ndarray]
"""Values (N,), and the group (N,) of each."""


def wilson_interval(successes: float, episodes: int) -> tuple[float, float]:
    """Wilson's score interval, for independent episodes."""
    centre = (successes + _Z**2 / 2) / (episodes + _Z**2)
    half = _Z * math.sqrt(successes * (episodes - successes) / episodes + _Z**2 / 4) / (episodes + _Z**2)
    return (0.0 if successes == 0 else centre - half), (1.0 if successes == episodes else centre + half)


def resampled_means(tasks: Sequence[Sequence[Sample]]) -> np.ndarray:
    """For each resample, the mean over tasks of the mean over their samples, such as tiers.

    A task's groups are resampled in all its samples at once. Calls with the same groups are paired.
    """
    means = np.zeros(_RESAMPLES)
    named = [np.unique(np.concatenate([groups for _, groups in samples])) for samples in tasks]
    for samples, names, counts in zip(tasks, named, _resamples(*map(len, named)), strict=True):
        copies = counts.astype(float)
        for values, groups in samples:
            members = np.searchsorted(names, groups)
            sums, sizes = (copies @ np.bincount(members, weights, len(names)) for weights in (values, None))
            means += np.where(sizes > 0, sums / sizes.clip(1), values.mean()) / len(samples) / len(tasks)
    return means


def percentile_interval(resampled: np.ndarray) -> list[float]:
    return np.quantile(resampled, [0.025, 0.975]).tolist()


def success_interval(success: np.ndarray, groups: np.ndarray) -> tuple[float, float]:
    """Wilson's interval, widened to the group bootstrap's where problems share a group.

    The bootstrap alone would claim certainty when every episode succeeds.
    """
    low, high = wilson_interval(int(success.sum()), len(success))
    if len(np.unique(groups)) == len(groups):
        return low, high
    group_low, group_high = percentile_interval(resampled_means([[(success, groups)]]))
    return min(low, group_low), max(high, group_high)


@lru_cache(maxsize=64)
def _resamples(*group_counts: int) -> list[np.ndarray]:
    """For each task, how often each resample holds each group. Drawing these is most of a table's cost."""
    rng = stream(0, "bootstrap")
    return [rng.multinomial(count, np.full(count, 1 / count), _RESAMPLES).astype(np.uint8) for count in group_counts]
