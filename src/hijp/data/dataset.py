"""Reading a dataset folder through memory maps."""

import hashlib
import json
import math
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from hijp.core.errors import HijpError
from hijp.core.labels import NO_LABEL
from hijp.data.compression import CompressedFrames, LazyFrames
from hijp.data.layout import (
    CORRECTOR,
    DEMONSTRATOR,
    POLICY,
    Metadata,
    array_layouts,
    array_path,
    map_array,
    read_index,
    read_label_numbers,
)
from hijp.data.numbering import parse_numbers
from hijp.data.splits import Splits, split_by_label

Frames = np.ndarray | LazyFrames
Pictures = np.ndarray | dict[str, np.ndarray]
"""An array (N, H, W, 3) for one camera, or one for each of several by name."""


@dataclass(frozen=True)
class Episode:
    """Read-only views of one episode. `actions[t]` is taken at step t, and `frames[i]` shows step `frame_steps[i]`."""

    actions: np.ndarray  # (T, A)
    states: np.ndarray | None  # (T + 1, S)
    positions: np.ndarray | None  # (T + 1, A)
    frame_steps: np.ndarray  # (F,)
    group: int
    augmented: bool
    _read_frames: Callable[[], np.ndarray] = field(repr=False)
    inputs: dict[str, np.ndarray] = field(default_factory=dict)  # Each (T + 1, width)
    _cameras: Sequence[str] = field(default=(), repr=False)
    label: str | None = None
    intervention: np.ndarray | None = None  # (T,), true where a person acted

    @cached_property
    def frames(self) -> np.ndarray:
        """(F, V·H, W, 3), the cameras from top to bottom. Compressed ones are decoded on first use."""
        return self._read_frames()

    @property
    def pictures(self) -> Pictures:
        """The frames as `model.plan` takes them."""
        return _by_camera(self.frames, self._cameras)


