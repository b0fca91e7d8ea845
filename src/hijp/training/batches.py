"""The batches of the paper's method, the baselines and hijp-plus. None holds a simulator's state."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from hijp.core.seeding import stream
from hijp.data.dataset import Dataset
from hijp.data.windows import WindowRows, WindowSampler
from hijp.methods.base import Method, Stage
from hijp.methods.batches import Batch, LatentPairs, LatentWindows, Moves, Poses, Views, Windows
from hijp.model.engine import encode_frames
from hijp.nets.ranks import own_rows
from hijp.training.augmentation import Augmenter
from hijp.training.moves import MoveSampler
from hijp.training.poses import draw_poses
from hijp.training.transfer import DeviceRows, prefetched, spare_bytes, to_device

_BACKGROUND_FRAMES = 128
_STRANGE_SHARE, _ONE_CAMERA_SHARE, _NO_PAST_SHARE, _SHORT_PAST_SHARE = 0.08, 0.2, 0.5, 0.1
_NOISE_WINDOWS, _NOISE_OFFSETS = 1024, np.array([0, 0, 1, 2, 4, 8, 16])


def episodes_used(stage: Stage, dataset: Dataset) -> int:
    """How many of the dataset's first episodes a stage draws from. They include some to validate on."""
    if stage.cached_frames is None:
        return len(dataset)
    enough = int(np.searchsorted(dataset.frame_starts, stage.cached_frames))
    is_long = dataset.index["steps"] >= dataset.metadata.chunk_steps
    firsts = (split[is_long[split].argmax()] for split in (dataset.splits.train, dataset.splits.validation))
    return min(len(dataset), max(enough, *(first + 1 for first in firsts)))


