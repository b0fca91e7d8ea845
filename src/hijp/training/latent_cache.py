"""The frozen encoder's latents, in a file that an interrupted run carries on with."""

import os
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

from hijp.core.files import write_error
from hijp.core.progress import progress
from hijp.data.dataset import Dataset
from hijp.data.layout import map_array
from hijp.methods.base import Method
from hijp.model.engine import encode_frames
from hijp.nets.ranks import spread
from hijp.training.stopping import Stopped
from hijp.training.team import Team

LATENT_CACHES = "latents-*.bin"
_FRAMES_AT_ONCE = 1024


def cache_latents(
    method: Method, dataset: Dataset, frames: int, path: Path, team: Team, should_stop: Callable[[], bool]
) -> np.ndarray:
    """The latents (frames, D) of the dataset's first frames, memory-mapped from `path`."""
    width = method.encoder.latent_size
    row_bytes = 4 * width
    stored = path.stat().st_size // row_bytes if path.exists() else 0
    done = frames if stored == frames else stored - stored % _FRAMES_AT_ONCE
    team.wait()

    def encode(rows: torch.Tensor) -> torch.Tensor:
        return encode_frames(method, dataset.frames.take(rows.numpy(), 0))

    with progress("encoding", frames, done) as update:
        for start in range(done, frames, _FRAMES_AT_ONCE):
            if team.agree(should_stop())[0]:
                raise Stopped
            latents = spread(encode, torch.arange(start, min(start + _FRAMES_AT_ONCE, frames)))
            if team.writes:
                _write_at(path, start * row_bytes, latents.cpu().numpy())
            update(start + len(latents))
    team.wait()
    return map_array(path, np.dtype(np.float32), (frames, width))


def _write_at(path: Path, offset_bytes: int, latents: np.ndarray) -> None:
    try:
        with path.open("ab") as file:
            os.truncate(path, offset_bytes)
            file.write(latents.tobytes())
    except OSError as error:
        raise write_error(path, error) from error
