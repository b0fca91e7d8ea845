"""Writing a dataset folder, one episode at a time, in a way that survives a crash."""

import json
import os
import shutil
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from types import TracebackType
from typing import Any, Self

import numpy as np

from hijp.core.errors import HijpError, check_range
from hijp.core.files import require_same_settings, sync, write_error
from hijp.core.groups import group_of
from hijp.core.images import ImageSize, parse_size
from hijp.core.labels import NO_LABEL, check_labels
from hijp.core.outputs import claim_output
from hijp.core.recording import Crop, LoggedPosition, Wrap
from hijp.data.columns import WIDTH_FIELDS, checked_actors, checked_frames, checked_numbers, parse_speeds
from hijp.data.compression import choose_compression, compress
from hijp.data.dataset import Dataset, Pictures
from hijp.data.layout import (
    ARRAYS,
    DATASET,
    DEMONSTRATOR,
    EPISODE_ROW,
    METADATA,
    Metadata,
    array_layouts,
    array_path,
    read_index,
)

_COMMIT_SECONDS = 3.0
_PROGRESS_FIELDS = ("episodes", "complete", "notes", "left_out", "labels", "has_interventions", "source_first_steps")
_LEARNT_FIELDS = (*WIDTH_FIELDS, *_PROGRESS_FIELDS, "speeds", "units_confirmed")
"""The metadata that may differ from a resuming writer's own."""


