"""OGBench's .npz: flat arrays, with `terminals` true on each episode's last row."""

import math
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np

from hijp.core.errors import HijpError
from hijp.importing.arrays import FlatSource, read_whole
from hijp.importing.source import OtherFormat


class OGBench(FlatSource):
    name = "OGBench npz"

    @staticmethod
    def resembles(path: Path) -> bool:
        return path.suffix.lower() == ".npz"

    def _open(self, resources: ExitStack) -> None:
        archive = resources.enter_context(ZipFile(self.path))
        names = [name for name in archive.namelist() if name.endswith(".npy")]
        if "terminals.npy" not in names:
            raise OtherFormat
        members = {
            name.removesuffix(".npy"): resources.enter_context(closing(_Member(archive, name))) for name in names
        }
        if pickled := [key for key, member in members.items() if member.dtype.hasobject]:
            self.note(f"Pickled arrays are never read: {', '.join(pickled)}.")
        arrays = {key: member for key, member in members.items() if key not in pickled}
        terminals = read_whole(arrays["terminals"], self.path).ravel() != 0
        if len(terminals) and not terminals[-1]:
            terminals[-1] = True
            self.note("The last row is not marked in terminals, and is taken to end an episode.")
        lengths = np.diff(np.flatnonzero(terminals), prepend=-1)
        self._hold(arrays, np.cumsum(lengths) - lengths, lengths)

    def _check(self, key: str) -> None:
        super()._check(key)
        if self._arrays[key].by_columns:
            raise HijpError(
                f"{key} in {self.path} is in Fortran order, which cannot be streamed. "
                "Save it again after np.ascontiguousarray."
            )


class _Member:
    """An array in the archive, inflated as far as each slice reaches. `np.load` would hold all of it in memory."""

    chunks = None

    def __init__(self, archive: ZipFile, name: str) -> None:
        self._archive, self._name, self._file = archive, name, archive.open(name)
        old = np.lib.format.read_magic(self._file) == (1, 0)
        read_header = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
        self.shape, self.by_columns, self.dtype = read_header(self._file)
        self._start = self._file.tell()

    def __getitem__(self, rows: Any) -> np.ndarray:
        """It never calls `seek`, which goes astray in the uncompressed members of a zip on some Pythons 3.12."""
        rows = slice(0, self.shape[0]) if rows is ... else rows
        count, row_bytes = rows.stop - rows.start, math.prod(self.shape[1:]) * self.dtype.itemsize
        if (start := self._start + rows.start * row_bytes) < self._file.tell():
            self.close()
            self._file = self._archive.open(self._name)
        while self._file.read(min(start - self._file.tell(), 2**22)):
            pass
        return np.frombuffer(self._file.read(count * row_bytes), self.dtype).reshape(count, *self.shape[1:])

    def close(self) -> None:
        self._file.close()
