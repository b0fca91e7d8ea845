"""Anti-aliased 2-D sprites, painted over a fixed background within their bounding squares alone.

Lengths are in the task's own pixels. Shapes are smoothed by a tent that reaches one frame pixel to each side, the
filter with which the published frames were shrunk, so any motion, however small, shifts the picture in proportion.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

Colour = tuple[int, int, int]
Layers = Iterable[tuple[np.ndarray, Colour]]
"""Coats of paint from the bottom up: coverage in 0..1 (B, H, W), and colour."""

_CHUNK_PIXELS = 1 << 15  # Working arrays this small stay in cache, and bound the memory that a batch needs.


@dataclass(frozen=True)
class Sprite:
    """A shape that lies within `radius` of a centre (B, 2), which may be off the frame.

    `layers(x, y, rows)` takes the pixels' offsets from the centre, (b, 1, W) and (b, H, 1), for a slice of the batch.
    """

    centres: np.ndarray
    radius: float
    layers: Callable[[np.ndarray, np.ndarray, slice], Layers]


def pixel_centres(size: int, extent: float) -> np.ndarray:
    """Where the centres (size,) of a frame's pixels lie along a side of length `extent`."""
    return ((np.arange(size) + 0.5) * (extent / size)).astype(np.float32)


def edge(depth: np.ndarray, pixel: float) -> np.ndarray:
    """The coverage of pixels of side `pixel` whose centres lie `depth` inside a straight edge."""
    reach = np.clip(depth * (1 / pixel), -1, 1)
    return reach * (1 - 0.5 * np.abs(reach)) + 0.5


def band(position: np.ndarray, low: float, high: float, pixel: float) -> np.ndarray:
    """The coverage of pixels centred at `position` by the strip from `low` to `high`."""
    return edge(position - low, pixel) - edge(position - high, pixel)


def disc(distance: np.ndarray, radius: float, pixel: float) -> np.ndarray:
    """The coverage of pixels centred at `distance` from the middle of a disc."""
    # Smoothing the rim as if it were straight adds the tent's variance to the squared radius, so take that off first.
    rim = math.sqrt(max(radius**2 - pixel**2 / 6, radius**2 / 2))
    return band(distance, -rim, rim, pixel)


def paint(canvas: np.ndarray, layers: Layers) -> np.ndarray:
    """A copy of uint8 RGB `canvas` (..., H, W, 3) under the layers."""
    planes = np.moveaxis(canvas, -1, 0).astype(np.float32, order="C")
    for coverage, colour in layers:
        for plane, value in zip(planes, colour, strict=True):
            plane += coverage * (value - plane)
    planes += 0.5
    painted = np.empty(canvas.shape, np.uint8)
    for channel, plane in enumerate(planes):
        painted[..., channel] = plane
    return painted


def draw(background: np.ndarray, extent: float, sprites: Sequence[Sprite]) -> np.ndarray:
    """Frames (B, size, size, 3) of the sprites, in order, over a `background` (size, size, 3) of side `extent`."""
    count, size = len(sprites[0].centres), len(background)
    pixel = extent / size
    frames = np.empty((count, size, size, 3), np.uint8)
    frames[:] = background
    for sprite in sprites:
        side = min(size, math.ceil(2 * sprite.radius / pixel) + 2)
        centres = sprite.centres
        corners = np.clip(np.ceil((centres - sprite.radius) / pixel - 1.5), 0, size - side).astype(np.intp)
        offsets = ((corners[:, :, None] + np.arange(side) + 0.5) * pixel - centres[:, :, None]).astype(np.float32)
        # Every square of each frame, by its corner: indexing this copies whole rows where an index grid copies pixels.
        starts = size - side + 1
        squares = np.lib.stride_tricks.as_strided(
            frames, (count, starts, starts, side, side, 3), frames.strides[:3] + frames.strides[1:]
        )
        chunk = max(1, _CHUNK_PIXELS // side**2)
        for first in range(0, count, chunk):
            rows = slice(first, min(first + chunk, count))
            index = np.arange(rows.start, rows.stop), corners[rows, 1], corners[rows, 0]
            layers = sprite.layers(offsets[rows, 0, None, :], offsets[rows, 1, :, None], rows)
            squares[index] = paint(squares[index], layers)
    return frames
