"""Several datasets read as one, with their streams in one order."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from hijp.core.errors import HijpError, check_range
from hijp.core.labels import NO_LABEL
from hijp.core.recording import Wrap
from hijp.core.specs import DataSpec
from hijp.data.compression import LazyFrames
from hijp.data.dataset import Dataset, open_dataset
from hijp.data.layout import Metadata
from hijp.data.matching import Order, check_crops, completed_by, match
from hijp.data.splits import Splits
from hijp.data.units import check_units
from hijp.runtime.hijp_runtime import nearest_turn

MAX_DATASETS = 64


def open_datasets(paths: Sequence[str | Path]) -> Dataset:
    """One dataset as it is, or several as one, with the streams in the first one's order."""
    check_range("The number of datasets", len(paths), 1, MAX_DATASETS)
    parts, known = list(map(open_dataset, paths)), dict[str, Dataset]()
    for part in parts if len(parts) > 1 else ():
        if (twin := known.setdefault(part.fingerprint, part)) is not part:
            raise HijpError(f"{twin.folder} and {part.folder} hold the same episodes. Give only one of them.")
        check_crops(part, parts[0].metadata.crops, str(parts[0].folder))
    return arranged(parts, parts[0].metadata, str(parts[0].folder))


def arranged(parts: Sequence[Dataset], wanted: Metadata, whose: str, model: DataSpec | None = None) -> Dataset:
    """Datasets with the streams of `wanted`, in its order and on its turns. `whose` names it in messages.

    They are refused unless they have the same units as each other, and as the `model`.
    """
    orders, described = [], whose
    for part in parts:
        orders.append(match(part, wanted, described))
        if (completed := completed_by(wanted, part.metadata, orders[-1])) != wanted:
            wanted, described = completed, f"{described} and {part.folder}"
    first = parts[0].metadata
    if orders[0].changes_nothing:
        wanted = replace(wanted, logged_position=first.logged_position or wanted.logged_position)
    if len(parts) == 1 and orders[0].changes_nothing and first.wraps == wanted.wraps:
        dataset, sources = parts[0], np.zeros(len(parts[0]), int)
    else:
        dataset = mixture = Mixture(parts, orders, wanted)
        sources = mixture.sources
    if model or len(parts) > 1:
        check_units(dataset, sources, {whose: model} if model else {})
    return dataset


