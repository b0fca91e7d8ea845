"""How a column's values move in each episode of a log, and what stands out from that: spikes, and other units."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from hijp.data.spikes import interpolated, lasting_range

_STILL_SHARE = 0.02
"""Of a dimension's range: the change below which the robot counts as standing still."""


def measure(values: np.ndarray) -> np.ndarray:
    """What `Motion` keeps (5, D) of one episode's values (N, D)."""
    low, high = lasting_range(values)
    steps = np.abs(np.diff(values, axis=0, prepend=values[:1]))
    bends = np.abs(np.diff(values, 2, axis=0, prepend=values[:1], append=values[-1:]))
    least = np.where(steps > 0, steps, np.inf).min(axis=0)
    return np.array([low, high, np.quantile(steps, 0.9, axis=0), np.median(bends, axis=0), least], np.float32)


class Motion:
    """Each episode's `ranges` (E, D), and the log's usual `low`, `high`, `range` and `step` (D,)."""

    def __init__(self, episodes: Sequence[np.ndarray]) -> None:
        self._lows, self._highs, self._steps, self._bends, self._least_steps = np.swapaxes(episodes, 0, 1)
        self.low, self.high = -_most(-self._lows), _most(self._highs)
        self.ranges = self._highs - self._lows
        self.range, self.step = _most(self.ranges), _most(self._steps)

    @cached_property
    def is_switch(self) -> np.ndarray:
        """Whether each dimension takes just two values, as a gripper that is open or shut does."""
        return 1.5 * self._least_steps.min(axis=0) > self._highs.max(axis=0) - self._lows.min(axis=0)

    @cached_property
    def still_margin(self) -> np.ndarray:
        """How far (D,) the values may stray while the robot stands still: above their noise and an encoder's tick."""
        ranges = np.clip(np.quantile(self.range, 0.5, method="lower"), self.range, 5 * self.range)
        noise = np.maximum(4 * _most(self._bends), np.where(self.is_switch, 0, 2.5 * self._least_steps.min(axis=0)))
        return np.maximum(_STILL_SHARE * ranges, np.minimum(noise, self.range.max() / 10)) + 1e-9

    def mend_spikes(self, values: np.ndarray) -> np.ndarray:
        """In place: values far outside the log's for a row or two are interpolated. Returns in which dimensions."""
        low, high = lasting_range(values)
        ranges = np.maximum(self.high - self.low, np.median(self.high - self.low))
        margin = np.where(self.high > self.low, ranges, max(ranges.max(), 255)) + 5 * self.step
        spikes = (values < np.minimum(low, self.low) - margin) | (values > np.maximum(high, self.high) + margin)
        values[:] = interpolated(values, spikes)
        return np.flatnonzero(spikes.any(axis=0))

    def error_codes(self) -> dict[int, tuple[int, float]]:
        """By episode: a dimension, and a value such as 65535 in it that lasts too long to be mended."""
        values = np.asarray(np.where(self._highs > -self._lows, self._highs, self._lows))
        usual = np.maximum(self.high, -self.low).max()
        found = np.argwhere(np.abs(values) > max(10 * usual, 1000)).tolist()
        return {episode: (dimension, float(values[episode, dimension])) for episode, dimension in found}

    def rescaled(self) -> dict[int, tuple[list[int], float]]:
        """By episode: the dimensions that move as in most others but at another scale, and by what factor."""
        sizes = np.maximum(self._highs, -self._lows)
        sizes[sizes < 1e-9 * sizes.max()] = 0  # Rounding errors
        factors, is_plain = np.zeros_like(sizes), np.zeros(len(sizes), bool)
        for dimension, size in enumerate(sizes.T):
            order = np.argsort(size)[(size == 0).sum() :]
            gaps = size[order[1:]] / size[order[:-1]]
            if gaps.max(initial=0) < 4:
                continue
            few, most = sorted(np.split(order, [gaps.argmax() + 1]), key=lambda group: (len(group), -group.min()))
            factor = np.median(size[few]) / np.median(size[most])
            (lows, highs, steps) = (
                np.array([np.median(values[group, dimension] / size[group]) for group in (few, most)])
                for values in (self._lows, self._highs, self._steps)
            )
            ratio = max(factor, 1 / factor)
            if ratio < (8 if len(few) > 1 else 30) or steps.max() > 3 * steps.min() + 0.03:
                continue
            factors[few, dimension] = factor
            # A joint may be parked in one session and used in the next, so alone it must match in every other way.
            moves_alike = max(np.ptp(lows), np.ptp(highs)) < 0.3 and (highs - lows > np.maximum(3 * steps, 0.1)).all()
            is_session = len(few) > 1 and (np.diff(np.sort(few)) > 1).sum() < 2
            is_plain[few] |= ratio >= 30 and moves_alike and is_session
        is_plain |= 2 * (factors > 0).sum(axis=1) > sizes.any(axis=0).sum()
        found = {episode: np.flatnonzero(factors[episode]).tolist() for episode in np.flatnonzero(is_plain).tolist()}
        return {episode: (found[episode], float(np.median(factors[episode, found[episode]]))) for episode in found}


def _most(values: np.ndarray) -> np.ndarray:
    """What three quarters of the episodes (E, D) stay within."""
    return np.quantile(values, 0.75, axis=0, method="lower")
