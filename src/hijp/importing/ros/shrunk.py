"""Shrinking a camera's raw pictures while a bag's numbers are read, since to read them again costs more than that."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import IO, Any

import cv2
import numpy as np

from hijp.core.errors import HijpError
from hijp.importing.ros.bags import Bag
from hijp.importing.ros.images import to_rgb
from hijp.importing.source import Shrink


class ShrunkPictures:
    """They wait in an unbuffered `file`. A bag that is not in `places` must be read again, which tells its faults."""

    def __init__(self, shrink: Shrink, file: IO[bytes]) -> None:
        self._shrink, self._file = shrink, file
        self.places: dict[Bag, tuple[int, tuple[int, ...]]] = {}
        """Where each bag's pictures start, and their shape."""

    def add(self, bag: Bag, number: int, message: Any) -> None:
        if number and bag not in self.places:
            return
        is_bgr = getattr(message, "encoding", "") == "bgr8"  # Its channels are cheaper to swap once it is small.
        with suppress(HijpError, OSError):  # A broken picture, or a full disk.
            picture = to_rgb(replace(message, encoding="rgb8") if is_bgr else message)
            small = cv2.cvtColor(self._shrink(picture), cv2.COLOR_BGR2RGB) if is_bgr else self._shrink(picture)
            if number == 0:
                self.places[bag] = self._file.seek(0, os.SEEK_END), small.shape
            is_alike = (small.shape, picture.dtype) == (self.places[bag][1], np.uint8)
            if is_alike and self._file.write(small.tobytes()) == small.size:
                return
        self.places.pop(bag, None)

    def read(self, bag: Bag, numbers: list[int]) -> Iterator[np.ndarray]:
        start, shape = self.places[bag]
        for number in numbers:
            self._file.seek(start + number * math.prod(shape))
            yield np.frombuffer(self._file.read(math.prod(shape)), np.uint8).reshape(shape)
