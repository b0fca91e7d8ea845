"""Diffusion Policy's replay buffers: zarr stores of format 2 or 3, in a folder or a zip."""

import json
import math
import re
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Literal
from zipfile import ZipFile

import numpy as np

from hijp.core.errors import HijpError, import_extra

_HEADERS: dict[str, Literal[2, 3]] = {".zarray": 2, "zarr.json": 3}
_ENDS = "meta/episode_ends"
_LARGEST_CHUNK_BYTES = 4 << 30


def stores_in(folder: Path, places: Iterable[str] = ("", "*.zarr/", "*/*.zarr/")) -> list[str]:
    """The stores at these glob patterns in a folder, each as a prefix that is empty or ends in a slash."""
    markers = (marker for place in places for header in _HEADERS for marker in folder.glob(f"{place}{_ENDS}/{header}"))
    return _roots(marker.relative_to(folder).as_posix() for marker in markers)


def _roots(names: Iterable[str]) -> list[str]:
    matches = (re.fullmatch(rf"(|.*/){_ENDS}/(\.zarray|zarr\.json)", name) for name in names if "__MACOSX" not in name)
    return sorted({match[1] for match in matches if match})


class NoStore(HijpError):
    """The folder or zip holds no replay buffer."""


class ReplayBuffer:
    """The one store in a folder or a zip. `keys` names its arrays, such as `data/action`."""

    def __init__(self, path: Path, resources: ExitStack, roots: list[str] | None = None) -> None:
        """In a folder, `roots` are the stores to consider: by default, those at any depth."""
        import zarr  # It is slow to import.

        self.path = path
        if path.is_dir():
            self.root = self._only(stores_in(path, ["**/"]) if roots is None else roots)
            files = {file.relative_to(path).as_posix() for file in (path / self.root).rglob("*")}
            self._store: Any = zarr.storage.LocalStore(path, read_only=True)
            self._read = lambda name: (path / name).read_bytes()
        else:
            archive = resources.enter_context(ZipFile(path))
            self.root = self._only(_roots(files := set(archive.namelist())))
            self._store = resources.enter_context(zarr.storage.ZipStore(path, mode="r"))
            self._read = archive.read
        self._files = {name.removeprefix(self.root) for name in files if name.startswith(self.root)}
        self._headers = {}
        for key, _, name in sorted(file.rpartition("/") for file in self._files if file.endswith(tuple(_HEADERS))):
            if name in _HEADERS:
                header = json.loads(self._read(f"{self.root}{key}/{name}" if key else self.root + name))
                if name == ".zarray" or header["node_type"] == "array":
                    self._headers[key] = _HEADERS[name], header
        self.keys = list(self._headers)

    def _only(self, roots: list[str]) -> str:
        if not roots:
            raise NoStore(f"{self.path} holds no Diffusion Policy zarr store: {_ENDS} is missing. Check the path.")
        if len(roots) > 1:
            raise HijpError(f"{self.path} holds several zarr stores ({', '.join(roots)}). Pass the folder of one.")
        return roots[0]

    def array(self, key: str) -> Any:
        """An array, of which nothing has been read. Call `require_whole` before trusting its values."""
        import numcodecs.registry
        import zarr

        version, header = self._headers[key]
        parts = ("compressor", "filters", "codecs")
        if any("pickle" in json.dumps(header[part]).lower() for part in parts if part in header):
            raise HijpError(f"{key} in {self.path} is pickled, which is unsafe to read. Store it as numbers.")
        for codec in filter(None, [header["compressor"], *(header.get("filters") or ())] if version == 2 else ()):
            if codec["id"].startswith("imagecodecs_"):
                try:
                    import_extra("imagecodecs.numcodecs", "import").register_codecs([codec["id"]], verbose=False)
                except HijpError as error:
                    raise HijpError(f"{key} in {self.path} is compressed by {codec['id']}. {error}") from error
            try:
                numcodecs.registry.get_codec(codec)
            except (ValueError, TypeError) as error:
                raise HijpError(
                    f"{key} in {self.path} is compressed by {codec['id']}, which cannot be set up ({error}). "
                    "Install its package, or save the array with Blosc."
                ) from error
        return zarr.open_array(self._store, path=self.root + key, mode="r", zarr_format=version)

    def require_whole(self, key: str, array: Any) -> None:
        """Refuse an array with missing chunks, which zarr would fill in without a word."""
        if math.prod(array.chunks) * array.dtype.itemsize > _LARGEST_CHUNK_BYTES:
            raise HijpError(f"{key} in {self.path} has chunks over the limit of 4 GB. Save it in smaller chunks.")
        grid = [-(-size // chunk) for size, chunk in zip(array.shape, array.shards or array.chunks, strict=True)]
        if (total := math.prod(grid)) > len(self._files):
            found = sum(name.startswith(f"{key}/") and name[-1].isdigit() for name in self._files)
        else:
            found = sum(f"{key}/{array.metadata.encode_chunk_key(chunk)}" in self._files for chunk in np.ndindex(*grid))
        if found < total:
            raise HijpError(
                f"{self.path} is incomplete: it lacks {total - found:,} of the {total:,} chunk files of {key}, which "
                "would read as zeros. Fetch the rest or, if they are zeros, save it with write_empty_chunks=True."
            )
