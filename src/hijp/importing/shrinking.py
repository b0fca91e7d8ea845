"""A quicker way to the pixels of `core.images.resize`, for large frames."""

import math
from functools import cache

import cv2
import numpy as np

from hijp.core.images import ImageSize, resize, shape_of

_MOST_PIXELS_A_RUN = 8


def shrink(frame: np.ndarray, size: ImageSize) -> np.ndarray:
    """A frame (H, W, 3) by area averaging. It differs from `resize` only in rounding, by at most one level."""
    (height, width), (rows, columns) = shape_of(size), frame.shape[:2]
    if rows < 2 * height or columns < width:
        return resize(frame[None], size)[0]
    count = math.gcd(rows, height)  # Bands of rows that shrink alike, so that one call adds a row of each.
    bands = frame.reshape(count, -1, 3 * columns)
    sums = np.zeros((height // count, count, 3 * columns), np.float32)
    for new, old, share in _overlaps(rows // count, height // count):
        if share == 1:
            cv2.accumulate(bands[:, old], sums[new])
        else:
            cv2.addWeighted(sums[new], 1, bands[:, old], share, 0, sums[new], cv2.CV_32F)
    if (runs := math.gcd(columns, width)) >= width / _MOST_PIXELS_A_RUN:  # Runs of columns that shrink alike.
        small = (sums.reshape(height * runs, -1) @ _averaging(columns // runs, width // runs)).reshape(height, width, 3)
    else:
        small = cv2.resize(sums.reshape(height, columns, 3), (width, height), interpolation=cv2.INTER_AREA)
    by_band = cv2.convertScaleAbs(small, alpha=height / rows).reshape(-1, count, width, 3).swapaxes(0, 1)
    return by_band.reshape(height, width, 3)


@cache
def _overlaps(before: int, after: int) -> list[tuple[int, int, float]]:
    """Each new row with each old row that falls in it, and the share of the old one that does."""
    shares = _shares(before, after)
    return [(new, old, float(shares[new, old])) for new, old in np.argwhere(shares).tolist()]


@cache
def _averaging(before: int, after: int) -> np.ndarray:
    """The matrix (3 · before, 3 · after) that shrinks a run of RGB pixels."""
    return np.kron(_shares(before, after).T * after / before, np.eye(3)).astype(np.float32)


def _shares(before: int, after: int) -> np.ndarray:
    edges = np.arange(after + 1)[:, None] * before / after
    return np.diff(np.clip(edges - np.arange(before), 0, 1), axis=0)
