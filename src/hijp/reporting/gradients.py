"""Which networks each loss of each training stage updates, measured on a small batch from training's own sampler."""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from hijp.core.seeding import stream
from hijp.data.dataset import Dataset
from hijp.methods.base import Method, Stage
from hijp.methods.batches import Batch, Windows
from hijp.model.engine import encode_frames
from hijp.recipe.agent import Agent
from hijp.training.batches import Batches
from hijp.training.transitions import TransitionBatches, TransitionSource

_WINDOWS, _SAMPLES, _WINDOW_VALUES = 8, 16, 16 * 64 * 64 * 3


@dataclass(frozen=True)
class _Latents:
    """Stands for training's cache of latents, and encodes only the frames that are drawn."""

    method: Method
    dataset: Dataset

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.dataset.frames), self.method.encoder.latent_size

    def take(self, rows: np.ndarray, axis: int) -> np.ndarray:
        return encode_frames(self.method, self.dataset.frames.take(rows.ravel(), axis)).numpy().reshape(*rows.shape, -1)


def stage_gradients(method: Method, dataset: Dataset) -> list[dict[str, Any]]:
    """Empty for frames of another size than the model's, which the sampler does not resize."""
    if tuple(dataset.metadata.frame_shape) != method.spec.frame_shape:
        return []
    return [_gradients(method, stage, _small_batch(method, dataset, stage)) for stage in method.stages()]


def _small_batch(method: Method, dataset: Dataset, stage: Stage) -> Batch:
    if isinstance(method, Agent):
        source = TransitionSource(method, dataset, 0, most_episodes=_WINDOWS)
        return TransitionBatches(stage, source).draw(stream(0, "report"), size=_SAMPLES)
    stage = replace(stage, batch_size=_SAMPLES, goals=replace(stage.goals, noise=0.0))
    if stage.batches is Windows:
        frames = max(4, _WINDOW_VALUES // math.prod(method.spec.frame_shape))
        stage = replace(stage, batch_size=_WINDOWS, window_frames=min(stage.window_frames, frames))
    latents: Any = _Latents(method, dataset) if stage.is_on_latents else None
    return Batches(stage, method, dataset, latents).draw(stream(0, "report"))


def _gradients(method: Method, stage: Stage, batch: Batch) -> dict[str, Any]:
    """For each loss, the length of its gradient in each network that the stage trains."""
    losses = stage.losses(batch, torch.Generator().manual_seed(0))
    trained = {weight for weight in stage.trained.parameters() if weight.requires_grad}
    weights = {name: weight for name, weight in method.named_parameters() if weight in trained}
    found = []
    for name, loss in losses.items():
        squares = dict.fromkeys((each.partition(".")[0] for each in weights), 0.0)
        gradients = torch.autograd.grad(loss, list(weights.values()), retain_graph=True, allow_unused=True)
        for weight, gradient in zip(weights, gradients, strict=True):
            squares[weight.partition(".")[0]] += 0 if gradient is None else float(gradient.square().sum())
        norms = {network: square**0.5 for network, square in squares.items()}
        found.append({"name": name, "value": loss.item(), "weight": stage.weights[name], "norms": norms})
    return {"name": stage.name, "losses": found}
