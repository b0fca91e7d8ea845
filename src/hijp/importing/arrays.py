"""Columns stored as arrays, read in blocks of whole chunks."""

import math
from abc import ABC
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from hijp.core.errors import HijpError
from hijp.importing.pictures import is_encoded, is_picture_shape
from hijp.importing.source import MAX_EPISODE_VALUES, Column, Source

Array = Any
"""Anything with `shape`, `dtype`, `chunks` and slices of rows, as in h5py and zarr."""

_BLOCK_BYTES = 8 * 2**20
_LARGEST_BLOCK_BYTES = 512 * 2**20
_CHUNKS_PER_BLOCK = 1024  # HDF5 spends kilobytes on each chunk of a read, and some files have a chunk for each row.
_MOST_EPISODES = 10**7
_ENCODED_ROW_BYTES = 128 * 2**10


class Rows:
    """Reads ranges of an array's rows. Ranges taken in order decode each chunk once, as the last block is kept."""

    def __init__(self, array: Array, key: str) -> None:
        self._array = array
        item_bytes = _ENCODED_ROW_BYTES if array.dtype.kind == "O" else array.dtype.itemsize
        row_bytes = max(item_bytes * math.prod(array.shape[1:]), 1)
        if row_bytes > _LARGEST_BLOCK_BYTES:
            raise HijpError(
                f"Each row of {key} has shape {tuple(array.shape[1:])}, which is over the limit of "
                f"{_LARGEST_BLOCK_BYTES >> 20} MB. Shrink the pictures, or choose another column."
            )
        chunk_rows = array.chunks[0] if array.chunks else 1
        chunks = min(max(_BLOCK_BYTES // (chunk_rows * row_bytes), 1), _CHUNKS_PER_BLOCK)
        self._block_rows = min(chunks * chunk_rows, max(_LARGEST_BLOCK_BYTES // row_bytes, 1))
        self._first: int | None = None
        self._block = np.empty(0)

    def between(self, start: int, stop: int) -> Iterator[np.ndarray]:
        for first in range(start - start % self._block_rows, stop if start < stop else 0, self._block_rows):
            if first != self._first:
                self._first, self._block = None, np.empty(0)  # Free one block before decoding the next.
                self._block = np.asarray(self._array[first : min(first + self._block_rows, self._array.shape[0])])
                self._first = first
            yield self._block[max(start - first, 0) : stop - first]


def read_whole(array: Array, path: Path) -> np.ndarray:
    """An array that lists episodes or marks their ends."""
    if (size := math.prod(array.shape)) > MAX_EPISODE_VALUES:
        raise HijpError(f"{path} lists {size:,} episodes or rows, over the limit of {MAX_EPISODE_VALUES:,}. Split it.")
    return np.asarray(array[...])


def describe(array: Array, key: str) -> Column:
    """Tell pictures from numbers and text by shape, dtype and, for bytes, the first row."""
    shape, kind = tuple(array.shape[1:]), array.dtype.kind
    if is_picture_shape(shape, array.dtype, key):
        return Column("pictures", shape)
    may_be_bytes = (kind in "OSV" and not shape) or (
        array.dtype == np.uint8 and len(shape) == 1 and shape[0] <= _LARGEST_BLOCK_BYTES
    )
    if may_be_bytes and array.shape[0] and is_encoded(array[0:1][0]):
        return Column("pictures")
    return Column("numbers" if kind in "fiub" else "text", shape)


class FlatSource(Source, ABC):
    """A format with one array for each column, and the episodes end to end."""

    def _hold(self, arrays: Mapping[str, Array], starts: np.ndarray, lengths: np.ndarray) -> None:
        if not len(lengths):
            raise HijpError(f"{self.path} holds no episodes. Check that it was written to the end.")
        if starts.shape != lengths.shape or lengths.ndim != 1 or min(starts.min(), lengths.min()) < 0:
            raise HijpError(f"The episode boundaries in {self.path} make no sense. Copy it again, or write it anew.")
        if len(lengths) > _MOST_EPISODES:
            raise HijpError(
                f"{self.path} lists {len(lengths):,} episodes, over the limit of {_MOST_EPISODES:,}. Split it."
            )
        self._arrays = {key: array for key, array in arrays.items() if array.shape}
        self._readers: dict[str, Rows] = {}
        self._starts, self._total = starts.tolist(), int((starts + lengths).max())
        self.lengths = dict(enumerate(lengths.tolist()))
        self.columns = {key: describe(array, key) for key, array in self._arrays.items()}

    def blocks(self, episode: int, key: str) -> Iterator[np.ndarray]:
        start = self._starts[episode]
        return self._reader(key).between(start, start + self.lengths[episode])

    def count_rows(self, episode: int, key: str) -> int:
        self._reader(key)
        return self.lengths[episode]

    def _reader(self, key: str) -> Rows:
        if key not in self._readers:
            self._check(key)
            self._readers[key] = Rows(self._arrays[key], key)
        return self._readers[key]

    def _check(self, key: str) -> None:
        """Refuse a column that cannot be trusted, on its first use."""
        if (rows := self._arrays[key].shape[0]) != self._total:
            raise HijpError(
                f"The lengths in {self.path} do not match: its episodes span {self._total:,} rows, but {key} has "
                f"{rows:,}. Copy it again, or write it anew."
            )
