"""Reading a dataset folder through memory maps."""

import hashlib
import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from hijp.core.errors import HijpError
from hijp.core.files import damaged
from hijp.data.layout import EPISODE_ROW, Metadata, array_layouts, array_path
from hijp.data.splits import Splits, split_groups


@dataclass(frozen=True)
class Episode:
    """Read-only views of one episode. `actions[t]` is taken at step t, and `frames[i]` shows step `frame_steps[i]`."""

    actions: np.ndarray  # (T, A)
    states: np.ndarray | None  # (T + 1, S)
    positions: np.ndarray | None  # (T + 1, A)
    frames: np.ndarray  # (F, H, W, 3)
    frame_steps: np.ndarray  # (F,)
    group: int
    augmented: bool


class Dataset:
    """Episodes stored end to end. `frame_starts`, `action_starts` and `state_starts` give each one's first row."""

    def __init__(self, folder: Path, metadata: Metadata) -> None:
        self.folder = folder
        self.metadata = metadata
        self.index = np.array(map_array(array_path(folder, "episodes"), EPISODE_ROW, (metadata.episodes,)))
        arrays = {
            name: map_array(array_path(folder, name), dtype, shape)
            for name, (dtype, shape) in array_layouts(metadata, self.index).items()
        }
        self.frames = arrays["frames"]
        self.actions = arrays["actions"]
        self.states = arrays["states"] if metadata.state_size else None
        self.positions = arrays["positions"] if metadata.position_size else None
        self.frame_starts = np.concatenate([[0], np.cumsum(self.index["frames"], dtype=np.int64)])
        self.action_starts = np.concatenate([[0], np.cumsum(self.index["steps"], dtype=np.int64)])
        self.state_starts = self.action_starts + np.arange(len(self.action_starts))

    def __len__(self) -> int:
        return len(self.index)

    def episode(self, number: int) -> Episode:
        """The episode with this number, counted from the end if negative."""
        if not -len(self) <= number < len(self):
            raise IndexError(f"There is no episode {number}: the dataset has {len(self)}.")
        number %= len(self)
        row = self.index[number]
        state_rows = slice(*self.state_starts[number : number + 2])
        return Episode(
            actions=self.actions[slice(*self.action_starts[number : number + 2])],
            states=None if self.states is None else self.states[state_rows],
            positions=None if self.positions is None else self.positions[state_rows],
            frames=self.frames[slice(*self.frame_starts[number : number + 2])],
            frame_steps=row["first_frame_step"] + self.metadata.frame_stride_steps * np.arange(row["frames"]),
            group=int(row["group"]),
            augmented=bool(row["augmented"]),
        )

    @cached_property
    def splits(self) -> Splits:
        """The episode numbers for training, validation and test."""
        return split_groups(self.index["group"])

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the episode index and of rows spread through the frames and actions. Quick at any size."""
        digest = hashlib.sha256(self.index.tobytes())
        for array, rows in ((self.actions, 4096), (self.frames, 64)):
            digest.update(array[:: max(1, len(array) // rows)].tobytes())
        return digest.hexdigest()[:16]


def open_dataset(path: str | Path) -> Dataset:
    """Open the folder that `collect` or a `DatasetWriter` wrote."""
    folder = Path(path)
    metadata = Metadata.load(folder)
    if not metadata.complete:
        raise HijpError(
            f"{folder} is unfinished, at {metadata.episodes} episodes. Repeat the command that made it to resume."
        )
    return Dataset(folder, metadata)


def map_array(path: Path, dtype: np.dtype, shape: tuple[int, ...]) -> np.ndarray:
    """Map the start of a raw file as a read-only array."""
    needed = math.prod(shape) * dtype.itemsize
    if needed == 0:
        return np.empty(shape, dtype)
    found = path.stat().st_size if path.exists() else 0
    if found < needed:
        raise damaged(path, f"it has {found:,} of {needed:,} bytes")
    return np.asarray(np.memmap(path, dtype, "r", shape=shape))
