"""stable-worldmodel's and LeWM's HDF5: an array for each column, with `ep_len` and `ep_offset`."""

from contextlib import ExitStack
from pathlib import Path

import numpy as np

from hijp.importing.arrays import FlatSource
from hijp.importing.hdf5 import arrays_under, is_named_hdf5, open_hdf5
from hijp.importing.source import OtherFormat


class SwmHdf5(FlatSource):
    name = "stable-worldmodel HDF5"
    starts_mark_siblings = True

    @staticmethod
    def resembles(path: Path) -> bool:
        return is_named_hdf5(path)

    def _open(self, resources: ExitStack) -> None:
        file = open_hdf5(self.path, resources)
        if "ep_len" not in file or "ep_offset" not in file:
            raise OtherFormat
        arrays = arrays_under(file)
        starts, lengths = (np.asarray(arrays.pop(key), np.int64) for key in ("ep_offset", "ep_len"))
        self._hold(arrays, starts, lengths)
        # A file that hijp exported says what the layout has no place for.
        self.chunk_steps = int(file.attrs.get("hijp_chunk_steps", 0)) or None
        self.render_quality = str(file.attrs.get("hijp_render_quality", self.render_quality))
