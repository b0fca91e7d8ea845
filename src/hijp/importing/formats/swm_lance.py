"""stable-worldmodel's Lance: one table, with `episode_idx` and `step_idx` on each row."""

from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numpy as np

from hijp.core.errors import HijpError, import_extra
from hijp.importing.arrays import FlatSource, Rows
from hijp.importing.arrow import to_numpy
from hijp.importing.source import EpisodeFault, OtherFormat


class SwmLance(FlatSource):
    name = "stable-worldmodel Lance"
    starts_mark_siblings = True

    @staticmethod
    def resembles(path: Path) -> bool:
        return (path / "_versions").is_dir()

    def _open(self, resources: ExitStack) -> None:
        table = import_extra("lance", "import").dataset(str(self.path.absolute()))
        if not {"episode_idx", "step_idx"} <= set(table.schema.names):
            raise OtherFormat
        if not (total := table.count_rows()):
            raise HijpError(f"{self.path} holds no episodes. Check that it was written to the end.")
        arrays = {}
        for key in table.schema.names:
            with suppress(EpisodeFault):  # A column that starts with a null has no shape, and so no use.
                arrays[key] = _LanceColumn(table, key, total)
        episodes, steps = (
            np.concatenate(list(Rows(arrays[key], key).between(0, total))).ravel()
            for key in ("episode_idx", "step_idx")
        )
        new = np.concatenate([[True], episodes[1:] != episodes[:-1]])
        starts = np.flatnonzero(new)
        if len(np.unique(episodes[starts])) < len(starts) or (np.diff(steps)[~new[1:]] != 1).any():
            raise HijpError(
                f"The rows of {self.path} are out of order, or some are missing. "
                "Write it anew, sorted by episode_idx and step_idx."
            )
        self._hold(arrays, starts, np.diff(starts, append=total))


class _LanceColumn:
    """A column that slices as an array does."""

    chunks = (64,)

    def __init__(self, table: Any, key: str, rows: int) -> None:
        self._table, self._key = table, key
        first = self[0:1]
        self.shape, self.dtype = (rows, *first.shape[1:]), first.dtype

    def __getitem__(self, rows: slice) -> np.ndarray:
        taken = self._table.to_table(columns=[self._key], offset=rows.start, limit=rows.stop - rows.start)
        return to_numpy(taken.column(0), self._key)
