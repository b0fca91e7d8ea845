"""What the page shows of a model at work on recorded windows: its targets, and one plan."""

from typing import Any

import numpy as np
import torch

from hijp.core.images import resize
from hijp.core.seeding import stream
from hijp.data.dataset import Dataset
from hijp.data.windows import WindowRows, WindowSampler
from hijp.evaluation.recordings import Viewer
from hijp.model.model import Model
from hijp.planning.base import HORIZON_CHUNKS
from hijp.planning.imagination import follow
from hijp.reporting.media import picture
from hijp.reporting.watching import watched

_WINDOWS, _WINDOW_FRAMES, _LIBRARY_FRAMES, _SIDE_PX = 8, 16, 10_000, 128


class Probes:
    def __init__(self, model: Model, dataset: Dataset) -> None:
        self._model, self._dataset = model.for_datasets, dataset
        self._pictures = Viewer(model, dataset, model.default_planner, 0).stored
        self._sampler = WindowSampler(dataset, dataset.splits.train, model.spec.actions)
        rows = self._sampler.rows(stream(0, "report"), 4 * _WINDOWS, _WINDOW_FRAMES)
        longest = np.argsort(-rows.lengths, kind="stable")[:_WINDOWS]
        self._rows = WindowRows(*(each[longest] for each in vars(rows).values()))

    def window(self) -> dict[str, Any]:
        """One recorded window, with the actions between its frames as they were logged."""
        length, space = int(self._rows.lengths[0]), self._model.spec.actions
        actions = self._dataset.actions[self._rows.actions[0, : length - 1, None] + np.arange(space.chunk_steps)]
        return {
            "frames": [self._small(row) for row in self._rows.frames[0, :length]],
            "chunks": _rounded(actions),
            "chunk_steps": space.chunk_steps,
        }

    @torch.inference_mode()
    def plan(self) -> dict[str, Any] | None:
        """Of a plan for each window, the one that ends nearest its goal, and where the logged actions would end."""
        model, rows, space = self._model, self._rows, self._model.spec.actions
        if "inverse" not in model.planners or model.method.dynamics is None:
            return None
        ahead = min(HORIZON_CHUNKS, int(rows.lengths.min()) - 1)
        starts, goals = rows.frames[:, 0], rows.frames[:, ahead]
        own, noted = watched(model, model.default_planner)
        plan = own.plan(
            self._pictures(starts), self._pictures(goals), guarded=False, **self._dataset.readings(rows.states[:, 0])
        )
        assert plan.latents is not None
        query, chunks = noted[0].query, torch.from_numpy(self._sampler.chunks(rows, ahead))
        logged = follow(model.method.dynamics, query.latent, query.past, chunks)[-1][:, None, : query.goal.shape[1]]
        distances = np.linalg.norm(np.hstack([plan.latents, logged.numpy()]) - query.goal[:, None].numpy(), axis=-1)
        left = (distances[:, 1:] + 1e-6) / (distances[:, :1] + 1e-6)  # After each chunk, and last for the log's.
        best = int(left[:, -2].argmin())
        nearest, library = self._nearest(plan.latents[best, 1:], rows.frames[best])
        actions = _rounded(plan.actions[best].reshape(-1, space.chunk_steps, space.size))
        steps = zip(map(self._small, nearest), actions, left[best, :-1].tolist(), strict=True)
        return {
            "start": self._small(starts[best]),
            "goal": self._small(goals[best]),
            "ahead": ahead,
            "library": library,
            "steps": [{"frame": frame, "chunk": chunk, "left": share} for frame, chunk, share in steps],
            "tried": len(left),
            "median_left": float(np.median(left[:, -2])),
            "logged_left": float(left[best, -1]),
        }

    def _nearest(self, latents: np.ndarray, window: np.ndarray) -> tuple[np.ndarray, int]:
        """The row of the frame nearest each latent, among the window's and others from all over, and their number."""
        count = max(100, _LIBRARY_FRAMES * 64**2 // max(64, *self._model.spec.frame_shape) ** 2)
        rows = np.union1d(np.linspace(0, len(self._dataset.frames) - 1, count).astype(int), window)
        parts = np.array_split(rows, 1 + len(rows) // 500)
        library = np.concatenate([self._model.encode(self._pictures(each)) for each in parts])
        return rows[np.linalg.norm(library - latents[:, None], axis=-1).argmin(1)], len(rows)

    def _small(self, row: int) -> str:
        """A frame, with its cameras from top to bottom."""
        frame = self._dataset.frames.take(np.array([row]), 0)
        width = min(frame.shape[2], _SIDE_PX)
        return picture(resize(frame, (max(1, frame.shape[1] * width // frame.shape[2]), width))[0])


def _rounded(actions: np.ndarray) -> list:
    return np.round(actions.astype(float), 3).tolist()
