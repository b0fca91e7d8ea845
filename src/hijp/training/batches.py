"""The batches that a stage asks for. They hold frames, latents and actions, and never a state."""

from collections.abc import Iterator

import numpy as np
import torch

from hijp.core.seeding import stream
from hijp.data.dataset import Dataset
from hijp.data.windows import WindowSampler
from hijp.methods.base import Method, Stage
from hijp.methods.batches import LatentPairs, Windows
from hijp.model.model import encode_frames
from hijp.nets.ranks import own_rows
from hijp.training.transfer import DeviceRows, prefetched, spare_bytes, to_device


def episodes_used(stage: Stage, dataset: Dataset) -> int:
    """How many of the dataset's first episodes a stage draws from. They include some to validate on."""
    if stage.cached_frames is None:
        return len(dataset)
    enough = int(np.searchsorted(dataset.frame_starts, stage.cached_frames))
    return min(len(dataset), max(enough, dataset.splits.train[0] + 1, dataset.splits.validation[0] + 1))


class Batches:
    """Draws a stage's batches: windows of frames, or pairs of the `cached` latents (F, D) if it has those."""

    def __init__(self, stage: Stage, method: Method, dataset: Dataset, cached: np.ndarray | None = None) -> None:
        self._stage, self._method, self._device, self._cached = stage, method, method.device, cached
        self._rows = DeviceRows(dataset.frames if cached is None else cached, self._device, spare_bytes(self._device))
        self.train, self.held_out = (
            WindowSampler(dataset, episodes[episodes < episodes_used(stage, dataset)], method.spec.actions)
            for episodes in (dataset.splits.train, dataset.splits.validation)
        )

    def for_steps(self, seed: int, numbers: range) -> Iterator[Windows | LatentPairs]:
        """The training batch of each of these steps."""

        def batch(number: int) -> Windows | LatentPairs:
            return self.draw(self.train, stream(seed, self._stage.name, "batch", number))

        return prefetched(batch, numbers) if self._rows.is_slow else map(batch, numbers)

    def draw(self, sampler: WindowSampler, rng: np.random.Generator) -> Windows | LatentPairs:
        return self._windows(sampler, rng) if self._cached is None else self._pairs(sampler, rng)

    def latents(self, rows: np.ndarray) -> np.ndarray:
        """The present encoder's latents (N, D) of these frames."""
        if self._cached is not None:
            return self._cached[rows]
        slices = (self.train.dataset.frames.take(each, 0) for each in np.array_split(rows, min(8, len(rows))))
        return torch.cat([encode_frames(self._method, frames) for frames in slices]).cpu().numpy()

    def _windows(self, sampler: WindowSampler, rng: np.random.Generator) -> Windows:
        rows = sampler.rows(rng, self._stage.batch_size, self._stage.window_frames)
        own = rows.frames[own_rows(len(rows.lengths))]
        if self._rows.is_slow:
            sampler.dataset.read_ahead(own)
        frames = self._rows.take(own)
        return Windows(frames, to_device(sampler.chunks(rows), self._device), to_device(rows.lengths, self._device))

    def _pairs(self, sampler: WindowSampler, rng: np.random.Generator) -> LatentPairs:
        """Each anchor has a random number of earlier frames, as many as the predictor's context allows."""
        count, window_frames, earlier = (
            self._stage.batch_size,
            self._stage.window_frames,
            self._method.context_frames - 1,
        )
        rows, pairs = sampler.rows(rng, count, window_frames + earlier, whole=False), np.arange(count)
        anchors = rng.integers(np.minimum(earlier + 1, rows.lengths - 1)) if earlier else np.zeros(count, int)
        offsets = rng.integers(1, np.minimum(rows.lengths - anchors, window_frames))
        chunks, past = sampler.chunks(rows, earlier + 1), None
        now, after, goal = (self._rows.take(rows.frames[pairs, anchors + ahead]) for ahead in (0, 1, offsets))
        if earlier:
            places = anchors[:, None] + np.arange(-earlier, 0)
            known, places = to_device(places >= 0, self._device)[..., None], (pairs[:, None], places.clip(0))
            parts = [self._rows.take(rows.frames[places]), to_device(chunks[places], self._device), known]
            past = torch.cat(parts, -1) * known
        chunk = to_device(chunks[pairs, anchors], self._device)
        return LatentPairs(now, chunk, after, goal, to_device(offsets, self._device), past)
