"""Windows of a log, and what a model sees and plans at each."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from hijp.core.images import resize
from hijp.core.seeding import stream
from hijp.data.contact_sheet import spread
from hijp.data.dataset import Dataset, Pictures
from hijp.evaluation.disturbances import KINDS, Camera, clutter, median_picture
from hijp.model.model import Model
from hijp.planning.controller import Plan

_BATCH_WINDOWS, _BACKGROUND_FRAMES = 64, 15


@dataclass(frozen=True)
class Windows:
    """N moments of a dataset. Each has a frame, and an action before it."""

    dataset: Dataset
    episodes: np.ndarray  # (N,)
    steps: np.ndarray  # (N,)

    @classmethod
    def spanning(cls, dataset: Dataset, episodes: np.ndarray, span_steps: int, count: int, seed: int) -> "Windows":
        """Up to `count`, evenly spaced over all those that have another frame `span_steps` later."""
        index, stride = dataset.index[episodes], dataset.metadata.frame_stride_steps
        skipped = (index["first_frame_step"] == 0).astype(np.int64)
        counts = np.maximum(index["frames"].astype(np.int64) - skipped - span_steps // stride, 0)
        ends, count = np.cumsum(counts), min(count, counts.sum())
        chosen = ((np.arange(count) + stream(seed, "windows").random()) * counts.sum() / max(count, 1)).astype(np.int64)
        rows = np.searchsorted(ends, chosen, side="right")
        frames = chosen - (ends - counts - skipped)[rows]
        return cls(dataset, episodes[rows], index["first_frame_step"][rows].astype(np.int64) + stride * frames)

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, rows: Any) -> "Windows":
        return replace(self, episodes=self.episodes[rows], steps=self.steps[rows])

    def batches(self) -> Iterator[slice]:
        return (slice(first, first + _BATCH_WINDOWS) for first in range(0, len(self), _BATCH_WINDOWS))

    def later(self, steps: int) -> "Windows":
        return replace(self, steps=self.steps + steps)

    @property
    def groups(self) -> np.ndarray:
        return self.dataset.index["group"][self.episodes]

    @property
    def frame_rows(self) -> np.ndarray:
        since_first = self.steps - self.dataset.index["first_frame_step"][self.episodes].astype(np.int64)
        return self.dataset.frame_starts[self.episodes] + since_first // self.dataset.metadata.frame_stride_steps

    @property
    def readings(self) -> dict[str, Any]:
        return self.dataset.readings(self.dataset.state_starts[self.episodes] + self.steps)

    def actions(self, first: int, end: int) -> np.ndarray:
        """Recorded actions (N, end − first, A), counted from now. Before the episode, its first action is repeated."""
        steps = np.maximum(self.steps[:, None] + np.arange(first, end), 0)
        return self.dataset.actions[self.dataset.action_starts[self.episodes, None] + steps]


class Viewer:
    """A model and one of its planners, looking at a dataset through clean or disturbed cameras."""

    def __init__(self, model: Model, dataset: Dataset, planner: str, seed: int, disturb: str | None = None) -> None:
        self.model, self.dataset, self.planner, self.seed, self.disturb = model, dataset, planner, seed, disturb
        self.chunk_steps = model.spec.actions.chunk_steps
        self.past_steps = model.spec.past_steps
        self._backgrounds = cache(self._episode_medians)

    def stored(self, frame_rows: np.ndarray) -> Pictures:
        """Clean pictures, at the model's size."""
        return self._by_camera(self._shrunk(frame_rows))

    def pictures(self, windows: Windows, role: str) -> Pictures:
        """Each window's picture, at the model's size. A disturbance is drawn for each window, role and camera."""
        cameras = self._shrunk(windows.frame_rows)
        for number, pictures in enumerate(cameras if self.disturb else ()):
            assert self.disturb
            for row, (episode, step) in enumerate(zip(windows.episodes.tolist(), windows.steps.tolist(), strict=True)):
                background = self._backgrounds(episode)[number] if clutter in KINDS[self.disturb] else pictures[row]
                pictures[row] = Camera(self.disturb, background, self.seed, episode, step, role, number)(pictures[row])
        return self._by_camera(cameras)

    def plan(self, windows: Windows, goals: Windows, *, with_past: bool = False) -> Plan:
        past = windows.actions(-self.past_steps, 0) if with_past else None
        observation, goal = self.pictures(windows, "observation"), self.pictures(goals, "goal")
        return self.model.plan(observation, goal, self.planner, past_actions=past, seed=self.seed, **windows.readings)

    def first_chunks(self, windows: Windows, goals: Windows, *, with_past: bool = False) -> np.ndarray:
        """The first chunk (N, k, A) of each plan. A shorter plan holds its last action."""
        plans = (self.plan(windows[rows], goals[rows], with_past=with_past).actions for rows in windows.batches())
        return np.concatenate([each.take(np.arange(self.chunk_steps), 1, mode="clip") for each in plans])

    def _shrunk(self, frame_rows: np.ndarray) -> list[np.ndarray]:
        stored = self.dataset.pictures(frame_rows)
        cameras = stored.values() if isinstance(stored, dict) else [stored]
        return [np.array(resize(each, self.model.spec.image_size)) for each in cameras]

    def _by_camera(self, cameras: list[np.ndarray]) -> Pictures:
        return dict(zip(self.dataset.metadata.cameras, cameras, strict=True)) if len(cameras) > 1 else cameras[0]

    def _episode_medians(self, episode: int) -> list[np.ndarray]:
        first, end = self.dataset.frame_starts[episode : episode + 2]
        return [
            median_picture(each) for each in self._shrunk(first + np.array(spread(end - first, _BACKGROUND_FRAMES)))
        ]
