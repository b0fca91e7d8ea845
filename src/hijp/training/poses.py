"""The stretches of a log in which only the robot moves. Each is a way between two poses, and so is its reverse."""

import numpy as np

from hijp.data.windows import WindowSampler
from hijp.methods.base import Stage
from hijp.methods.batches import Poses
from hijp.nets.things import apart
from hijp.training.moves import MoveTable
from hijp.training.transfer import DeviceRows, to_device

_CANDIDATES = 4
_REST_SHARE = 0.04


def draw_poses(
    stage: Stage, sampler: WindowSampler, rng: np.random.Generator, table: MoveTable, latents: DeviceRows, size: int
) -> Poses:
    """Ways between cached `latents` of this `size`, half of them retraced.

    A log shows how to come to the things from anywhere, but seldom how to leave them for anywhere.
    """
    count = stage.batch_size
    drawn = sampler.rows(rng, _CANDIDATES * count, stage.window_frames, whole=False)
    codes = table.codes[drawn.frames]
    is_free = (apart(codes[:, 1:], codes[:, :1]) < table.tolerance / 2).numpy()
    free_chunks = np.minimum(is_free.cumprod(1).sum(1), drawn.lengths - 1)
    weights = free_chunks + 1e-9
    kept = rng.choice(len(weights), count, p=weights / weights.sum())
    rows = drawn.only(kept)
    ends, first = 1 + (rng.random(count) * free_chunks[kept]).astype(int), np.zeros(count, int)

    is_retraced, rests = rng.random(count) < 0.5, rng.random(count) < _REST_SHARE
    is_retraced &= ~rests
    chunks = np.where(is_retraced[:, None], sampler.retraced(rows, ends), sampler.chunks(rows, 1)[:, 0])
    chunks = np.where(rests[:, None], sampler.resting(rows, first, first > 0), chunks)
    now, goal = (
        latents.take(rows.frames[np.arange(count), ends * at_end])[:, :size]
        for at_end in (is_retraced, ~is_retraced & ~rests)
    )
    return Poses(now, goal, to_device(chunks, now.device))
