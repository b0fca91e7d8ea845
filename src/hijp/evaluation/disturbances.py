"""Cameras that go wrong as real ones do, for evaluation alone: training's augmentation shares nothing with this.

Distances are stated for a picture of 64 px, and scale with its size.
"""

from collections.abc import Callable

import cv2
import numpy as np

from hijp.core.errors import look_up
from hijp.core.seeding import stream

_Effect = Callable[[np.ndarray, int], np.ndarray]
"""From a picture (H, W, 3) and its step to the disturbed picture."""
_STILL_LEVELS, _MOVING_LEVELS = 8, 40
_SUBPIXEL_BITS = 4


class Camera:
    """One draw of a disturbance, for the pictures of one camera in one episode, or for one goal picture.

    Args:
        kind: One of `KINDS`.
        background: The scene's median picture (H, W, 3). Clutter lies under whatever differs from it. The
            other kinds take only its size.
        seed: With `names`, decides every draw. A part is drawn alike alone and within `all`.
    """

    def __init__(self, kind: str, background: np.ndarray, seed: int, *names: str | int) -> None:
        self._effects = [
            part(stream(seed, "disturb", part.__name__, *names), background)
            for part in look_up(KINDS, kind, "disturbance")
        ]

    def __call__(self, picture: np.ndarray, step: int = 0) -> np.ndarray:
        """Disturb a uint8 picture (H, W, 3). Only the noise depends on `step`."""
        for effect in self._effects:
            picture = effect(picture, step)
        return picture


def median_picture(pictures: np.ndarray) -> np.ndarray:
    """What stays still in pictures (N, H, W, 3)."""
    return np.median(pictures, 0).astype(np.uint8)


def clutter(rng: np.random.Generator, background: np.ndarray) -> _Effect:
    """One to three discs, boxes or triangles of random colours, 3 to 8 px across."""
    size, littered = np.array(background.shape[1::-1]), background.copy()
    for _ in range(rng.integers(1, 4)):
        angles = np.linspace(0, 2 * np.pi, rng.choice([3, 4, 24]), endpoint=False) + rng.uniform(0, 2 * np.pi)
        radius_px = rng.uniform(3, 8) / 2 * np.sqrt(size.prod()) / 64 - 0.5  # The soft outline adds the rest.
        corners = rng.uniform(0, size - 1) + radius_px * np.stack([np.cos(angles), np.sin(angles)], 1)
        corners = np.rint(corners * 2**_SUBPIXEL_BITS).astype(np.int32)
        cv2.fillConvexPoly(littered, corners, rng.integers(0, 256, 3).tolist(), cv2.LINE_AA, _SUBPIXEL_BITS)
    covered = np.nonzero((littered != background).any(2))
    under = background[covered].astype(np.float32)
    change = littered[covered] - under

    def apply(picture: np.ndarray, step: int) -> np.ndarray:
        result, seen = picture.copy(), picture[covered]
        uncovered = np.interp(np.abs(seen - under).max(1), (_STILL_LEVELS, _MOVING_LEVELS), (1, 0))
        result[covered] = _levels(seen + uncovered[:, None] * change)
        return result

    return apply


def bump(rng: np.random.Generator, background: np.ndarray) -> _Effect:
    """The camera moves by ±2.5 px, turns by ±3° and zooms by ±4%."""
    height, width = background.shape[:2]
    matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), rng.uniform(-3, 3), rng.uniform(0.96, 1.04))
    matrix[:, 2] = matrix[:, 2] + rng.uniform(-2.5, 2.5, 2) * (width, height) / 64
    return lambda picture, step: cv2.warpAffine(picture, matrix, (width, height), borderMode=cv2.BORDER_REPLICATE)


def light(rng: np.random.Generator, background: np.ndarray) -> _Effect:
    """A gain of 0.65 to 1.1, ±12% more for each channel, a gamma of 0.85 to 1.2, and one side up to 25% darker."""
    gains, gamma = rng.uniform(0.65, 1.1) * rng.uniform(0.88, 1.12, 3), rng.uniform(0.85, 1.2)
    (x, y), direction = _coordinates(background), rng.uniform(0, 2 * np.pi)
    along = x * np.cos(direction) + y * np.sin(direction)
    shade = 1 - rng.uniform(0, 0.25) * (along - along.min()) / np.ptp(along)
    curve, gain = (255 * np.linspace(0, 1, 256) ** gamma).astype(np.float32), shade[..., None] * gains
    gain = gain.astype(np.float32)
    return lambda picture, step: _levels(cv2.LUT(picture, curve) * gain)


def sensor(rng: np.random.Generator, background: np.ndarray) -> _Effect:
    """Gaussian noise of 2 to 5 levels, new for each frame, then JPEG of quality 75 to 90 at twice the size."""
    deviation, quality, seed = rng.uniform(2, 5), int(rng.integers(75, 91)), int(rng.integers(2**63))

    def apply(picture: np.ndarray, step: int) -> np.ndarray:
        noisy = _levels(picture + deviation * stream(seed, step).standard_normal(picture.shape, np.float32))
        large = cv2.resize(cv2.cvtColor(noisy, cv2.COLOR_RGB2BGR), None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)
        decoded = cv2.imdecode(cv2.imencode(".jpg", large, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_COLOR)
        assert decoded is not None
        return cv2.cvtColor(cv2.resize(decoded, picture.shape[1::-1], interpolation=cv2.INTER_AREA), cv2.COLOR_BGR2RGB)

    return apply


def lens(rng: np.random.Generator, background: np.ndarray) -> _Effect:
    """In the corners: a barrel distortion of 1 to 3 px, red and blue 0.5 to 1.5 px apart, and 10 to 35% less light."""
    (height, width), (x, y) = background.shape[:2], _coordinates(background)
    radius_squared = (x**2 + y**2) / 2  # 1 in a corner.
    barrel_px, fringe_px = rng.uniform(1, 3) * radius_squared, rng.uniform(0.25, 0.75) * rng.choice([-1, 1])
    vignette = (1 - rng.uniform(0.1, 0.35) * radius_squared[..., None]).astype(np.float32)
    stretches = [1 + (barrel_px + side * fringe_px) / (32 * np.sqrt(2)) for side in (-1, 0, 1)]
    sources = np.array([[(x * zoom + 1) * (width - 1), (y * zoom + 1) * (height - 1)] for zoom in stretches], "f") / 2

    def apply(picture: np.ndarray, step: int) -> np.ndarray:
        channels = [
            cv2.remap(channel, source[0], source[1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
            for channel, source in zip(cv2.split(picture), sources, strict=True)
        ]
        return _levels(np.dstack(channels) * vignette)

    return apply


KINDS = {
    "light": [light],
    "sensor": [sensor],
    "bump": [bump],
    "clutter": [clutter],
    "all": [clutter, bump, light, sensor],
    "lens": [lens],
}
"""`lens` is no part of `all`, and training imitates none of it: it shows whether invariance is general."""


def _coordinates(picture: np.ndarray) -> list[np.ndarray]:
    """Each pixel's x (1, W) and y (H, 1), from -1 to 1."""
    return [np.linspace(-1, 1, picture.shape[1])[None], np.linspace(-1, 1, picture.shape[0])[:, None]]


def _levels(values: np.ndarray) -> np.ndarray:
    return (values + 0.5).clip(0, 255).astype(np.uint8)
