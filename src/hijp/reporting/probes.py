"""What the page shows of a model at work on recorded windows: its gradients, its targets and one plan."""

from typing import Any

import numpy as np
import torch

from hijp.core.images import resize
from hijp.core.seeding import stream
from hijp.data.dataset import Dataset
from hijp.data.windows import WindowRows, WindowSampler
from hijp.methods.batches import Windows
from hijp.model.model import Model
from hijp.reporting.media import picture

_WINDOWS, _WINDOW_FRAMES, _LIBRARY_FRAMES, _SIDE_PX = 8, 16, 10_000, 128
_PROBE_PIXELS = 8 * 16 * 64 * 64


class Probes:
    def __init__(self, model: Model, dataset: Dataset) -> None:
        self._model, self._dataset = model, dataset
        self._sampler = WindowSampler(dataset, dataset.splits.train, model.spec.actions)
        rows = self._sampler.rows(stream(0, "report"), 4 * _WINDOWS, _WINDOW_FRAMES)
        longest = np.argsort(-rows.lengths, kind="stable")[:_WINDOWS]
        self._rows = WindowRows(*(each[longest] for each in vars(rows).values()))
        self._frames = self._take(self._rows.frames)
        self._chunks = self._sampler.chunks(self._rows)

    def gradients(self) -> dict[str, Any] | None:
        """For each loss on frames, the length of its gradient in each network that its stage trains."""
        method, frames = self._model.method, max(4, _PROBE_PIXELS // self._frames[:, 0, ..., 0].size)
        stage = method.stages()[0]
        if stage.batches is not Windows:
            return None
        arrays = self._frames[:, :frames], self._chunks[:, : frames - 1], self._rows.lengths.clip(max=frames)
        losses = stage.losses(Windows(*map(torch.from_numpy, arrays)), torch.Generator().manual_seed(0))
        trained = {weight for weight in stage.trained.parameters() if weight.requires_grad}
        weights = {name: weight for name, weight in method.named_parameters() if weight in trained}
        networks = list(dict.fromkeys(name.partition(".")[0] for name in weights))
        found = []
        for name, loss in losses.items():
            squares = dict.fromkeys(networks, 0.0)
            gradients = torch.autograd.grad(loss, list(weights.values()), retain_graph=True, allow_unused=True)
            for weight, gradient in zip(weights, gradients, strict=True):
                squares[weight.partition(".")[0]] += 0 if gradient is None else float(gradient.square().sum())
            norms = {network: square**0.5 for network, square in squares.items()}
            found.append({"name": name, "value": loss.item(), "weight": stage.weights[name], "norms": norms})
        return {"networks": networks, "losses": found, "windows": _WINDOWS}

    def window(self) -> dict[str, Any]:
        """One recorded window, with the actions between its frames as they were logged."""
        length, chunk_steps = int(self._rows.lengths[0]), self._model.spec.actions.chunk_steps
        actions = self._dataset.actions[self._rows.actions[0, : length - 1, None] + np.arange(chunk_steps)]
        frames = [_small(frame) for frame in self._frames[0, :length]]
        return {"frames": frames, "chunks": _rounded(actions), "chunk_steps": chunk_steps}

    def plan(self) -> dict[str, Any] | None:
        """The inverse planner's alternations between two frames of that window."""
        model, space = self._model, self._model.spec.actions
        if "inverse" not in model.planners:
            return None
        start, goal = self._frames[0, 0], self._frames[0, min(5, self._rows.lengths[0] - 1)]
        positions = self._dataset.positions
        position = positions[self._rows.states[0, 0]] if space.relative and positions is not None else None
        plan = model.plan(start, goal, "inverse", position=position)
        assert plan.latents is not None
        count = max(100, _LIBRARY_FRAMES * 64**2 // max(64, getattr(model.method.encoder, "side", 0)) ** 2)
        spread = np.linspace(0, len(self._dataset.frames) - 1, count).astype(int)
        rows = np.union1d(spread, self._rows.frames[0])
        library = np.concatenate(
            [model.encode(self._take(each)) for each in np.array_split(rows, 1 + len(rows) // 500)]
        )
        nearest = rows[np.linalg.norm(library - plan.latents[1:, None], axis=-1).argmin(1)]
        distances = np.linalg.norm(plan.latents - model.encode(goal), axis=1)
        chunks = _rounded(plan.actions.reshape(-1, space.chunk_steps, space.size))
        left = (distances[1:] / max(distances[0], 1e-6)).tolist()
        steps = zip(map(_small, self._take(nearest)), chunks, left, strict=True)
        return {
            "start": _small(start),
            "goal": _small(goal),
            "library": len(rows),
            "steps": [{"frame": frame, "chunk": chunk, "left": share} for frame, chunk, share in steps],
        }

    def _take(self, rows: np.ndarray) -> np.ndarray:
        frames = resize(self._dataset.frames.take(rows.ravel(), 0), self._model.spec.image_size)
        return frames.reshape(*rows.shape, *frames.shape[1:])


def _small(frame: np.ndarray) -> str:
    return picture(resize(frame[None], min(len(frame), _SIDE_PX))[0])


def _rounded(actions: np.ndarray) -> list:
    return np.round(actions.astype(float), 3).tolist()
