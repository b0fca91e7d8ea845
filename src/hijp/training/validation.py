"""Held-out checks of a model in training: its losses, its latents' rank, and what can be read from them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch

from hijp.core.seeding import derive_seed, stream
from hijp.methods.base import Stage
from hijp.methods.batches import Batch
from hijp.training.batches import Batches
from hijp.training.transitions import TransitionBatches

StageBatches = Batches | TransitionBatches
_PAIR_BATCHES, _LOSS_FRAMES = 8, 2048
_MAX_DIMENSIONS = 512
_FIT_FRAMES, _CHECK_FRAMES = 3000, 1000
_PROBE_FEATURES = 384
_COLLAPSED_SPREAD, _COLLAPSED_RANK = 0.02, 1.2


def held_out_batches(stage: Stage, batches: StageBatches) -> Iterator[Batch]:
    """The same ones each time."""
    rng = stream(0, "validation")
    count = _PAIR_BATCHES if stage.is_on_latents else -(-_LOSS_FRAMES // stage.frames_a_step)
    return (batches.draw(rng, held_out=True) for _ in range(min(count, max(_PAIR_BATCHES, stage.steps // 50))))


@contextmanager
def judging(stage: Stage) -> Iterator[None]:
    """Evaluation mode, with no gradients. Blocks may nest."""
    was_training = stage.trained.training
    stage.trained.eval()
    with torch.no_grad():
        yield
    stage.trained.train(was_training)


def held_out_losses(stage: Stage, batches: StageBatches) -> dict[str, float]:
    generator = torch.Generator().manual_seed(derive_seed(0, "validation"))
    with judging(stage):
        losses = [stage.losses(batch, generator) for batch in held_out_batches(stage, batches)]
    return {name: float(np.mean([float(each[name]) for each in losses])) for name in losses[0]}


def validate(stage: Stage, batches: StageBatches) -> dict[str, Any]:
    """Measure the model on the same validation frames each time. Nothing here changes its weights."""
    with judging(stage):
        return _report(stage, batches)


def _report(stage: Stage, batches: StageBatches) -> dict[str, Any]:
    latents, states = _sample(batches, _CHECK_FRAMES, held_out=True)
    report: dict[str, Any] = {
        "losses": held_out_losses(stage, batches),
        "latent_spread": float(latents.std(0).mean()),
        "latent_rank": effective_rank(latents),
    }
    report["collapsed"] = report["latent_spread"] < _COLLAPSED_SPREAD or report["latent_rank"] < _COLLAPSED_RANK
    if states is not None:
        metadata = batches.dataset.metadata
        names = metadata.state_names or [f"state_{i}" for i in range(metadata.state_size)]
        fit_latents, fit_states = _sample(batches, _FIT_FRAMES, held_out=False)
        assert fit_states is not None
        scores = probe(fit_latents, fit_states, latents, states, np.isin(names, metadata.angle_names))
        report["state_r2"] = dict(zip(names, scores, strict=True))
    return report


def effective_rank(latents: np.ndarray) -> float:
    """The exponential of the entropy of the variance's shares along the principal axes: 1 to D, or 0 for none."""
    variances = np.linalg.svd(latents - latents.mean(0), compute_uv=False) ** 2
    shares = variances[variances > 1e-12 * variances.sum()] / variances.sum()
    return float(np.exp(-(shares * np.log(shares)).sum())) if len(shares) else 0.0


def probe(
    fit_latents: np.ndarray, fit_states: np.ndarray, latents: np.ndarray, states: np.ndarray, is_angle: np.ndarray
) -> list[float | None]:
    """R² of each state dimension under ridge regression on random ReLU features, or None where it is constant.

    An angle is read as its sine and cosine.
    """
    rng = stream(0, "probe")
    centre, scale = fit_latents.mean(0), fit_latents.std(0) + 1e-8
    weights = rng.normal(size=(len(centre), _PROBE_FEATURES)) / np.sqrt(len(centre))
    biases = rng.normal(size=_PROBE_FEATURES)

    def features(rows: np.ndarray) -> np.ndarray:
        rows = (rows - centre) / scale
        return np.hstack([np.ones((len(rows), 1)), rows, np.maximum(rows @ weights + biases, 0)])

    def targets(rows: np.ndarray) -> np.ndarray:
        return np.where(is_angle, np.exp(1j * rows), rows)

    inputs = features(fit_latents)
    solution = np.linalg.solve(inputs.T @ inputs + 0.1 * np.eye(inputs.shape[1]), inputs.T @ targets(fit_states))
    errors = np.mean(np.abs(features(latents) @ solution - targets(states)) ** 2, 0)
    variances = targets(states).var(0)
    return [
        float(1 - error / variance) if variance > 1e-12 else None
        for error, variance in zip(errors, variances, strict=True)
    ]


def _sample(batches: StageBatches, count: int, held_out: bool) -> tuple[np.ndarray, np.ndarray | None]:
    """Latents with their states. Very wide latents are projected at random to fewer dimensions."""
    latents, rows = batches.probed(stream(0, "validation frames"), count, held_out=held_out)
    if (size := latents.shape[1]) > _MAX_DIMENSIONS:
        latents = latents @ stream(0, "projection").standard_normal((size, _MAX_DIMENSIONS), np.float32) / size**0.5
    return latents.astype(np.float64), None if (states := batches.dataset.states) is None else states[rows]