class Mixture(Dataset):
    """Frames stay in their files, and numbers are joined in memory.

    The parts' episodes are dealt out evenly, so that a stage that takes only the first ones draws on every part.
    `sources` gives the number of each episode's part.
    """

    def __init__(self, parts: Sequence[Dataset], orders: Sequence[Order], wanted: Metadata) -> None:
        self._parts, self.folder, self.metadata = tuple(parts), parts[0].folder, _joined(parts, wanted)
        dealt = np.argsort(np.concatenate([np.arange(len(part)) / len(part) for part in parts]), kind="stable")
        self._dealt, self.sources = dealt, np.repeat(np.arange(len(parts)), list(map(len, parts)))[dealt]
        numbers = self._by_episode([np.arange(len(part)) for part in parts])
        strides = np.array([part.metadata.frame_stride_steps for part in parts])
        skips = (self.metadata.frame_stride_steps // strides)[self.sources]
        self.index = self._by_episode([part.index for part in parts])
        self.index["frames"] = -(-self.index["frames"] // skips)
        self._count_rows()
        places = {label: number for number, label in enumerate(self.labels)}
        self.label_numbers = self._by_episode(  # NO_LABEL is -1, and so picks the last entry.
            [np.array([*map(places.get, part.labels), NO_LABEL], np.int32)[part.label_numbers] for part in parts]
        )

        def joined(name: str, starts: str, columns: Sequence[Any]) -> np.ndarray:
            return np.concatenate(
                [
                    getattr(parts[i], name)[slice(*getattr(parts[i], starts)[number : number + 2]), columns[i]]
                    for i, number in zip(self.sources, numbers, strict=True)
                ]
            )

        own, joints = self.metadata, [order.joints for order in orders]
        self.actions = joined("actions", "action_starts", joints)
        self.actors = joined("actors", "action_starts", [...] * len(parts))
        self.positions = joined("positions", "state_starts", joints) if own.position_size else None
        self.inputs = joined("inputs", "state_starts", [order.inputs for order in orders]) if own.inputs else None
        self.states = joined("states", "state_starts", [slice(None)] * len(parts)) if own.state_size else None
        for wrap in own.wraps:
            self._turn_to_centre(wrap)
        firsts = self._by_episode([part.frame_starts[:-1] for part in parts])
        self._frames = _JoinedFrames(self, [order.cameras for order in orders], self.sources, firsts, skips)
        self.frames = self._frames

    @property
    def parts(self) -> Sequence[Dataset]:
        return self._parts

    def read_ahead(self, rows: np.ndarray) -> None:
        for source, _, own_rows in self._frames.located(rows.ravel()):
            self.parts[source].read_ahead(own_rows)

    @cached_property
    def splits(self) -> Splits:
        """Each part's own."""

        def episodes(split: str) -> np.ndarray:
            is_in = [np.isin(np.arange(len(part)), getattr(part.splits, split)) for part in self.parts]
            return np.flatnonzero(self._by_episode(is_in))

        note = " ".join(f"{part.folder}: {part.splits.note}" for part in self.parts if part.splits.note)
        return Splits(episodes("train"), episodes("validation"), episodes("test"), note or None, episodes("new"))

    @cached_property
    def fingerprint(self) -> str:
        """A dataset keeps its own when it is only rearranged."""
        hashes = [part.fingerprint for part in self.parts]
        return hashes[0] if len(hashes) == 1 else hashlib.sha256("".join(hashes).encode()).hexdigest()[:16]

    def _turn_to_centre(self, wrap: Wrap) -> None:
        """Move each episode's angle by whole turns, so that the same pose has the same numbers in every part."""
        for episode in range(len(self)):
            columns = [self.actions[slice(*self.action_starts[episode : episode + 2])]]
            if self.positions is not None:
                columns.append(self.positions[slice(*self.state_starts[episode : episode + 2])])
            mean = columns[-1][:, wrap.dimensions].mean(0)
            shift = nearest_turn(mean, wrap.centre, wrap.turn) - mean
            for rows in columns if shift.any() else ():
                angles = rows[:, wrap.dimensions]
                rows[:, wrap.dimensions] = nearest_turn(angles, angles + shift, wrap.turn)

    def _by_episode(self, columns: Sequence[np.ndarray]) -> np.ndarray:
        return np.concatenate(columns)[self._dealt]


class _JoinedFrames(LazyFrames):
    """Frame i of episode e is the row `firsts[e] + i · skips[e]` of the part `sources[e]`."""

    def __init__(
        self, mixture: Mixture, cameras: list[list[int]], sources: np.ndarray, firsts: np.ndarray, skips: np.ndarray
    ) -> None:
        self._frames = [part.frames for part in mixture.parts]
        self._starts, self._cameras = mixture.frame_starts, cameras
        self._sources, self._firsts, self._skips = sources, firsts, skips
        self.shape = (int(self._starts[-1]), *mixture.metadata.frame_shape)

    def located(self, rows: np.ndarray) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """For each part that holds some of `rows` (N,): its number, which they are (N,), and their rows in it."""
        episodes = np.searchsorted(self._starts, rows, side="right") - 1
        sources = self._sources[episodes]
        own_rows = self._firsts[episodes] + (rows - self._starts[episodes]) * self._skips[episodes]
        return ((source, sources == source, own_rows[sources == source]) for source in np.unique(sources).tolist())

    def take(self, rows: np.ndarray, axis: int) -> np.ndarray:
        cameras = len(self._cameras[0])
        frames = np.empty((rows.size, cameras, math.prod(self.shape[1:]) // cameras), np.uint8)
        for source, places, own_rows in self.located(rows.ravel()):
            stored, order = self._frames[source].take(own_rows, 0).reshape(-1, *frames.shape[1:]), self._cameras[source]
            frames[places] = stored if order == sorted(order) else stored.take(order, 1)
        return frames.reshape(*rows.shape, *self.shape[1:])


def _joined(parts: Sequence[Dataset], wanted: Metadata) -> Metadata:
    """The streams of `wanted`, with what else the parts agree on."""
    simulated = [part for part in parts if part.metadata.task] or parts[:1]
    first, every = simulated[0].metadata, [part.metadata for part in parts]
    if other := next((part for part in simulated if part.metadata.task != first.task), None):
        raise HijpError(
            f"{other.folder} differs from {simulated[0].folder} in its task: {other.metadata.task} against "
            f"{first.task}. Train a model for each."
        )
    has_states = all((other.state_size, other.state_names) == (first.state_size, first.state_names) for other in every)
    return replace(
        wanted,
        task=first.task,
        render_quality=first.render_quality,
        frame_stride_steps=math.lcm(*(other.frame_stride_steps for other in every)),
        action_limit=first.action_limit if all(other.action_limit == first.action_limit for other in every) else None,
        state_size=first.state_size if has_states else 0,
        state_names=first.state_names if has_states else [],
        angle_names=first.angle_names if has_states else [],
        origin=first.origin if len(parts) == 1 else {"source": "several datasets"},
        episodes=sum(map(len, parts)),
        source_first_steps=first.source_first_steps if len(parts) == 1 else {},
        labels=list(dict.fromkeys(label for part in parts for label in part.labels)),
        has_interventions=any(part.metadata.has_interventions for part in parts),
    )
