"""Frames stored as PNG or JPEG files end to end, and read like an array."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from hijp.core.errors import look_up
from hijp.core.files import damaged
from hijp.core.hardware import usable_cores
from hijp.core.images import ImageSize, encode_picture, shape_of

_LARGEST_RAW_PX = 128


def choose_compression(name: str, image_size: ImageSize) -> str:
    """`auto` keeps small frames raw, where they are fastest to read, and stores larger ones as PNG."""
    auto = "none" if math.prod(shape_of(image_size)) <= _LARGEST_RAW_PX**2 else "png"
    return look_up({"auto": auto, "none": "none", "png": "png", "jpeg": "jpeg"}, name, "compression")


def compress(frames: np.ndarray, compression: str) -> list[np.ndarray]:
    """The bytes of one file for each RGB frame."""
    return _on_every_core(lambda frame: np.frombuffer(encode_picture(frame, compression), np.uint8), frames)


def as_stored(frames: np.ndarray, compression: str) -> np.ndarray:
    """Frames as they would read back."""
    if compression != "jpeg":
        return frames
    return np.array([cv2.imdecode(file, cv2.IMREAD_COLOR) for file in compress(frames, compression)])[..., ::-1]


class LazyFrames(ABC):
    """Frames that are read only when they are indexed."""

    shape: tuple[int, ...]

    def __len__(self) -> int:
        return self.shape[0]

    def __getitem__(self, rows: Any) -> np.ndarray:
        return self.take(np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else np.asarray(rows), 0)

    @abstractmethod
    def take(self, rows: np.ndarray, axis: int) -> np.ndarray:
        """As `ndarray.take` along axis 0."""


class CompressedFrames(LazyFrames):
    """Decodes the frames that are indexed. Frame i is `content[ends[i − 1] : ends[i]]`."""

    def __init__(self, path: Path, content: np.ndarray, ends: np.ndarray, image_size: ImageSize) -> None:
        self._path, self._content, self._ends = path, content, ends
        self.shape = (len(ends), *shape_of(image_size), 3)

    def byte_of(self, row: int) -> int:
        """Where this frame starts in the file, which is where the one before it ends."""
        return int(self._ends[row - 1]) if row else 0

    def take(self, rows: np.ndarray, axis: int) -> np.ndarray:
        numbers = [range(len(self))[row] for row in rows.ravel().tolist()]
        frames = np.empty((len(numbers), *self.shape[1:]), np.uint8)

        def decode(place: int) -> None:
            row = numbers[place]
            content = self._content[self.byte_of(row) : self.byte_of(row + 1)]
            frame = cv2.imdecode(content, cv2.IMREAD_COLOR) if len(content) else None
            if frame is None or frame.shape != self.shape[1:]:
                raise damaged(self._path, f"frame {row:,} does not decode")
            cv2.cvtColor(frame, cv2.COLOR_BGR2RGB, frames[place])

        _on_every_core(decode, range(len(numbers)))
        return frames.reshape(*rows.shape, *self.shape[1:])


def _on_every_core(work: Callable[[Any], Any], items: Iterable[Any]) -> list[Any]:
    with ThreadPoolExecutor(usable_cores()) as threads:  # OpenCV releases the interpreter's lock.
        return list(threads.map(work, items))
