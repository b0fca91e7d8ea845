"""Putting topics on the camera's clock, and picking a message for each frame. All times are in nanoseconds."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_LONGEST_DELAY_NS = 500_000_000
"""Stamps that lag their arrival by more than this come from another clock than the recorder's."""
_EARLY_PICTURE_NS, _EARLY_READING_NS = 5_000_000, 100_000_000
"""How far a stamp may lie after its own arrival. A reading gets more, since dating it late does no harm."""
_LEAP_NS = 60 * 10**9
_SILENT_PERIODS = 5


class Times(NamedTuple):
    """Of a publisher's messages, in the order of their arrival. A message with no header has the stamp 0."""

    arrivals_ns: np.ndarray
    stamps_ns: np.ndarray

    @property
    def lags_ns(self) -> np.ndarray:
        return self.arrivals_ns - self.stamps_ns

    @property
    def is_stamped(self) -> bool:
        """Whether the stamps tell time: they are set, mostly differ, and neither fall back nor leap."""
        steps_ns = np.diff(self.stamps_ns)
        leaps = (steps_ns < -_LONGEST_DELAY_NS) | (steps_ns > np.diff(self.arrivals_ns) + _LEAP_NS)
        return bool(self.stamps_ns.any() and 2 * np.count_nonzero(steps_ns) >= len(steps_ns) and not leaps.any())

    def clock_at(self, arrivals_ns: np.ndarray) -> np.ndarray:
        """The stamp that this publisher's message would have if it arrived then. Its clock may run at any speed."""
        start_ns, lags_ns = self.arrivals_ns[0], self.lags_ns
        changes_ns = np.interp(arrivals_ns - start_ns, self.arrivals_ns - start_ns, lags_ns - lags_ns[0])
        return arrivals_ns - lags_ns[0] - np.rint(changes_ns).astype(np.int64)


def on_camera_clock(publishers: Sequence[Times]) -> tuple[list[np.ndarray], list[bool]]:
    """Each message's time on the clock of the first publisher, the camera, and for each whether that is its stamp."""
    camera = publishers[0]
    if not camera.is_stamped:
        return [times.arrivals_ns for times in publishers], [False] * len(publishers)
    stamped = [times.is_stamped and _shares_clock(times, camera) for times in publishers]
    sharing = [times for times, shares in zip(publishers, stamped, strict=True) if shares]
    quickest = min(sharing, key=lambda times: _lag_beyond(camera, times))
    is_recorders = (np.abs(np.percentile(quickest.lags_ns, [10, 90])) <= _LONGEST_DELAY_NS).all()
    is_recorders &= np.median(quickest.lags_ns) >= -_EARLY_PICTURE_NS

    def arrivals(times: Times) -> np.ndarray:
        return times.arrivals_ns if is_recorders else quickest.clock_at(times.arrivals_ns)

    return [t.stamps_ns if shares else arrivals(t) for t, shares in zip(publishers, stamped, strict=True)], stamped


def _lag_beyond(camera: Times, times: Times) -> float:
    """How much longer than the camera's a publisher's messages seem to take to arrive."""
    return float(np.median(camera.clock_at(times.arrivals_ns) - times.stamps_ns))


def _shares_clock(times: Times, camera: Times) -> bool:
    lag_ns, camera_lag_ns = np.median(times.lags_ns), np.median(camera.lags_ns)
    if camera_lag_ns < -_EARLY_PICTURE_NS <= lag_ns or (lag_ns < -_EARLY_READING_NS and camera_lag_ns >= 0):
        return False  # Nothing arrives before it is stamped, so just one of the two clocks is ahead of the recorder's.
    return abs(_lag_beyond(camera, times)) <= _LONGEST_DELAY_NS


def latest(times_ns: np.ndarray, frames_ns: np.ndarray) -> np.ndarray:
    """For each frame, the last of the sorted messages that is not after it, or -1."""
    return np.searchsorted(times_ns, frames_ns, "right") - 1


def commanded(times_ns: np.ndarray, frames_ns: np.ndarray) -> np.ndarray:
    """For each frame, the first command from its time until the next frame's, or else the one in force, or -1."""
    first = np.searchsorted(times_ns, frames_ns)
    is_sent = np.append(np.diff(first) > 0, False)
    return np.where(is_sent, latest(times_ns, times_ns[first.clip(max=len(times_ns) - 1)]), latest(times_ns, frames_ns))


def period_ns(times_ns: np.ndarray) -> int:
    """The usual time from one of the sorted messages to the next."""
    steps_ns = np.sort(np.diff(times_ns))
    return int(steps_ns[(len(steps_ns) - 1) // 2]) if len(steps_ns) else 0


def silences(times_ns: np.ndarray, start_ns: int, end_ns: int, least_ns: int) -> list[tuple[int, int]]:
    """The spans from `start_ns` to `end_ns` with no message for longer than `least_ns` and than five periods."""
    edges_ns = np.append(times_ns[max(np.searchsorted(times_ns, start_ns, "right") - 1, 0) :], end_ns)
    long = np.flatnonzero(np.diff(edges_ns) > max(least_ns, _SILENT_PERIODS * period_ns(times_ns)))
    return [(int(edges_ns[place]), int(edges_ns[place + 1])) for place in long]


def rate_hz(frames_ns: np.ndarray) -> float:
    """The camera's own rate, whatever frames it dropped."""
    steps_ns = np.diff(frames_ns)
    return float(1e9 / steps_ns[steps_ns < 1.5 * period_ns(frames_ns)].mean())
