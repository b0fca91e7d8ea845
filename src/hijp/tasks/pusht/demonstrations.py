"""Reading Diffusion Policy's PushT demonstrations from their zarr store."""

import zipfile
import zlib
from contextlib import ExitStack
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from hijp.core.errors import HijpError
from hijp.core.zarr_stores import ReplayBuffer

DOWNLOAD_URL = "https://diffusion-policy.cs.columbia.edu/data/training/pusht.zip"
_ARRAYS = ("data/state", "data/action", "meta/episode_ends")
_LARGEST_BYTES = 1 << 30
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
        with ExitStack() as resources:
            buffer = ReplayBuffer(path, resources)
            states, targets, ends = (_read(buffer, key) for key in _ARRAYS)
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


def _read(buffer: ReplayBuffer, key: str) -> np.ndarray:
    if key not in buffer.keys:
        raise HijpError(f"{buffer.path} does not hold PushT demonstrations: it has no {key}. {_REMEDY}")
    if (array := buffer.array(key)).nbytes > _LARGEST_BYTES:
        raise HijpError(f"{key} in {buffer.path} is over the limit of {_LARGEST_BYTES >> 30} GB. {_REMEDY}")
    buffer.require_whole(key, array)
    return np.asarray(array[...])