class Dataset:
    """Episodes stored end to end. `frame_starts`, `action_starts` and `state_starts` give each one's first row.

    `label_numbers` (episodes,) gives each one's place in `labels`, or -1. `actors` (steps,) says who acted.
    """

    def __init__(self, folder: Path, metadata: Metadata) -> None:
        self.folder = folder
        self.metadata = metadata
        self.index = read_index(folder, metadata)
        arrays = {
            name: map_array(array_path(folder, name), dtype, shape)
            for name, (dtype, shape) in array_layouts(folder, metadata, self.index).items()
        }
        self.frames: Frames = arrays["frames"]
        if metadata.compression != "none":
            path = array_path(folder, "frames")
            self.frames = CompressedFrames(path, arrays["frames"], arrays["frame_ends"], metadata.frame_shape[:2])
        self.actions = arrays["actions"]
        self.states = arrays["states"] if metadata.state_size else None
        self.positions = arrays["positions"] if metadata.position_size else None
        self.inputs = arrays["inputs"] if metadata.inputs else None
        self.label_numbers = read_label_numbers(folder, metadata)
        self.actors = arrays["actors"] if metadata.has_interventions else np.zeros(len(self.actions), np.uint8)
        self._count_rows()

    @property
    def labels(self) -> list[str]:
        """The episodes' labels, each once."""
        return self.metadata.labels

    @cached_property
    def is_expert(self) -> np.ndarray:
        """(steps,): whether an action may be imitated. Those that a policy took between corrections may not."""
        return self.actors != POLICY

    @cached_property
    def is_correction(self) -> np.ndarray:
        """(steps,): whether a person had taken over from a policy."""
        return self.actors == CORRECTOR

    @cached_property
    def has_corrections(self) -> np.ndarray:
        """(episodes,): whether a person took over at some step."""
        return np.logical_or.reduceat(self.is_correction, self.action_starts[:-1])

    @cached_property
    def is_demonstration(self) -> np.ndarray:
        """(episodes,): whether it has no intervention mask. One that has may end anywhere, even in failure."""
        return self.actors[self.action_starts[:-1]] == DEMONSTRATOR

    def expert_spans(self, episodes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The unbroken runs of expert steps in these episodes: (N, 2) first and end rows, of actions and of states."""
        spans, owners = [np.empty((0, 2), np.int64)], []
        for episode in episodes.tolist():
            first, end = self.action_starts[episode : episode + 2]
            edges = np.flatnonzero(np.diff(self.is_expert[first:end], prepend=False, append=False))
            spans.append(first + edges.reshape(-1, 2))
            owners += [episode] * len(spans[-1])
        if not owners:
            raise HijpError(
                f"A policy took every step of these episodes of {self.folder}, so there is nothing to imitate. Add "
                "demonstrations or corrections, or if a person did act, import with --intervention-key none."
            )
        action_spans = np.concatenate(spans)
        return action_spans, action_spans + np.array(owners)[:, None] + [0, 1]

    @property
    def parts(self) -> Sequence["Dataset"]:
        """The datasets on disk that this one reads."""
        return [self]

    def _count_rows(self) -> None:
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
        action_rows, label_number = slice(*self.action_starts[number : number + 2]), self.label_numbers[number]
        return Episode(
            actions=self.actions[action_rows],
            states=None if self.states is None else self.states[state_rows],
            positions=None if self.positions is None else self.positions[state_rows],
            frame_steps=row["first_frame_step"] + self.metadata.frame_stride_steps * np.arange(row["frames"]),
            group=int(row["group"]),
            augmented=bool(row["augmented"]),
            _read_frames=lambda: self.frames[slice(*self.frame_starts[number : number + 2])],
            inputs=self.readings(state_rows).get("inputs", {}),
            _cameras=self.metadata.cameras,
            label=None if label_number == NO_LABEL else self.labels[label_number],
            intervention=None if self.is_demonstration[number] else self.actors[action_rows] == CORRECTOR,
        )

    def pictures(self, frame_rows: Any) -> Pictures:
        """These frames as `model.plan` takes them."""
        return _by_camera(self.frames[frame_rows], self.metadata.cameras)

    def readings(self, state_rows: Any) -> dict[str, Any]:
        """The arguments `position` and `inputs` of `model.plan` at these rows, as far as the dataset has them."""
        readings: dict[str, Any] = {}
        if self.positions is not None:
            readings["position"] = self.positions[state_rows]
        if self.inputs is not None:
            parts = np.split(self.inputs[state_rows], np.cumsum(list(self.metadata.inputs.values()))[:-1], axis=-1)
            readings["inputs"] = dict(zip(self.metadata.inputs, parts, strict=True))
        return readings

    @cached_property
    def joint_positions(self) -> np.ndarray | None:
        """The robot's position (steps + episodes, A) in the actions' order, even where it is stored as an input."""
        if self.positions is not None or (logged := self.metadata.logged_position) is None:
            return self.positions
        return self.readings(slice(None))["inputs"][logged.key][:, logged.order]

    def read_ahead(self, rows: np.ndarray) -> None:
        """Have Linux fetch just these frames, all at once. Unasked, it waits for each and reads 128 kB around it."""
        if not hasattr(os, "posix_fadvise"):
            return
        rows = np.unique(rows)
        with array_path(self.folder, "frames").open("rb") as file:
            for first, last in zip(rows[~np.isin(rows - 1, rows)], rows[~np.isin(rows + 1, rows)], strict=True):
                start, end = self._byte_of(int(first)), self._byte_of(int(last) + 1)
                os.posix_fadvise(file.fileno(), start, end - start, os.POSIX_FADV_WILLNEED)

    def _byte_of(self, frame: int) -> int:
        if isinstance(self.frames, CompressedFrames):
            return self.frames.byte_of(frame)
        return frame * math.prod(self.metadata.frame_shape)

    @cached_property
    def splits(self) -> Splits:
        """The episode numbers for training, validation and test."""
        return split_by_label(
            self.index, self.metadata, self.label_numbers, self.is_demonstration, self.has_corrections
        )

    @cached_property
    def source_numbers(self) -> np.ndarray:
        """Each episode's number in the log that it was imported from, or else its own."""
        with suppress(ValueError):  # A writer's caller may put anything in the origin.
            if isinstance(spelt := self.metadata.origin.get("episodes"), str):
                listed = list(islice(parse_numbers(spelt), len(self) + len(self.metadata.left_out) + 1))
                for episode in self.metadata.left_out:  # One that was split into takes is listed for each.
                    listed.remove(episode)
                return np.array(listed).reshape(len(self))
        return np.arange(len(self))

    @cached_property
    def source_first_steps(self) -> np.ndarray:
        """The step at which each episode begins in that log's, which is later than 0 if it was trimmed or split."""
        return np.array([self.metadata.source_first_steps.get(str(number), 0) for number in range(len(self))])

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the episode index, labels and masks, and of rows spread through frames, actions and inputs."""
        digest = hashlib.sha256(self.index.tobytes())
        for array, rows in ((self.actions, 4096), (self.frames, 64), (self.inputs, 4096)):
            if array is not None:
                digest.update(array[:: max(1, len(array) // rows)].tobytes())
        if self.labels:
            digest.update(json.dumps(self.labels).encode() + self.label_numbers.tobytes())
        if self.metadata.has_interventions:
            digest.update(self.actors.tobytes())
        return digest.hexdigest()[:16]


def _by_camera(frames: np.ndarray, cameras: Sequence[str]) -> Pictures:
    return dict(zip(cameras, np.split(frames, len(cameras), axis=-3), strict=True)) if len(cameras) > 1 else frames


def open_dataset(path: str | Path) -> Dataset:
    """Open the folder that `collect` or a `DatasetWriter` wrote."""
    folder = Path(path)
    metadata = Metadata.load(folder)
    if not metadata.complete:
        raise HijpError(
            f"{folder} is unfinished, at {metadata.episodes} episodes. Repeat the command that made it to resume."
        )
    return Dataset(folder, metadata)
