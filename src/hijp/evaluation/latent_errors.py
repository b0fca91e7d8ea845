"""How well a model's predictor follows recorded actions."""

from typing import Any

import numpy as np
import torch

from hijp.evaluation.measures import summarise_errors
from hijp.evaluation.recordings import Viewer, Windows
from hijp.planning.base import HORIZON_CHUNKS
from hijp.planning.context import empty_past
from hijp.planning.imagination import follow


@torch.inference_mode()
def latent_errors(viewer: Viewer, episodes: np.ndarray, count: int) -> list[dict[str, Any]]:
    """For each number of recorded chunks: the predictor's squared error, and that of assuming no change.

    Both are shares of the latents' variance.
    """
    method, space, k = viewer.model.method, viewer.model.spec.actions, viewer.chunk_steps
    table: list[dict[str, Any]] = []
    if (dynamics := method.dynamics) is None:
        return table
    for steps in range(k, k * HORIZON_CHUNKS + 1, k):
        if not (windows := Windows.spanning(viewer.dataset, episodes, steps, count, viewer.seed)):
            break
        start, end = _latents(viewer, windows, "observation"), _latents(viewer, windows.later(steps), "goal")
        chunks = [
            space.to_chunks(now.actions(0, k) - (now.readings["position"][:, None] if space.relative else 0))
            for now in map(windows.later, range(0, steps, k))
        ]
        state, past = _state(viewer, windows, start), empty_past(start, space.chunk_size, method.context_frames)
        imagined = follow(dynamics, state, past, torch.from_numpy(np.stack(chunks, 1)).to(start))[-1][:, : end.shape[1]]
        variance = torch.cat([start, end]).var(0).sum().clamp(min=1e-12)
        guesses = {"model": imagined, "no_change": start}
        errors = {name: ((guess - end).square().sum(1) / variance).cpu().numpy() for name, guess in guesses.items()}
        table.append({"steps": steps, **summarise_errors(windows, errors)})
    return table


def _state(viewer: Viewer, windows: Windows, latents: torch.Tensor) -> torch.Tensor:
    given, count = windows.readings, len(windows)
    readings = viewer.model.engine.streams.readings(given.get("position"), given.get("inputs"), count)[0]
    own = readings, windows.actions(-viewer.past_steps, 0), np.ones((count, 1))
    return viewer.model.method.state(latents, *(torch.from_numpy(each).to(latents) for each in own))


def _latents(viewer: Viewer, windows: Windows, role: str) -> torch.Tensor:
    parts = [viewer.model.encode(viewer.pictures(windows[rows], role)) for rows in windows.batches()]
    return torch.from_numpy(np.concatenate(parts)).to(viewer.model.method.device)
