"""Arrow columns as NumPy arrays, for Lance and Parquet."""

from typing import Any

import numpy as np

from hijp.core.errors import import_extra
from hijp.importing.source import EpisodeFault


def to_numpy(column: Any, key: str) -> np.ndarray:
    """Rows of nested lists become (N, width), and bytes or text become objects (N,). A null number becomes NaN."""
    types = import_extra("pyarrow", "import").types
    rows, values = len(column), column.combine_chunks() if hasattr(column, "chunks") else column
    values = getattr(values, "storage", values)
    if not any(is_kind(values.type) for is_kind in (types.is_list, types.is_large_list, types.is_fixed_size_list)):
        return values.to_numpy(zero_copy_only=False)
    sizes = values.value_lengths().fill_null(0).to_numpy()
    if values.null_count or (sizes != sizes[:1]).any():
        raise EpisodeFault(f"the rows of {key} are empty or differ in size")
    return to_numpy(values.flatten(), key).reshape(rows, -1 if rows else 0)
