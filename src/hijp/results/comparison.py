"""Means over tiers and tasks, and paired differences between two planners, with 95% intervals."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hijp.results.cells import Record
from hijp.results.intervals import Sample, percentile_interval, resampled_means, wilson_interval


class Estimate(NamedTuple):
    value: float
    low: float | None = None
    high: float | None = None
    episodes: int | None = None

    def scaled(self, factor: float) -> "Estimate":
        value, low, high = (None if end is None else factor * end for end in self[:3])
        return Estimate(value or 0.0, low, high, self.episodes)


def mean_success(records: Sequence[Record]) -> Estimate:
    """In %, with each record and each of its tiers weighing the same. Never narrower than Wilson's interval."""
    mean = mean_of([[_column(tier, "success") for tier in record["tiers"].values()] for record in records])
    assert mean.episodes and mean.low is not None and mean.high is not None
    low, high = wilson_interval(mean.value * mean.episodes, mean.episodes)
    return Estimate(mean.value, min(low, mean.low), max(high, mean.high), mean.episodes).scaled(100)


def paired_difference(pairs: Sequence[tuple[Record, Record]], tier: str | None = None) -> Estimate | None:
    """The first record's success less the second's, in points, on the problems that both ran.

    None unless one list of problems starts the other: two unrelated lists share a few problems by chance.
    """
    samples = [
        [_differences(one["tiers"][name], other["tiers"].get(name)) for name in one["tiers"] if tier in (None, name)]
        for one, other in pairs
    ]
    return mean_of(samples).scaled(100) if all(len(values) for tiers in samples for values, _ in tiers) else None


def mean_of(tasks: Sequence[Sequence[Sample]]) -> Estimate:
    """The mean over tasks of the mean over tiers."""
    value = np.mean([np.mean([values.mean() for values, _ in tiers]) for tiers in tasks])
    low, high = percentile_interval(resampled_means(tasks))
    return Estimate(float(value), low, high, sum(len(values) for tiers in tasks for values, _ in tiers))


def mean_jerk(tier: Record) -> Estimate | None:
    values, groups = _column(tier, "jerk")
    known = ~np.isnan(values)
    return mean_of([[(values[known], groups[known])]]) if known.any() else None


def mean_progress(tier: Record, chunk: int) -> Estimate | None:
    """The latent distance left after this many chunks. An episode that has ended keeps its last value."""
    outcomes = tier["outcomes"]
    traces = outcomes.get("latent_progress", [])
    known = [(trace[: chunk + 1][-1], group) for trace, group in zip(traces, outcomes["group"], strict=False) if trace]
    if not known:
        return None
    values, groups = map(np.array, zip(*known, strict=True))
    return mean_of([[(values, groups)]])


def _column(tier: Record, name: str) -> Sample:
    return np.array(tier["outcomes"][name], float), np.array(tier["outcomes"]["group"])


def _differences(own: Record, other: Record | None) -> Sample:
    if other is not None:
        first, second = own["outcomes"], other["outcomes"]
        shared = min(len(first["success"]), len(second["success"]))
        if all(first[key][:shared] == second[key][:shared] for key in ("group", "episode", "start_step")):
            successes, groups = _column(own, "success")
            return successes[:shared] - second["success"][:shared], groups[:shared]
    return np.empty(0), np.empty(0)