class DatasetWriter:
    """Appends episodes to a dataset folder. Use it in a `with` block, which finishes the dataset on a clean exit.

    Arrays only grow, and `dataset.json` counts the episodes that are safely on disk. With `resume`, a folder with
    the same settings is reopened and `len(writer)` tells how many episodes to skip.

    Args:
        path: The folder to write.
        image_size: Pictures are scaled to this many pixels a side, or to (height, width), which `72x96` also spells.
        chunk_steps: k, the environment steps in one action chunk.
        frame_stride_steps: The steps from one stored frame to the next. It must divide `chunk_steps`.
        task: The built-in task whose states and actions these are, if any.
        render_quality: The quality at which that task drew the frames.
        action_limit: Actions lie within ± this. Without it, planners keep to the range seen in training.
        state_names: A name for each state dimension.
        angle_names: Those of the names that are periodic in 2π.
        cameras: Their names, which several cameras need.
        action_names: A name for each action dimension, such as its joint's.
        input_names: For any of the inputs, a name for each dimension.
        rate_hz: The steps a second, at which a controller must then run.
        speeds: The action dimensions that are speeds, by name or number, or `all` or `none`. The others are positions.
            By default hijp works it out from the data. Resuming with another value corrects a finished dataset.
        logged_position: For importers: the column in which the robot reports its position.
        wraps: For importers: the angles that they have unwrapped.
        crops: For importers: by camera, how they have cropped the pictures.
        origin: JSON that says where the episodes come from.
        compression: `none`, `png`, the lossy `jpeg`, or `auto` for PNG above 128 px.
        resume: Carry on with the dataset in the folder, if there is one.
        overwrite: Replace the dataset in the folder, if there is one, once this one is finished.
    """

    def __init__(
        self,
        path: str | Path,
        *,
        image_size: ImageSize | str = 64,
        chunk_steps: int = 5,
        frame_stride_steps: int = 1,
        task: str | None = None,
        render_quality: str | None = None,
        action_limit: float | None = None,
        state_names: Sequence[str] = (),
        angle_names: Sequence[str] = (),
        cameras: Sequence[str] = (),
        action_names: Sequence[str] = (),
        input_names: Mapping[str, Sequence[str]] | None = None,
        rate_hz: float | None = None,
        speeds: str | Sequence[str | int] | None = None,
        logged_position: LoggedPosition | None = None,
        wraps: Sequence[Wrap] = (),
        crops: Mapping[str, Crop] | None = None,
        origin: dict[str, Any] | None = None,
        compression: str = "auto",
        resume: bool = False,
        overwrite: bool = False,
    ) -> None:
        image_size = parse_size(image_size)
        if isinstance(cameras, str):
            raise HijpError(f"The cameras are {cameras!r}. Pass a list of names.")
        if action_limit is not None:
            check_range("The action limit", action_limit, 0, np.inf)
        self.folder = Path(path)
        self.metadata = Metadata(
            image_size=image_size,
            chunk_steps=chunk_steps,
            frame_stride_steps=frame_stride_steps,
            task=task,
            render_quality=render_quality,
            action_limit=action_limit,
            state_names=list(map(str, state_names)),
            angle_names=list(map(str, angle_names)),
            origin=origin or {"source": "python"},
            compression=choose_compression(compression, image_size),
            cameras=list(map(str, cameras)),
            action_names=list(map(str, action_names)),
            input_names={key: list(map(str, names)) for key, names in (input_names or {}).items()},
            rate_hz=None if rate_hz is None else float(rate_hz),
            logged_position=logged_position,
            wraps=list(wraps),
            crops=dict(crops or {}),
        )
        self._speeds = speeds
        with ExitStack() as stack:
            claim = claim_output(self.folder, DATASET, overwrite, lambda staged: resume and bool(self._same_in(staged)))
            self._output = stack.enter_context(claim)
            if not (self.work / METADATA).exists():
                self.metadata.save(self.work)
            elif resume:
                self.metadata = self._same_in(self.work)
                self._drop_uncounted_rows()
                self._state_speeds()
            else:
                raise HijpError(f"{self.folder} already holds a dataset. Pass resume=True or overwrite=True.")
            self._stack = stack.pop_all()
        self._committed_at = time.monotonic()
        self._torn = False

    @property
    def work(self) -> Path:
        """Where the files are until `close`: the folder itself, unless it holds a dataset that this one replaces."""
        return self._output.work

    def __len__(self) -> int:
        return self.metadata.episodes

    def add_episode(
        self,
        frames: Pictures | Iterator[Pictures],
        actions: np.ndarray,
        states: np.ndarray | None = None,
        *,
        positions: np.ndarray | None = None,
        inputs: Mapping[str, np.ndarray] | None = None,
        group: int | str | None = None,
        first_frame_step: int = 0,
        augmented: bool = False,
        label: str | None = None,
        intervention: np.ndarray | None = None,
    ) -> None:
        """Store one episode of T steps.

        Args:
            frames: uint8 RGB (F, H, W, 3), from `first_frame_step` to step T at the frame stride: T + 1 by default.
                Several cameras give {camera: frames}. An iterator may give batches, which are written as they come.
            actions: (T, A). `actions[t]` is taken at step t.
            states: (T + 1, S), for evaluation and probes. Training never learns from them.
            positions: (T + 1, A), the robot's own position in the units of absolute actions.
            inputs: The robot's other readings by name, each (T + 1, width), which the networks are given.
            group: Episodes with the same group share a split. By default each has its own.
            first_frame_step: The step that the first frame shows.
            augmented: Marks a noisy or moved copy, which gives no held-out problems.
            label: What the episode does, such as "open the drawer". A model keeps a goal for each label.
            intervention: (T,), for a policy's attempt: true where a person acted. Only those steps are imitated.
        """
        name = f"episode {len(self)}"
        columns = checked_numbers(self.metadata, actions, states, positions, inputs or {})
        if not len(self):
            self._state_speeds()
        actions, steps = columns["actions"], len(columns["actions"])
        check_range(f"The first frame's step in {name}", first_frame_step, 0, 2**31 - 1)
        expected = len(range(first_frame_step, steps + 1, self.metadata.frame_stride_steps))
        if isinstance(frames, Iterator):
            video: Iterable[np.ndarray] = checked_frames(self.metadata, frames, steps, expected)
        else:
            video = list(checked_frames(self.metadata, [frames], steps, expected))
        if not isinstance(group, int | np.integer):
            group = group_of(actions if group is None else group)
        elif not 0 <= group < 2**64:
            raise HijpError(f"The group of {name} is {group}. Pass a string, or an integer from 0 to 2**64 - 1.")
        row = np.array([(group, steps, first_frame_step, expected, augmented)], EPISODE_ROW)
        labels, actors = self.metadata.labels, checked_actors(intervention, steps, name)
        if label is not None:
            check_labels([label])
            if label not in labels:
                check_labels(labels := [*labels, str(label)])
        if labels:
            earlier = [] if self.metadata.labels else [NO_LABEL] * len(self)
            columns["labels"] = np.array([*earlier, NO_LABEL if label is None else labels.index(label)], "<i4")
        if self.metadata.has_interventions:
            columns["actors"] = actors
        elif intervention is not None:
            earlier_steps = read_index(self.work, self.metadata)["steps"].sum(dtype=np.int64)
            columns["actors"] = np.pad(actors, (earlier_steps, 0), constant_values=DEMONSTRATOR)
        self._append(chain(self._stored(video), columns.items(), [("episodes", row)]))
        grown = {"episodes": len(self) + 1, "labels": labels, "has_interventions": "actors" in columns}
        vars(self.metadata).update(grown, complete=False)  # In one step, which an interrupt cannot split.
        self._torn = False
        if time.monotonic() - self._committed_at > _COMMIT_SECONDS:
            self._commit()

    def note(self, text: str) -> None:
        """Record a remark on the data, which `inspect` shows."""
        if text not in self.metadata.notes:
            self.metadata.notes.append(text)

    def require_space(self, needed_bytes: int) -> None:
        """Refuse at once if the disk cannot take this much more."""
        free = shutil.disk_usage(self.folder).free
        if needed_bytes > free:
            raise HijpError(
                f"{self.folder} needs {needed_bytes / 1e9:,.1f} GB more, but its disk has {free / 1e9:,.1f} GB free. "
                "Free some space, or ask for fewer episodes or smaller frames."
            )

    def clear(self) -> None:
        """Forget the episodes written so far."""
        self.metadata.episodes, self.metadata.complete = 0, False
        self.metadata.notes, self.metadata.left_out = [], []
        self.metadata.labels, self.metadata.has_interventions = [], False
        self.metadata.save(self.work)
        self._drop_uncounted_rows()

    def close(self) -> None:
        """Mark the dataset finished and release the folder."""
        with self._stack:
            if not len(self):
                self._leave_unfinished()
                raise HijpError(f"No episode was written to {self.folder}. Add at least one.")
            self.metadata.complete = True
            self._commit()
            self._output.finish()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type | None, error: BaseException | None, traceback: TracebackType | None) -> None:
        if kind is None:
            self.close()
        else:
            with self._stack, suppress(HijpError, OSError):  # On a full disk, the last commit stands.
                self._leave_unfinished()

    def _state_speeds(self) -> None:
        """Record the caller's statement, as soon as the number of action dimensions is known."""
        if self._speeds is not None and (size := self.metadata.action_size):
            self.metadata.speeds = parse_speeds(self._speeds, self.metadata.action_names, size)

    def _leave_unfinished(self) -> None:
        """Keep the whole episodes for a resumption. With none, leave nothing in the way of a corrected command."""
        if len(self):
            self._commit()
        else:
            for name in DATASET.written(self.work):
                (self.work / name).unlink(missing_ok=True)

    def _same_in(self, folder: Path) -> Metadata:
        """The metadata in a folder, which must have this writer's settings."""
        stored = Metadata.load(folder)
        before, wanted = (
            {key: value for key, value in asdict(metadata).items() if key not in _LEARNT_FIELDS}
            for metadata in (stored, self.metadata)
        )
        require_same_settings(self.folder, json.loads(json.dumps(before)), wanted)
        return stored

    def _drop_uncounted_rows(self) -> None:
        index = Dataset(self.work, self.metadata).index
        layouts = array_layouts(self.work, self.metadata, index) | {"episodes": (EPISODE_ROW, index.shape)}
        for name, (dtype, shape) in layouts.items():
            path, size = array_path(self.work, name), int(np.prod(shape)) * dtype.itemsize
            if path.exists() and path.stat().st_size > size:
                os.truncate(path, size)
        self._torn = False

    def _stored(self, video: Iterable[np.ndarray]) -> Iterator[tuple[str, np.ndarray]]:
        """What to append to which array for these batches of frames."""
        path = array_path(self.work, "frames")
        for batch in video:
            if self.metadata.compression == "none":
                yield "frames", batch
            else:
                files, start = compress(batch, self.metadata.compression), path.stat().st_size if path.exists() else 0
                yield "frames", np.concatenate(files)
                yield "frame_ends", start + np.cumsum([len(file) for file in files], dtype="<i8")

    def stored_bytes(self, frames: np.ndarray) -> int:
        """The disk space that these frames, of the dataset's size, would take."""
        if self.metadata.compression == "none":
            return frames.nbytes
        return sum(len(file) + 8 for file in compress(frames, self.metadata.compression))

    def _append(self, arrays: Iterable[tuple[str, np.ndarray]]) -> None:
        if self._torn:
            self._drop_uncounted_rows()
        self._torn = True
        for name, array in arrays:
            if array.size:
                path = array_path(self.work, name)
                try:
                    with path.open("ab") as file:
                        file.write(np.ascontiguousarray(array).view(np.uint8).data)
                except OSError as error:
                    raise write_error(path, error) from error

    def _commit(self) -> None:
        if self._torn:
            self._drop_uncounted_rows()
        for name in ARRAYS:
            if (path := array_path(self.work, name)).exists():
                sync(path)
        self.metadata.save(self.work)
        self._committed_at = time.monotonic()
