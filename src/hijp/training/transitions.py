"""The recipe's batches. Whatever a frozen network would make of a picture is worked out once, and kept."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from hijp.core.progress import log, progress
from hijp.core.seeding import derive_seed, stream
from hijp.data.dataset import Dataset
from hijp.data.numbering import spread
from hijp.encoders.augmentation import augmented, camera_moves, miscoloured, spoilt
from hijp.encoders.keypoints import as_pixels
from hijp.encoders.teacher import Teacher
from hijp.methods.base import Stage
from hijp.methods.batches import Approach, Batch, Moves, SummarisedTransitions, Transitions
from hijp.nets.chance import Chance, Draw
from hijp.nets.ranks import made_in_turns, spread_rows
from hijp.recipe.agent import Agent
from hijp.recipe.endings import LATE_FRAMES, ends_like
from hijp.recipe.sampler import SETUPS, Sampler, Viewer
from hijp.recipe.stretches import Stretches
from hijp.recipe.timeline import Timeline
from hijp.training.stopping import Stopped
from hijp.training.transfer import DeviceRows, prefetched, spare_bytes, to_device

_USUAL_PIXELS = 96 * 96  # `cached_pictures` counts a larger picture as several of this size.
_LEAST_VIEWS, _MOST_VIEWS = 3, 16
_MOST_LOAD = 3  # With one view of each chunk, the cache may grow to this many times its size: 6 GB by default.
_SPOILT_SHARE, _ROWS_AT_ONCE = 0.08, 4096
_HELD_OUT_PICTURES, _CALIBRATION_BATCHES, _CALIBRATION_GOALS = 800, 32, 64
_SURVEYED_MOVES = 40_000
_CPU_PIXELS_AT_ONCE, _DEVICE_PIXELS_AT_ONCE = 16 * _USUAL_PIXELS, 512 * _USUAL_PIXELS


@dataclass(frozen=True)
class _Cache:
    """Tensors (views · F + S, V, ...): each frame's first view, then its second and so on, and S spoilt ones."""

    tensors: list[Tensor]
    frames: int
    views: int

    def __call__(self, frames: Tensor, setups: Tensor, chance: Chance) -> list[Tensor]:
        rows, usual = frames + self.frames * (setups % self.views), self.views * self.frames
        if spoilt_frames := len(self.tensors[0]) - usual:
            rows = torch.cat([rows, usual + chance.below(spoilt_frames, _spoilt_count(len(frames)))])
        return [tensor.index_select(0, rows) for tensor in self.tensors]


