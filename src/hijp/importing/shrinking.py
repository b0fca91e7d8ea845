"""A quicker way to the pixels of `core.images.resize`, for large frames."""

import math
from functools import cache

import cv2
import numpy as np

from hijp.core.images import ImageSize, resize, shape_of


def shrink(frame: np.ndarray, size: ImageSize) -> np.ndarray:
    """A frame (H, W, 3) by area averaging. It differs from `resize` only in rounding, by at most one level."""
    (height, width), (rows, columns) = shape_of(size), frame.shape[:2]
    if rows < 2 * height or columns < width:
        return resize(frame[None], size)[0]
    bands = frame.reshape(count := math.gcd(rows, height), -1, 3 * columns)
    weights = _overlaps(rows // count, height // count)
    flattened = np.concatenate([weights @ band.astype(np.float32) for band in bands]).reshape(height, columns, 3)
    return cv2.convertScaleAbs(cv2.resize(flattened, (width, height), interpolation=cv2.INTER_AREA))


@cache
def _overlaps(before: int, after: int) -> np.ndarray:
    """(after, before): the share of each new row that each old row covers."""
    edges = np.arange(after + 1)[:, None] * before / after
    return (np.diff(np.clip(edges - np.arange(before), 0, 1), axis=0) * after / before).astype(np.float32)
