"""Shrinking a camera's raw pictures while a bag's numbers are read, since to read them again costs more than that."""

import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import IO, Any

import cv2
import numpy as np

from hijp.core.errors import HijpError
from hijp.importing.ros.bags import Bag
from hijp.importing.ros.images import to_rgb


class ShrunkPictures:
    """They wait in an unbuffered `file`. A bag that is not in `starts` must be read again, which tells its faults."""

    def __init__(self, shrink: Callable[[np.ndarray], np.ndarray], file: IO[bytes]) -> None:
        self._shrink, self._file = shrink, file
        self.starts: dict[Bag, int] = {}

    def add(self, bag: Bag, number: int, message: Any) -> None:
        if number == 0:
            self.starts[bag] = self._file.seek(0, os.SEEK_END)
        if bag not in self.starts:
            return
        is_bgr = getattr(message, "encoding", "") == "bgr8"  # Its channels are cheaper to swap once it is small.
        try:
            picture = to_rgb(replace(message, encoding="rgb8") if is_bgr else message)
            small = self._shrink(picture.astype(np.uint8, casting="safe", copy=False))
            self._last = cv2.cvtColor(small, cv2.COLOR_BGR2RGB) if is_bgr else small
            self._last.tofile(self._file)
        except (HijpError, TypeError, OSError):  # A broken picture, one of 16 bits, or a full disk.
            self._file.truncate(self.starts.pop(bag))

    def read(self, bag: Bag, numbers: list[int]) -> Iterator[np.ndarray]:
        for number in numbers:
            self._file.seek(self.starts[bag] + number * self._last.size)
            yield np.frombuffer(self._file.read(self._last.size), np.uint8).reshape(self._last.shape)
