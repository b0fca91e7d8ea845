"""Arrow columns as NumPy arrays, for Lance and Parquet."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from hijp.core.errors import import_extra
from hijp.importing.source import EpisodeFault

_PICTURES_PER_BATCH = 16


def to_numpy(column: Any, key: str) -> np.ndarray:
    """Rows of nested lists become (N, width), and bytes or text become objects (N,). A null number becomes NaN."""
    types = import_extra("pyarrow", "import").types
    rows, values = len(column), column.combine_chunks() if hasattr(column, "chunks") else column
    values = getattr(values, "storage", values)
    if not any(is_kind(values.type) for is_kind in (types.is_list, types.is_large_list, types.is_fixed_size_list)):
        return values.to_numpy(zero_copy_only=False)
    if types.is_fixed_size_list(values.type):  # `flatten` would import pyarrow.compute, which is slow.
        offsets = values.type.list_size * (values.offset + np.arange(rows + 1))
    else:
        offsets = values.offsets.to_numpy()
    if values.null_count or len(np.unique(np.diff(offsets))) > 1:
        raise EpisodeFault(f"the rows of {key} are empty or differ in size")
    return to_numpy(values.values[int(offsets[0]) : int(offsets[-1])], key).reshape(rows, -1 if rows else 0)


def lacks_footer(path: Path) -> bool:
    """Whether a Parquet file is there, but its writer never closed it."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        start = file.read(4)
        file.seek(max(path.stat().st_size - 4, 4))
        return start in (b"", b"PAR1") and file.read() != b"PAR1"


class ParquetTable:
    """One Parquet file. It keeps the columns of numbers that were asked for, and streams those of pictures."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = import_extra("pyarrow.parquet", "import").ParquetFile(path, buffer_size=2**20, pre_buffer=False)
        self.names, self.rows = self._file.schema_arrow.names, self._file.metadata.num_rows
        self._columns: dict[str, Any] = {}
        self._pictures: dict[str, Iterator[tuple[int, bytes | None]]] = {}
        self._next_rows: dict[str, int] = {}

    @property
    def episodes(self) -> np.ndarray:
        return self.scalars("episode_index", range(self.rows))

    def column(self, key: str) -> Any:
        if key not in self.names:
            raise EpisodeFault(f"{self.path.name} has no column {key}")
        if key not in self._columns:
            self._columns[key] = self._file.read([key]).column(key).combine_chunks()
        return self._columns[key]

    def scalars(self, key: str, rows: range) -> np.ndarray:
        return to_numpy(self.column(key).slice(rows.start, len(rows)), key).ravel()

    def pictures(self, key: str, rows: range) -> Iterator[np.ndarray]:
        if rows.start < self._next_rows.get(key, self.rows):
            batches = self._file.iter_batches(_PICTURES_PER_BATCH, columns=[key], use_threads=False)
            self._pictures[key] = enumerate(
                image and image["bytes"] for batch in batches for image in batch[key].to_pylist()
            )
        for wanted in rows:
            self._next_rows.pop(key, None)  # Until the row is reached, so that a failure starts the file anew.
            content = next(content for row, content in self._pictures[key] if row == wanted)
            self._next_rows[key] = wanted + 1
            if not content:
                raise EpisodeFault(f"row {wanted} of {self.path} has no embedded picture for {key}")
            yield np.array([content], object)

    def close(self) -> None:
        self._file.close()
