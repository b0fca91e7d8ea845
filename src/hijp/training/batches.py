"""The batches of the paper's method and the baselines. None holds a simulator's state."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from hijp.core.seeding import stream
from hijp.data.dataset import Dataset
from hijp.data.windows import WindowSampler
from hijp.methods.base import Method, Stage
from hijp.methods.batches import Batch, LatentPairs, Windows
from hijp.model.engine import encode_frames
from hijp.nets.ranks import own_rows
from hijp.training.transfer import DeviceRows, prefetched, spare_bytes, to_device

_CALIBRATION_BATCHES = 8


def episodes_used(stage: Stage, dataset: Dataset) -> int:
    """How many of the dataset's first episodes a stage draws from. They include some to validate on."""
    if stage.cached_frames is None:
        return len(dataset)
    enough = int(np.searchsorted(dataset.frame_starts, stage.cached_frames))
    is_long = dataset.index["steps"] >= dataset.metadata.chunk_steps
    firsts = (split[is_long[split].argmax()] for split in (dataset.splits.train, dataset.splits.validation))
    return min(len(dataset), max(enough, *(first + 1 for first in firsts)))


class Batches:
    """Draws a stage's batches: from frames, or from the `cached` latents (F, D) if it has those."""

    def __init__(self, stage: Stage, method: Method, dataset: Dataset, cached: np.ndarray | None = None) -> None:
        self._stage, self._method, self._device, self._cached = stage, method, method.device, cached
        self.dataset = dataset
        self._rows = DeviceRows(dataset.frames if cached is None else cached, self._device, spare_bytes(self._device))
        self.train, self.held_out = (
            WindowSampler(dataset, episodes[episodes < episodes_used(stage, dataset)], method.spec.actions)
            for episodes in (dataset.splits.train, dataset.splits.validation)
        )

    def for_steps(self, seed: int, numbers: range) -> Iterator[Batch]:
        """The training batch of each of these steps."""

        def batch(number: int) -> Batch:
            return self.draw(stream(seed, self._stage.name, "batch", number))

        return prefetched(batch, numbers) if self._rows.is_slow else map(batch, numbers)

    def draw(self, rng: np.random.Generator, *, held_out: bool = False) -> Batch:
        sampler = self.held_out if held_out else self.train
        return self._pairs(sampler, rng) if self._stage.is_on_latents else self._windows(sampler, rng)

    def for_calibration(self) -> Iterator[Batch]:
        return (self.draw(stream(0, "calibration", number), held_out=True) for number in range(_CALIBRATION_BATCHES))

    def probed(self, rng: np.random.Generator, count: int, *, held_out: bool) -> tuple[np.ndarray, np.ndarray]:
        """The latents (N, D) of `count` frames, and their rows (N,) among the dataset's states."""
        rows = (self.held_out if held_out else self.train).rows(rng, count, 2)
        distinct, places = np.unique(rows.frames[:, 0], return_inverse=True)
        return self._latents(distinct)[places], rows.states[:, 0]

    def _latents(self, rows: np.ndarray) -> np.ndarray:
        if self._cached is not None:
            return self._cached[rows]
        slices = (self.dataset.frames.take(some, 0) for some in np.array_split(rows, min(8, len(rows))))
        return torch.cat([encode_frames(self._method, frames) for frames in slices]).cpu().numpy()

    def _send(self, array: np.ndarray) -> Tensor:
        return to_device(array, self._device)

    def _windows(self, sampler: WindowSampler, rng: np.random.Generator) -> Windows:
        rows = sampler.rows(rng, self._stage.batch_size, self._stage.window_frames)
        own = rows.frames[own_rows(len(rows.lengths))]
        if self._rows.is_slow:
            sampler.dataset.read_ahead(own)
        return Windows(self._rows.take(own), self._send(sampler.chunks(rows)), self._send(rows.lengths))

    def _pairs(self, sampler: WindowSampler, rng: np.random.Generator) -> LatentPairs:
        rows = sampler.rows(rng, self._stage.batch_size, self._stage.window_frames, whole=False)
        offsets = rng.integers(1, rows.lengths)
        return LatentPairs(
            latent=self._rows.take(rows.frames[:, 0]),
            chunk=self._send(sampler.chunks(rows, 1)[:, 0]),
            next_latent=self._rows.take(rows.frames[:, 1]),
            goal=self._rows.take(rows.frames[np.arange(len(offsets)), offsets]),
            goal_offset_chunks=self._send(offsets),
        )
