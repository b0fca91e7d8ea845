"""Getting rows of a large array onto the device without keeping it waiting."""

import contextvars
import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np
import torch

from hijp.data.dataset import Frames

T = TypeVar("T")
_RESIDENT_SHARE = 0.3  # Of the device's free memory. The rest is for activations.
_BYTES_AT_ONCE = 1 << 28
_CACHED_BYTES = 1 << 30  # A larger file may not stay in the page cache.


def to_device(array: np.ndarray, device: torch.device) -> torch.Tensor:
    """On CUDA the copy goes through pinned memory, and the caller does not wait for it."""
    tensor = torch.from_numpy(array)
    return tensor.pin_memory().to(device, non_blocking=True) if device.type == "cuda" else tensor.to(device)


def spare_bytes(device: torch.device) -> float:
    """How much data may stay on a device that has memory of its own."""
    return _RESIDENT_SHARE * torch.cuda.mem_get_info(device)[0] if device.type == "cuda" else 0


class DeviceRows:
    """An array that is held on the device if it fits in `room_bytes`, and otherwise read as it is needed."""

    def __init__(self, array: Frames, device: torch.device, room_bytes: float) -> None:
        self._array, self._device, self._held = array, device, None
        first = to_device(array.take(np.zeros(1, int), 0), device)
        if math.prod(array.shape) * first.element_size() <= room_bytes:
            self._held = first.new_empty(array.shape)
            for rows in np.array_split(np.arange(len(array)), 1 + self._held.nbytes // _BYTES_AT_ONCE):
                self._held[to_device(rows, device)] = to_device(array.take(rows, 0), device)

    @property
    def is_slow(self) -> bool:
        """Whether reading is worth a thread of its own: it decodes, copies to a GPU, or may wait for the disk."""
        at_hand = isinstance(self._array, np.ndarray) and self._array.nbytes < _CACHED_BYTES
        return self._held is None and (self._device.type == "cuda" or not at_hand)

    def take(self, rows: np.ndarray) -> torch.Tensor:
        if self._held is None:
            return to_device(self._array.take(rows, 0), self._device)
        return self.at(to_device(np.ascontiguousarray(rows), self._device))

    def at(self, rows: torch.Tensor) -> torch.Tensor:
        """The same for rows that were drawn on the device. The host waits for them only if the array is not there."""
        return self.take(rows.cpu().numpy()) if self._held is None else self._held[rows]


def prefetched(draw: Callable[[int], T], numbers: range) -> Iterator[T]:
    """`draw` of each number in turn, each made by another thread while the one before is in use."""
    with ThreadPoolExecutor(1) as thread:
        coming = [thread.submit(contextvars.copy_context().run, draw, number) for number in numbers[:1]]
        for number in numbers[1:]:
            coming.append(thread.submit(contextvars.copy_context().run, draw, number))
            yield coming.pop(0).result()
        yield from (last.result() for last in coming)
