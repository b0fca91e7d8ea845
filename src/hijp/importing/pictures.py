"""Turning stored pictures into uint8 RGB."""

import io
from collections.abc import Iterator
from typing import Any

import numpy as np
from PIL import Image

from hijp.core.errors import HijpError
from hijp.importing.source import Source, reading

_CHANNELS = (1, 3, 4)
_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG")


def is_picture_shape(shape: tuple[int, ...], dtype: np.dtype) -> bool:
    """Whether rows of this shape are (H, W, C), (C, H, W) or grey (H, W), and not small tables of numbers."""
    if len(shape) == 2:
        return dtype == np.uint8 and min(shape) >= 16
    has_channels = len(shape) == 3 and (shape[0] in _CHANNELS or shape[-1] in _CHANNELS)
    return has_channels and (dtype == np.uint8 or (dtype.kind in "fiu" and sorted(shape)[1] >= 8))


def is_encoded(row: Any) -> bool:
    """Whether a row is the bytes of a JPEG or PNG file."""
    content = row.tobytes() if isinstance(row, np.ndarray | np.void) else row
    return isinstance(content, bytes) and content.startswith(_SIGNATURES)


class Camera:
    """One column of pictures. Floats are in 0..1 if those of the first picture that is not black are, else 0..255."""

    def __init__(self, source: Source, key: str) -> None:
        self.source = source
        self.key = key
        self._white: float | None = None

    def frames(self, episode: int, stride_steps: int = 1) -> Iterator[np.ndarray]:
        """Every `stride_steps`-th frame (H, W, 3) of an episode, from its first."""
        with reading(self.source.path):
            step = 0
            for block in self.source.blocks(episode, self.key):
                for row in block[-step % stride_steps :: stride_steps]:
                    yield self._to_rgb(row, episode)
                step += len(block)

    def _to_rgb(self, row: Any, episode: int) -> np.ndarray:
        if np.ndim(row) < 2:
            with Image.open(io.BytesIO(bytes(row)), formats=("JPEG", "PNG")) as image:
                return np.asarray(image.convert("RGB"))
        picture = np.atleast_3d(row if row.dtype == np.uint8 else self._to_bytes(row, episode))
        if picture.shape[-1] not in _CHANNELS:
            picture = picture.transpose(1, 2, 0)
        return np.ascontiguousarray(picture.repeat(3, -1) if picture.shape[-1] == 1 else picture[..., :3])

    def _to_bytes(self, picture: np.ndarray, episode: int) -> np.ndarray:
        low, high = picture.min(), picture.max()
        if self._white is None and high > 0:
            self._white = 1 if high <= 1 and picture.dtype.kind == "f" else 255
        white = self._white or 255
        if not (low >= 0 and high <= white):
            raise HijpError(
                f"In episode {episode}, {self.key} has values from {low:.4g} to {high:.4g}, outside 0..{white}. "
                "Store pictures as uint8, or choose another --camera."
            )
        return np.rint(picture * (255 / white)).astype(np.uint8)
