"""Diffusion Policy's zarr store: arrays under `data`, divided by `meta/episode_ends`."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import numpy as np

from hijp.core.errors import HijpError
from hijp.importing.arrays import FlatSource
from hijp.importing.source import OtherFormat

_MARKER = "meta/episode_ends/.zarray"


class DiffusionPolicy(FlatSource):
    """The store is a folder, is one or two folders down, or is anywhere in a zip."""

    name = "Diffusion Policy zarr"

    @staticmethod
    def resembles(path: Path) -> bool:
        return path.suffix.lower() == ".zip" or bool(_markers_in_folder(path))

    def _open(self, resources: ExitStack) -> None:
        import zarr  # Slow to import, and `resembles` does without it.

        if self.path.is_dir():
            root = self._choose_root(_markers_in_folder(self.path))
            store: Any = zarr.storage.LocalStore(self.path, read_only=True)
        else:
            with ZipFile(self.path) as archive:
                root = self._choose_root(archive.namelist())
            store = resources.enter_context(zarr.storage.ZipStore(self.path, mode="r"))
        ends_array = zarr.open_array(store, path=f"{root}meta/episode_ends", mode="r", zarr_format=2)
        data = zarr.open_group(store, path=f"{root}data", mode="r", zarr_format=2, use_consolidated=False)
        arrays = {key: each for key, each in sorted(data.members(max_depth=None)) if isinstance(each, zarr.Array)}
        for array in (ends_array, *arrays.values()):
            if any(getattr(codec, "codec_id", None) == "pickle" for codec in (*array.filters, *array.compressors)):
                raise HijpError(
                    f"{array.path} in {self.path} is pickled, which is unsafe to read. Store it as numbers."
                )
        self._require_chunks(ends_array)
        ends = np.asarray(ends_array[...], np.int64)
        lengths = np.diff(ends, prepend=0)
        self._hold(arrays, ends - lengths, lengths)

    def _choose_root(self, names: list[str]) -> str:
        markers = (name for name in names if f"/{name}".endswith(f"/{_MARKER}") and "__MACOSX" not in name)
        roots = sorted(name.removesuffix(_MARKER) for name in markers)
        if not roots:
            raise OtherFormat
        if len(roots) > 1:
            raise HijpError(f"{self.path} holds several zarr stores ({', '.join(roots)}). Pass the folder of one.")
        return roots[0]

    def _check(self, key: str) -> None:
        super()._check(key)
        self._require_chunks(self._arrays[key])

    def _require_chunks(self, array: Any) -> None:
        if missing := array.nchunks - array.nchunks_initialized:
            raise HijpError(
                f"{self.path} lacks {missing:,} of the {array.nchunks:,} chunk files of {array.path}, which would "
                "read as zeros. Copy it again or, if they are zeros, save it with write_empty_chunks=True."
            )


def _markers_in_folder(path: Path) -> list[str]:
    patterns = (_MARKER, f"*.zarr/{_MARKER}", f"*/*.zarr/{_MARKER}") if path.is_dir() else ()
    return [marker.relative_to(path).as_posix() for pattern in patterns for marker in path.glob(pattern)]