class _Split:
    """The frames of some episodes, as each stage sees them. Of several views of a frame, the first is clean."""

    def __init__(self, source: "TransitionSource", episodes: np.ndarray, every: int, views: int, name: str) -> None:
        self._source, self._encoder, self._views, self._name = source, source.agent.encoder, views, name
        agent = source.agent
        self.timeline = Timeline.of(source.dataset, episodes, every, agent.device)
        self.sampler = Sampler(self.timeline, source.actions, source.is_expert, agent.spec, agent.config)
        self._rows, self._cameras = to_device(self.timeline.frame_rows, agent.device), agent.spec.camera_count

    def viewer(self, stage: Stage) -> Viewer:
        if stage.batches is SummarisedTransitions:
            return self._summaries
        if stage.is_on_latents:
            return self._latents if self._encoder.projection else self._keypoints
        return partial(self._from_features, self._features) if self._encoder.trunk.is_frozen else self._fresh_pixels

    @cached_property
    @torch.no_grad()
    def _latents(self) -> _Cache:
        """A projection is the same for every view of a frame but for its errors, so the clean view is all it needs."""
        latents = torch.cat([self._encoder.latents(part) for part in self.clean_keypoints.split(_ROWS_AT_ONCE)])
        self.sampler.stretches = Stretches.of(self.timeline, latents[:, : self._source.agent.config.object_size])
        return _Cache([latents], len(latents), 1)

    @property
    def clean_keypoints(self) -> Tensor:
        return self._keypoints.tensors[0][: len(self._rows)]

    @cached_property
    def _summaries(self) -> _Cache:
        teacher = self._encoder.teacher
        assert teacher
        return self._cache(lambda pixels: [teacher.summaries(self._encoder.colour_maps(pixels))], [True], 0)

    @torch.no_grad()
    def taught(self, teacher: Teacher) -> Tensor:
        """The teacher's latent of every frame. The summaries have then served their purpose."""
        latents = torch.cat([teacher(part) for part in self._summaries.tensors[0].split(_ROWS_AT_ONCE)])
        del self._summaries
        return latents

    def _pixels(self, frames: Tensor) -> Tensor:
        return as_pixels(self._source.frames.at(self._rows[frames]), self._cameras)

    def _fresh_pixels(self, frames: Tensor, setups: Tensor, chance: Chance) -> list[Tensor]:
        """Augmented pixels, and then a few spoilt ones. Those that `spread` leaves to other ranks stay black."""
        moves, count = camera_moves(chance, SETUPS, self._cameras)[setups], len(frames)
        total = count + _spoilt_count(count)
        # The parts fit the processor's cache, and halving makes them end where the ranks' rows do.
        parts = 2 ** max(1, math.ceil(math.log2(total / self._source.frames_at_once)))
        edges, needed = sorted({count, *(total * part // parts for part in range(parts + 1))}), spread_rows(total)
        height, width, _ = self._source.agent.spec.frame_shape
        found = []
        for number, (start, stop) in enumerate(pairwise(edges)):
            if stop <= needed.start or start >= needed.stop:
                found.append(moves.new_zeros((stop - start) * self._cameras, 3, height // self._cameras, width))
            elif start < count:
                found.append(self._moved(frames[start:stop], moves[start:stop], chance.part(number)))
            else:
                found.append(self._spoilt(frames[start - count : stop - count], chance.part(number)))
        return [torch.cat(found).unflatten(0, (-1, self._cameras))]

    def _from_features(self, cache: _Cache, frames: Tensor, setups: Tensor, chance: Chance) -> list[Tensor]:
        features = cache(frames, setups, chance)
        count = len(features) // self._cameras
        features[count - 1 :: count] = [miscoloured(colours, chance) for colours in features[count - 1 :: count]]
        return features

    def _moved(self, frames: Tensor, moves: Tensor, chance: Chance) -> Tensor:
        """Augmented pixels. `moves` is (N, V, 4)."""
        return augmented(self._pixels(frames), moves.flatten(0, 1), chance)

    def _spoilt(self, frames: Tensor, chance: Chance) -> Tensor:
        pixels = spoilt(self._pixels(frames), self._cameras, chance)
        return augmented(pixels, camera_moves(chance, len(pixels)), chance)

    @cached_property
    def _features(self) -> _Cache:
        def features(pixels: Tensor) -> list[Tensor]:
            return [maps.bfloat16() for maps in self._encoder.features(pixels)]

        are_clean = [self._views > 1] + [False] * (self._views - 1)
        return self._cache(features, are_clean, _spoilt_count(self._views * len(self._rows)))

    @cached_property
    def _keypoints(self) -> _Cache:
        """The first view is clean, even where the features have room for only an augmented one."""
        encoder, count = self._encoder, len(self._rows)

        def encoded(*are_clean: bool) -> Tensor:
            return self._cache(lambda pixels: [encoder.read(encoder.features(pixels))[0]], are_clean, 0).tensors[0]

        if encoder.projection:
            keypoints = encoded(True)
        elif not encoder.trunk.is_frozen:
            keypoints = encoded(True, *[False] * max(1, self._views - 1))
        else:
            parts = (
                maps[: self._views * count].split(8 * self._source.frames_at_once) for maps in self._features.tensors
            )
            with torch.no_grad(), self._source.autocast:
                keypoints = torch.cat(
                    [self._source.agent.read(list(features))[0] for features in zip(*parts, strict=True)]
                )
            if self._views == 1:
                keypoints = torch.cat([encoded(True), keypoints])
        vars(self).pop("_features", None)
        self.sampler.keypoints = keypoints[:count].flatten(1)
        return _Cache([keypoints], count, len(keypoints) // count)

    @torch.no_grad()
    def _cache(self, encode: Callable[[Tensor], list[Tensor]], are_clean: Sequence[bool], spoilt_frames: int) -> _Cache:
        """A view of each frame for each entry of `are_clean`. The others are augmented."""
        source, count, device = self._source, len(self._rows), self._rows.device
        spoilt = Chance(derive_seed(source.seed, "spoilt", self._name), device).below(count, spoilt_frames)
        views = [torch.arange(count, device=device)] * len(are_clean) + [spoilt]
        parts = [(view, own) for view, frames in enumerate(views) for own in frames.split(source.frames_at_once)]
        sizes = [len(frames) for _, frames in parts if len(frames)]

        def make(number: int) -> list[Tensor]:
            (view, frames), chance = parts[number], Chance(derive_seed(source.seed, self._name, number), device)
            if view == len(views) - 1:
                pixels = self._spoilt(frames, chance)
            elif are_clean[view]:
                pixels = self._pixels(frames)
            else:
                pixels = self._moved(frames, camera_moves(chance, len(frames), self._cameras), chance)
            if source.should_stop():
                raise Stopped
            with source.autocast:
                return encode(pixels)

        with progress("encoding", sum(sizes)) as update:
            return _Cache(made_in_turns(make, sizes, update), count, len(views) - 1)


class TransitionSource:
    """What the two stages of a run share. Where the frames are too many to cache, it keeps one in every few."""

    def __init__(
        self,
        agent: Agent,
        dataset: Dataset,
        seed: int,
        bfloat16: bool = False,
        should_stop: Callable[[], bool] = bool,
    ) -> None:
        self.agent, self.dataset, self.seed, self.should_stop = agent, dataset, seed, should_stop
        self.autocast = torch.autocast(agent.device.type, torch.bfloat16) if bfloat16 else nullcontext()
        self.actions = to_device(np.array(dataset.actions), agent.device)
        self.is_expert = to_device(np.array(dataset.is_expert), agent.device)
        self.frames = DeviceRows(dataset.frames, agent.device, spare_bytes(agent.device))
        pixels = agent.spec.frame_shape[0] * agent.spec.frame_shape[1]
        pixels_at_once = _CPU_PIXELS_AT_ONCE if agent.device.type == "cpu" else _DEVICE_PIXELS_AT_ONCE
        self.frames_at_once = max(1, pixels_at_once // pixels)

        frames, metadata = dataset.index["frames"].astype(np.int64), dataset.metadata
        frames_a_chunk = metadata.chunk_steps // metadata.frame_stride_steps
        train, held_out = (
            split[frames[split] > frames_a_chunk] for split in (dataset.splits.train, dataset.splits.validation)
        )
        # Keypoints take little memory, so a trunk that trains has room for more views than a frozen one.
        room = max(
            1, agent.config.cached_pictures * _USUAL_PIXELS // max(pixels, _USUAL_PIXELS * agent.spec.camera_count)
        ) * (1 if agent.encoder.trunk.is_frozen else 2)
        load = max(frames[train].sum(), 1) / room
        divisors = [every for every in range(1, frames_a_chunk + 1) if frames_a_chunk % every == 0]
        every = next((every for every in divisors if _LEAST_VIEWS * load <= every), frames_a_chunk)
        if agent.encoder.trunk.is_frozen and load > _MOST_LOAD * every:
            kept = train[spread(len(train), max(1, int(len(train) * _MOST_LOAD * every / load)))]
            train = np.union1d(kept, train[dataset.has_corrections[train]])
            log.warning(f"Only {len(train):,} episodes' features fit. Raise cached_pictures to train on all.")
        pictures = max(frames[held_out].sum(), 1) * agent.spec.camera_count / every
        enough = max(len(dataset.labels), int(np.ceil(len(held_out) * _HELD_OUT_PICTURES / pictures)))
        self.train = _Split(self, train, every, int(np.clip(every / load, 1, _MOST_VIEWS)), "train")
        self.held_out = _Split(self, held_out[spread(len(held_out), enough)], every, 2, "validation")

    def approaches(self) -> Iterator[Approach]:
        """Each held-out episode that ends like some training episodes, if the log is one of demonstrations."""
        if not self.agent.config.end_share:
            return
        train, held_out = self.train, self.held_out
        ends, own_ends = train.timeline.demonstration_ends, held_out.timeline.demonstration_ends
        outlines = held_out.clean_keypoints[held_out.timeline.outline(own_ends)]
        for outline, label in zip(outlines, held_out.timeline.labels[own_ends], strict=True):
            goals = train.clean_keypoints[ends[train.timeline.labels[ends] == label]]
            if (is_alike := ends_like(outline.flatten(1), goals.flatten(1))).any():
                yield Approach(outline[-LATE_FRAMES:], goals[is_alike][:_CALIBRATION_GOALS])


class TransitionBatches:
    """One stage's batches, under the names of `training.batches.Batches`."""

    def __init__(self, stage: Stage, source: TransitionSource) -> None:
        self._stage, self._source, self.dataset = stage, source, source.dataset
        self._viewers = {split: split.viewer(stage) for split in (source.train, source.held_out)}
        teacher = None if stage.is_on_latents else source.agent.encoder.teacher
        self._targets = {split: split.taught(teacher) if teacher else None for split in self._viewers}

    def for_steps(self, seed: int, numbers: range) -> Iterator[Batch | Draw[Batch]]:
        """The step draws its own batch, unless the frames must come from the host, which then works a step ahead."""
        source, chance = self._source, Chance(0, self._source.agent.device)
        draw = Draw(partial(self._sample, source.train, self._stage.batch_size), chance)

        def seeded(number: int) -> Draw[Batch]:
            chance.restart(derive_seed(seed, self._stage.name, "batch", number))
            return draw

        if source.frames.is_slow and not (self._stage.is_on_latents or source.agent.encoder.trunk.is_frozen):
            return prefetched(lambda number: seeded(number)(), numbers)
        return map(seeded, numbers)

    def draw(self, rng: np.random.Generator, *, held_out: bool = False, size: int | None = None) -> Batch:
        split = self._source.held_out if held_out else self._source.train
        return self._sample(split, size or self._stage.batch_size, self._chance(rng))

    def _sample(self, split: _Split, count: int, chance: Chance) -> Batch:
        if not issubclass(self._stage.batches, Transitions):
            assert split.sampler.stretches
            return split.sampler.stretches.moves(split.sampler.draw_anchors(count, chance), chance)
        return split.sampler.draw(count, self._viewers[split], chance, self._stage.batches, self._targets[split])

    @torch.no_grad()
    def probed(self, rng: np.random.Generator, count: int, *, held_out: bool) -> tuple[np.ndarray, np.ndarray]:
        """The latents (N, D) of up to `count` frames, and their rows (N,) among the dataset's states."""
        agent, split = self._source.agent, self._source.held_out if held_out else self._source.train
        numbers = rng.permutation(len(split.timeline.state_rows))[:count]
        view, chance = self._viewers[split], self._chance(rng)
        parts = []
        for frames in to_device(numbers, agent.device).split(4 * self._source.frames_at_once):
            views = view(frames, chance.below(SETUPS, len(frames)), chance)
            if agent.encoder.teacher and self._stage.batches is SummarisedTransitions:
                parts.append(agent.encoder.teacher(views[0]))
            elif self._stage.is_on_latents:
                parts.append(agent.cached_latents(views[0]))
            else:
                parts.append(agent.encoder.latents(agent.read(views)[0][: len(frames)]))
        return torch.cat(parts).cpu().numpy(), split.timeline.state_rows[numbers]

    def for_calibration(self) -> Iterable[Batch] | Iterable[Approach]:
        """What the stage's `calibrate` takes."""
        if self._stage.batches is Moves:
            return [self.draw(stream(0, "calibration"), size=_SURVEYED_MOVES)]
        if not self._stage.is_on_latents:
            return (
                self.draw(stream(0, "calibration", number), held_out=True) for number in range(_CALIBRATION_BATCHES)
            )
        return self._source.approaches()

    def _chance(self, rng: np.random.Generator) -> Chance:
        return Chance(int(rng.integers(2**63)), self._source.agent.device)


def _spoilt_count(frames: int) -> int:
    return max(1, round(_SPOILT_SHARE * frames))
