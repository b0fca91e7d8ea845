"""Matching a video's frames to a log's rows by time."""

import numpy as np

from hijp.importing.source import EpisodeFault

_TOLERANCE_STEPS = 0.499
"""Under a half, so that no row takes the frame of the row beside it."""


def step_s(rows_s: np.ndarray) -> float:
    """The usual time from one row to the next."""
    return float(np.sort(np.diff(rows_s))[(len(rows_s) - 2) // 2])


def match_frames(frames_s: np.ndarray, rows_s: np.ndarray, camera: str) -> np.ndarray:
    """For each of two or more rows, the number of its own frame or the nearest in time. `frames_s` must rise."""
    if not np.isfinite(rows_s).all() or (np.diff(rows_s) <= 0).any():
        raise EpisodeFault("its timestamps do not rise from row to row")
    if len(frames_s) == len(rows_s) and np.ptp(np.diff(frames_s)) <= 0.1 * step_s(frames_s):
        return np.arange(len(rows_s))  # One frame was saved with each row, and the video's clock only counts them.
    nearest = np.searchsorted((frames_s[1:] + frames_s[:-1]) / 2, rows_s)
    gaps_s = np.abs(frames_s[nearest] - rows_s) if len(frames_s) else np.full(len(rows_s), np.inf)
    if len(far := np.flatnonzero(gaps_s > _TOLERANCE_STEPS * step_s(rows_s))):
        cause = f"{camera} has no frame"
        if len(frames_s) > 1 and step_s(frames_s) > 1.05 * step_s(rows_s):
            rates = f"{1 / step_s(frames_s):.3g} frames a second, and the rows' rate is {1 / step_s(rows_s):.3g}"
            cause = f"{camera} has {rates}, so there is no frame"
        elif len(frames_s) < len(rows_s):
            cause = f"the lengths do not match: {camera} has {len(frames_s)} frames, not {len(rows_s)}, and none"
        raise EpisodeFault(f"{cause} within half a step of row {far[0]}'s timestamp, {rows_s[far[0]]:.3f} s")
    if len(frames_s) != len(rows_s):
        return nearest
    counted = np.arange(len(rows_s))  # Each frame has its own time, which may jitter but must not drift.
    if (drift := np.abs(nearest - counted).max()) > 1:
        raise EpisodeFault(f"{camera} has a frame for each row, but their timestamps drift {drift} frames apart")
    return counted