class Batches:
    """Draws a stage's batches: from frames, or from the `cached` latents (F, views · D) if it has those."""

    def __init__(self, stage: Stage, method: Method, dataset: Dataset, cached: np.ndarray | None = None) -> None:
        self._stage, self._method, self._device, self._cached = stage, method, method.device, cached
        self.dataset = dataset
        room_bytes = 0 if stage.batches is Views else spare_bytes(self._device)
        self._rows = DeviceRows(dataset.frames if cached is None else cached, self._device, room_bytes)
        self.train, self.held_out = (
            WindowSampler(dataset, episodes[episodes < episodes_used(stage, dataset)], method.spec.actions)
            for episodes in (dataset.splits.train, dataset.splits.validation)
        )

    def for_steps(self, seed: int, numbers: range) -> Iterator[Batch]:
        """The training batch of each of these steps."""

        def batch(number: int) -> Batch:
            return self.draw(stream(seed, self._stage.name, "batch", number))

        return prefetched(batch, numbers) if self._rows.is_slow else map(batch, numbers)

    def draw(self, rng: np.random.Generator, *, held_out: bool = False, size: int | None = None) -> Batch:
        """A batch of the stage's size, or for `Moves` of the size given."""
        sampler = self.held_out if held_out else self.train
        if self._stage.batches is Moves:
            return self._moves.draw(sampler, rng, size or self._stage.batch_size)
        if self._stage.batches is Poses:
            latent_size = self._method.encoder.latent_size
            return draw_poses(self._stage, sampler, rng, self._moves.table, self._rows, latent_size)
        if self._stage.batches is LatentWindows:
            rows = sampler.rows(rng, self._stage.batch_size, self._stage.window_frames)
            latents = self._rows.take(rows.frames)[..., : self._method.encoder.latent_size]
            return LatentWindows(latents, self._send(sampler.chunks(rows)))
        if self._stage.batches is LatentPairs:
            return self._pairs(sampler, rng)
        return self._views(sampler, rng) if self._stage.batches is Views else self._windows(sampler, rng)

    def probed(self, rng: np.random.Generator, count: int, *, held_out: bool) -> tuple[np.ndarray, np.ndarray]:
        """The latents (N, D) of `count` frames, and their rows (N,) among the dataset's states."""
        rows = (self.held_out if held_out else self.train).rows(rng, count, 2)
        distinct, places = np.unique(rows.frames[:, 0], return_inverse=True)
        return self.latents(distinct)[places], rows.states[:, 0]

    def latents(self, rows: np.ndarray) -> np.ndarray:
        """The latents (N, D) of these frames, from the encoder that the stage uses."""
        if self._cached is not None:
            return self._cached[rows, : self._method.encoder.latent_size]
        encoder = self._method.joint_encoder if self._stage.batches is Windows else self._method.encoder
        slices = (self.dataset.frames.take(each, 0) for each in np.array_split(rows, min(8, len(rows))))
        return torch.cat([encode_frames(self._method, frames, encoder) for frames in slices]).cpu().numpy()

    def _send(self, array: np.ndarray) -> Tensor:
        return to_device(array, self._device)

    def _windows(self, sampler: WindowSampler, rng: np.random.Generator) -> Windows:
        rows = sampler.rows(rng, self._stage.batch_size, self._stage.window_frames)
        own = rows.frames[own_rows(len(rows.lengths))]
        if self._rows.is_slow:
            sampler.dataset.read_ahead(own)
        return Windows(self._rows.take(own), self._send(sampler.chunks(rows)), self._send(rows.lengths))

    def _views(self, sampler: WindowSampler, rng: np.random.Generator) -> Views:
        count, cameras = self._stage.batch_size, len(self._augmenters)
        rows, ends = sampler.rows(rng, count, 2), (np.arange(count), rng.integers(2, size=count))
        logged = self.dataset.frames.take(rows.frames[ends], 0)
        sources = np.split(logged[: max(1, round(_STRANGE_SHARE * count))], cameras, 1)
        strange = np.concatenate(
            [each.strange(own, rng) for each, own in zip(self._augmenters, sources, strict=True)], 1
        )
        frames, poses = self._disturbed(np.concatenate([logged, strange]), rng)
        shown = np.ones((count, cameras), bool)
        if cameras > 1:
            shown = rng.random(shown.shape) > _ONE_CAMERA_SHARE
            shown[~shown.any(1)] = True
            frames[:count].reshape(count, cameras, -1)[~shown] = 0
        return Views(*map(self._send, (logged, frames, poses[:count], shown, sampler.readings(rows.states[ends]))))

    @cached_property
    def _augmenters(self) -> list[Augmenter]:
        rows = self.train.rows(stream(0, "background"), _BACKGROUND_FRAMES, 2).frames[:, 0]
        background = np.median(self.dataset.frames.take(rows, 0), 0).astype(np.uint8)
        return [Augmenter(each) for each in np.split(background, self._method.spec.camera_count)]

    def _disturbed(self, frames: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Frames with each camera disturbed apart, and the cameras' poses (N, V, 4)."""
        cameras = zip(self._augmenters, np.split(frames, len(self._augmenters), 1), strict=True)
        pictures, poses = zip(*(augment(own, rng) for augment, own in cameras), strict=True)
        return np.concatenate(pictures, 1), np.stack(poses, 1)

    def _pairs(self, sampler: WindowSampler, rng: np.random.Generator) -> LatentPairs:
        """Each anchor has a random number of earlier frames, as many as the predictor's context allows."""
        stage, method, wanted = self._stage, self._method, self._stage.goals
        count, earlier, size = stage.batch_size, method.context_frames - 1, method.encoder.latent_size
        rows, pairs = sampler.rows(rng, count, stage.window_frames + earlier, whole=False), np.arange(count)
        anchors = rng.integers(np.minimum(earlier + 1, rows.lengths - 1)) if earlier else np.zeros(count, int)
        ends = np.minimum(rows.lengths - anchors, stage.window_frames)
        offsets = rng.integers(1, ends)
        if wanted.nearness:
            offsets = 1 + (rng.random(count) ** (1 + wanted.nearness) * (ends - 1)).astype(int)
        if wanted.rest_share:
            offsets *= rng.random(count) >= wanted.rest_share
        partial = slice(count - int(wanted.partial_share * count), count)
        offsets[partial] = 1
        goal_rows = rows.frames[pairs, anchors + offsets]
        if ended := int(wanted.end_share * count):
            goal_rows[:ended] = self.dataset.frame_starts[rows.episodes[-ended:][::-1] + 1] - 1
            offsets[:ended] = ends[:ended] - 1
        if far := int(wanted.far_share * count):
            goal_rows[:far], offsets[:far] = goal_rows[-far:], stage.window_frames
        now, after = (self._rows.take(rows.frames[pairs, anchors + ahead])[:, :size] for ahead in (0, 1))
        goal = self._of_some_cameras(self._rows.take(goal_rows), rng)
        parts = (offsets[:, None] > 0).astype(np.float32)  # Of the logged chunk's motion.
        if wanted.partial_share:
            parts[partial] = rng.random(parts[partial].shape)
            goal[partial] = now[partial].lerp(goal[partial], self._send(parts[partial]))
            offsets[partial] = parts[partial, 0].round()
        if wanted.noise and sampler is self.train:
            noise_now, noise_goal = self._noise(offsets, rng)
            now, goal = now + noise_now, goal + noise_goal

        past_actions, known = self._past_actions(sampler, rows, anchors, rng)
        past = self._send(past_actions), self._send(known)
        now, after = (
            method.state(latent, self._send(sampler.readings(rows.states[pairs, anchors + ahead])), *past)
            for ahead, latent in enumerate((now, after))
        )
        if wanted.shift and method.spec.actions.relative and sampler is self.train:
            self._shift_positions((now, after, goal), rng)
        if wanted.latent_shift and sampler is self.train:
            shift = wanted.latent_shift * self._shifts(count, size - method.pictured_readings, rng)
            now, after, goal = (each + F.pad(shift, (0, each.shape[1] - shift.shape[1])) for each in (now, after, goal))
        chunks = sampler.chunks(rows, earlier + 1)
        chunk, resting = chunks[pairs, anchors], sampler.resting(rows, anchors, known[:, 0] > 0)
        return LatentPairs(
            latent=now,
            chunk=self._send(chunk),
            next_latent=after,
            goal=goal,
            goal_offset_chunks=self._send(offsets),
            past=self._earlier_frames(rows, anchors, chunks) if earlier else None,
            target=self._send(parts * chunk + (1 - parts) * resting),
        )

    @cached_property
    def _moves(self) -> MoveSampler:
        starts = self.dataset.frame_starts[: episodes_used(self._stage, self.dataset) + 1]
        return MoveSampler(self._stage, self._method, self._rows, starts, self.train.frames_per_chunk)

    def _shift_positions(self, states: tuple[Tensor, ...], rng: np.random.Generator) -> None:
        """Move each position, read or pictured. The same offsets lead between the moved ones, and a head that cannot
        recognise a training episode by its joints has to look at the goal."""
        method, count = self._method, len(states[0])
        size, joints = method.encoder.latent_size, method.spec.actions.size
        shift = self._shifts(count, joints, rng)
        for state in states:
            for start in {size - method.pictured_readings, size} - {state.shape[1]}:
                state[:, start : start + joints] += self._stage.goals.shift * shift

    def _shifts(self, count: int, size: int, rng: np.random.Generator) -> Tensor:
        return self._send(rng.standard_normal((count, size), np.float32) * rng.random((count, 1), np.float32))

    def _of_some_cameras(self, latents: Tensor, rng: np.random.Generator) -> Tensor:
        """From cached rows (N, views · D), mostly the view with every camera, and else one with a single camera."""
        if latents.shape[1] <= (size := self._method.encoder.latent_size):
            return latents
        views = latents.unflatten(1, (-1, size))
        chosen = rng.integers(1, views.shape[1], len(views)) * (rng.random(len(views)) < _ONE_CAMERA_SHARE)
        return views[self._send(np.arange(len(views))), self._send(chosen)]

    def _past_actions(
        self, sampler: WindowSampler, rows: WindowRows, anchors: np.ndarray, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """(N, past steps, A) and the share known (N, 1). Many anchors get none, so that no head only copies them."""
        most, count = self._method.spec.past_steps, len(anchors)
        wanted = np.zeros(count, int)
        if most:
            kind = rng.random(count)
            wanted = np.where(kind > 1 - _SHORT_PAST_SHARE, rng.integers(1, most + 1, count), most) * (
                kind >= _NO_PAST_SHARE
            )
        actions, known = sampler.past_actions(rows, anchors, wanted, most)
        return actions, (known[:, None] / max(most, 1)).astype(np.float32)

    def _earlier_frames(self, rows: WindowRows, anchors: np.ndarray, chunks: np.ndarray) -> Tensor:
        places = anchors[:, None] + np.arange(1 - self._method.context_frames, 0)
        known, where = self._send(places >= 0)[..., None], (np.arange(len(anchors))[:, None], places.clip(0))
        latents = self._rows.take(rows.frames[where])[..., : self._method.encoder.latent_size]
        return torch.cat([latents, self._send(chunks[where]), known], -1) * known

    def _noise(self, offsets: np.ndarray, rng: np.random.Generator) -> tuple[Tensor, Tensor]:
        """For anchors and their goals: the encoder's errors on two held-out frames that are about as far apart."""
        errors, count = self._encoder_errors, len(offsets)
        windows, later = (
            self._send(rng.integers(len(errors), size=count)),
            1 + _NOISE_OFFSETS[1:-1].searchsorted(offsets),
        )
        gains = self._send(self._stage.goals.noise * rng.random((count, 1), np.float32))
        return gains * errors[windows, 0], gains * errors[windows, self._send(later)]

    @cached_property
    def _encoder_errors(self) -> Tensor:
        """(windows, offsets, D): disturbed frames' latents, less those of the logged frames and their readings."""
        method, rng = self._method, stream(0, "encoder errors")
        rows = self.held_out.rows(rng, min(_NOISE_WINDOWS, self._stage.steps), _NOISE_OFFSETS[-1] + 1, whole=False)
        frames, states = rows.frames[:, _NOISE_OFFSETS].ravel(), rows.states[:, _NOISE_OFFSETS].ravel()
        parts = (self._disturbed(self.dataset.frames.take(each, 0), rng)[0] for each in np.array_split(frames, 7))
        seen, truth = torch.cat([encode_frames(method, each) for each in parts]), self._send(self.latents(frames))
        if pictured := method.pictured_readings:
            truth[:, -pictured:] = method.body.standardised(self._send(self.held_out.readings(states)))
        return (seen - truth).unflatten(0, (-1, len(_NOISE_OFFSETS)))
