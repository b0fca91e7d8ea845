"""The batches that a stage asks for. They hold frames, latents and actions, and never a state."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from hijp.core.files import write_error
from hijp.core.progress import progress
from hijp.data.dataset import Dataset, map_array
from hijp.data.windows import WindowSampler
from hijp.methods.base import LatentPairs, Method, Stage, Windows
from hijp.methods.model import encode_frames

LATENT_CACHE = "latents.bin"

Batches = Callable[[WindowSampler, np.random.Generator], Windows | LatentPairs]


def open_batches(stage: Stage, method: Method, dataset: Dataset, folder: Path) -> Batches:
    """A function that draws one batch of the stage's kind from a sampler's episodes."""

    def tensors(*arrays: np.ndarray) -> list[torch.Tensor]:
        return [torch.from_numpy(array).to(method.device) for array in arrays]

    def windows(sampler: WindowSampler, rng: np.random.Generator) -> Windows:
        rows = sampler.rows(rng, stage.batch_size, stage.window_frames)
        return Windows(*tensors(dataset.frames.take(rows.frames, 0), sampler.chunks(rows), rows.lengths))

    def pairs(sampler: WindowSampler, rng: np.random.Generator) -> LatentPairs:
        rows = sampler.rows(rng, stage.batch_size, stage.window_frames, whole=False)
        offsets = rng.integers(1, rows.lengths)
        goals = rows.frames[np.arange(len(offsets)), offsets]
        now, after, goal = (latents.take(each, 0) for each in (rows.frames[:, 0], rows.frames[:, 1], goals))
        return LatentPairs(*tensors(now, sampler.chunks(rows, 1)[:, 0], after, goal, offsets))

    if stage.batches is Windows:
        return windows
    latents = _cache_latents(method, dataset, folder / LATENT_CACHE)
    return pairs


def _cache_latents(method: Method, dataset: Dataset, path: Path) -> np.ndarray:
    """Encode every frame into a memory-mapped file (F, D)."""
    total, at_once = len(dataset.frames), 4096
    try:
        with path.open("wb") as file, progress("encoding", total) as update:
            for start in range(0, total, at_once):
                file.write(encode_frames(method, dataset.frames[start : start + at_once]).cpu().numpy().tobytes())
                update(min(start + at_once, total))
    except OSError as error:
        raise write_error(path, error) from error
    return map_array(path, np.dtype(np.float32), (total, method.config.latent_size))
