"""Reading Diffusion Policy's PushT demonstrations from their zarr store."""

import zipfile
import zlib
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path, PurePosixPath

import numpy as np

from hijp.core.errors import HijpError

DOWNLOAD_URL = "https://diffusion-policy.cs.columbia.edu/data/training/pusht.zip"
_ARRAYS = ("data/state", "data/action", "meta/episode_ends")
_MARKER = "meta/episode_ends/.zarray"
_REMEDY = f"Pass --demos the zip from {DOWNLOAD_URL}, or the folder that it unpacks to."


@dataclass(frozen=True)
class Demonstration:
    """`targets[t]` (T, 2) is the point of the arena that the pusher was sent to from `states[t]` (T, 5).

    States lack the pusher's velocity, and none follows the last target.
    """

    states: np.ndarray
    targets: np.ndarray


def read_demonstrations(path: Path) -> list[Demonstration]:
    """Read a zarr folder, any folder above it, or a zip of either."""
    if not path.exists():
        raise HijpError(f"There are no demonstrations at {path}: it does not exist. {_REMEDY}")
    try:
        states, targets, ends = _read_folder(path) if path.is_dir() else _read_zip(path)
    except HijpError:
        raise
    except (OSError, ValueError, KeyError, TypeError, RuntimeError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise HijpError(f"Cannot read {path}: it is truncated, damaged or not a zip ({error}). {_REMEDY}") from error

    numeric = states.dtype.kind == targets.dtype.kind == "f" and ends.dtype.kind in "iu"
    if not numeric or states.shape[1:] != (5,) or targets.shape != (len(states), 2) or ends.ndim != 1:
        raise HijpError(
            f"{path} does not hold PushT demonstrations: its states are {states.dtype} {states.shape} and its actions "
            f"{targets.dtype} {targets.shape}, not floats (N, 5) and (N, 2). {_REMEDY}"
        )
    bounds = [0, *ends.tolist()]
    if len(ends) == 0 or bounds[-1] != len(states) or np.diff(bounds).min() < 2:
        raise HijpError(
            f"{path} is damaged: meta/episode_ends does not divide its {len(states):,} rows into episodes of two "
            f"rows or more. {_REMEDY}"
        )
    finite = np.isfinite(states).all(axis=1) & np.isfinite(targets).all(axis=1)
    if not finite.all():
        number = np.searchsorted(ends, finite.argmin(), side="right")
        raise HijpError(f"Demonstration {number} in {path} holds NaN or infinity. {_REMEDY}")
    return [Demonstration(states[start:end], targets[start:end]) for start, end in pairwise(bounds)]


def _read_folder(path: Path) -> list[np.ndarray]:
    root = _find_store(path, (marker.relative_to(path).as_posix() for marker in path.rglob(_MARKER)))
    files = [file for array in _ARRAYS for file in (path / root / array).rglob("*") if file.is_file()]
    return _decode(path, {file.relative_to(path / root).as_posix(): file.read_bytes() for file in files})


def _read_zip(path: Path) -> list[np.ndarray]:
    with zipfile.ZipFile(path) as archive:
        root = _find_store(path, archive.namelist())
        wanted = tuple(f"{root}{array}/" for array in _ARRAYS)
        files = {name.removeprefix(root): archive.read(name) for name in archive.namelist() if name.startswith(wanted)}
    return _decode(path, files)


def _find_store(path: Path, names: Iterable[str]) -> str:
    """The prefix, empty or ending in a slash, of the one zarr store among the files named."""
    markers = (name for name in names if f"/{name}".endswith(f"/{_MARKER}"))
    roots = sorted(name.removesuffix(_MARKER) for name in markers if "__MACOSX" not in PurePosixPath(name).parts)
    if not roots:
        raise HijpError(f"{path} holds no Diffusion Policy zarr store: meta/episode_ends is missing. {_REMEDY}")
    if len(roots) > 1:
        raise HijpError(f"{path} holds several zarr stores ({', '.join(roots)}). Pass --demos the folder of one.")
    return roots[0]


def _decode(path: Path, files: dict[str, bytes]) -> list[np.ndarray]:
    """The three arrays, from the contents of their files."""
    import zarr  # Slow to import, and needed by nothing else in the task.
    from zarr.core.buffer.cpu import Buffer

    store = zarr.storage.MemoryStore({name: Buffer.from_bytes(content) for name, content in files.items()})
    arrays = []
    for name in _ARRAYS:
        if f"{name}/.zarray" not in files:
            raise HijpError(f"{path} does not hold PushT demonstrations: it has no {name}. {_REMEDY}")
        array = zarr.open_array(store, path=name, mode="r", zarr_format=2)
        if array.nchunks_initialized < array.nchunks:  # zarr would fill the gap with zeros.
            raise HijpError(f"{path} is incomplete: some files of {name} are missing. {_REMEDY}")
        arrays.append(np.asarray(array[...]))
    return arrays
