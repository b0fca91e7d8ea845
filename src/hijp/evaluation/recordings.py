"""Windows of a log, and what a model sees and plans at each."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np

from hijp.core.images import resize
from hijp.core.seeding import stream
from hijp.data.dataset import Dataset
from hijp.data.numbering import spread
from hijp.evaluation.disturbances import KINDS, Camera, clutter, median_picture
from hijp.model.model import Model
from hijp.planning.controller import Controller, Plan
from hijp.runtime.hijp_runtime import Pictures

_BATCH_WINDOWS, _BACKGROUND_FRAMES, _THUMBNAIL_PX = 64, 15, 16


@dataclass(frozen=True)
class Windows:
    """N moments of a dataset. Each has a frame."""

    dataset: Dataset
    episodes: np.ndarray  # (N,)
    steps: np.ndarray  # (N,)

    @classmethod
    def spanning(cls, dataset: Dataset, episodes: np.ndarray, span_steps: int, count: int, seed: int) -> "Windows":
        """Up to `count`, evenly spaced over all those with an action before them and a frame `span_steps` later.

        Those are left out in whose first chunk a policy acted, since its actions are nothing to judge by.
        """
        index, stride = dataset.index[episodes], dataset.metadata.frame_stride_steps
        skipped = (index["first_frame_step"] == 0).astype(np.int64)
        counts = np.maximum(index["frames"].astype(np.int64) - skipped - span_steps // stride, 0)
        ends, count = np.cumsum(counts), min(count, counts.sum())
        chosen = ((np.arange(count) + stream(seed, "windows").random()) * counts.sum() / max(count, 1)).astype(np.int64)
        rows = np.searchsorted(ends, chosen, side="right")
        frames = chosen - (ends - counts - skipped)[rows]
        episodes, steps = episodes[rows], index["first_frame_step"][rows].astype(np.int64) + stride * frames
        chunk_steps = min(span_steps, dataset.metadata.chunk_steps)
        chunk = (dataset.action_starts[episodes] + steps)[:, None] + np.arange(chunk_steps)
        return cls(dataset, episodes, steps)[dataset.is_expert[chunk].all(1)]

    @classmethod
    def of_episode(cls, dataset: Dataset, episode: int) -> "Windows":
        steps = dataset.episode(episode).frame_steps
        return cls(dataset, np.full(len(steps), episode), steps)

    @classmethod
    def first_and_last(cls, dataset: Dataset, episodes: np.ndarray) -> tuple["Windows", "Windows"]:
        index = dataset.index[episodes]
        first = cls(dataset, episodes, index["first_frame_step"].astype(np.int64))
        return first, first.later((index["frames"] - 1) * dataset.metadata.frame_stride_steps)

    def __add__(self, other: "Windows") -> "Windows":
        return replace(
            self, episodes=np.append(self.episodes, other.episodes), steps=np.append(self.steps, other.steps)
        )

    def __len__(self) -> int:
        return len(self.steps)

    def __getitem__(self, rows: Any) -> "Windows":
        return replace(self, episodes=self.episodes[rows], steps=self.steps[rows])

    def batches(self) -> Iterator[slice]:
        return (slice(first, first + _BATCH_WINDOWS) for first in range(0, len(self), _BATCH_WINDOWS))

    def later(self, steps: int | np.ndarray) -> "Windows":
        return replace(self, steps=self.steps + steps)

    @property
    def groups(self) -> np.ndarray:
        return self.dataset.index["group"][self.episodes]

    @property
    def label_numbers(self) -> np.ndarray:
        return self.dataset.label_numbers[self.episodes]

    @property
    def frame_rows(self) -> np.ndarray:
        since_first = self.steps - self.dataset.index["first_frame_step"][self.episodes].astype(np.int64)
        return self.dataset.frame_starts[self.episodes] + since_first // self.dataset.metadata.frame_stride_steps

    @property
    def readings(self) -> dict[str, Any]:
        return self.dataset.readings(self.dataset.state_starts[self.episodes] + self.steps)

    def readings_at(self, targets: np.ndarray, speeds: np.ndarray) -> dict[str, Any]:
        """The readings of a robot that has gone from here to these targets (N, A), but for those that are speeds."""
        readings, logged = self.readings, self.dataset.metadata.logged_position
        if "position" in readings:
            readings["position"][:, ~speeds] = targets[:, ~speeds]
        elif logged:
            readings["inputs"][logged.key][:, np.array(logged.order)[~speeds]] = targets[:, ~speeds]
        return readings

    def robot(self, speeds: np.ndarray) -> np.ndarray:
        """What the robot is doing (N, A): its measured position, or for a speed or with none its last action."""
        last, positions = self.actions(-1, 0)[:, 0], self.dataset.joint_positions
        rows = self.dataset.state_starts[self.episodes] + self.steps
        return last if positions is None else np.where(speeds, last, positions[rows])

    def thumbnails(self) -> np.ndarray:
        """Each clean frame at 16 px a camera, as a row (N, F)."""
        size = (_THUMBNAIL_PX * self.dataset.metadata.camera_count, _THUMBNAIL_PX)
        small = [resize(self.dataset.frames[self[rows].frame_rows], size) for rows in self.batches()]
        return np.concatenate(small).reshape(len(self), -1).astype(np.float32)

    def actions(self, first: int, end: int) -> np.ndarray:
        """Recorded actions (N, end − first, A), counted from now. Before the episode, its first action is repeated."""
        steps = np.maximum(self.steps[:, None] + np.arange(first, end), 0)
        return self.dataset.actions[self.dataset.action_starts[self.episodes, None] + steps]


def stacked(goals: Sequence[Any]) -> Pictures:
    """Single pictures as a batch, in the same form."""
    if isinstance(goals[0], Mapping):
        return {camera: np.stack([goal[camera] for goal in goals]) for camera in goals[0]}
    return np.stack(goals)


def only_row(batch: Any, row: int) -> Any:
    """One row of pictures or readings, in the same form."""
    return {name: only_row(part, row) for name, part in batch.items()} if isinstance(batch, Mapping) else batch[row]


class Viewer:
    """A model and one of its planners, looking at a dataset through clean or disturbed cameras."""

    def __init__(self, model: Model, dataset: Dataset, planner: str, seed: int, disturb: str | None = None) -> None:
        self.dataset, self.planner, self.seed, self.disturb = dataset, planner, seed, disturb
        self.model = model.for_datasets
        self.chunk_steps = model.spec.actions.chunk_steps
        self.past_steps = model.spec.past_steps
        self._backgrounds = cache(self._episode_medians)

    @property
    def speeds(self) -> np.ndarray:
        """Which action dimensions (A,) the controller takes for speeds."""
        return self.model.engine.streams.speeds

    def stored(self, frame_rows: np.ndarray) -> Pictures:
        """Clean pictures, at the model's size."""
        return self._by_camera(self._shrunk(frame_rows))

    def pictures(self, windows: Windows, role: str, *, steady: bool = False) -> Pictures:
        """Each window's picture, at the model's size.

        A disturbance is drawn for each window, role and camera. If it is `steady`, an episode's windows share one.
        """
        cameras = self._shrunk(windows.frame_rows)
        for number, pictures in enumerate(cameras if self.disturb else ()):
            assert self.disturb
            for row, (episode, step) in enumerate(zip(windows.episodes.tolist(), windows.steps.tolist(), strict=True)):
                background = self._backgrounds(episode)[number] if clutter in KINDS[self.disturb] else pictures[row]
                camera = Camera(self.disturb, background, self.seed, episode, 0 if steady else step, role, number)
                pictures[row] = camera(pictures[row], step if steady else 0)
        return self._by_camera(cameras)

    def typical_goals(self, episodes: np.ndarray) -> dict[int, Pictures]:
        """By row: the goal that the model keeps for each of these episodes' tasks, where it keeps one."""
        goals, labels = self.model.goals, self.dataset.labels
        sole_goal = self.model.typical_goal if len(goals) < 2 and len(labels) < 2 else None
        by_number = [*(goals.get(label, sole_goal) for label in labels), sole_goal]  # The last is for NO_LABEL.
        found = (by_number[number] for number in self.dataset.label_numbers[episodes])
        return {row: goal for row, goal in enumerate(found) if goal is not None}

    def latents(self, windows: Windows) -> np.ndarray:
        """(N, D) of each window's picture."""
        parts = [self.model.encode(self.pictures(windows[rows], "observation")) for rows in windows.batches()]
        return np.concatenate(parts)

    def controller(self, goal: Pictures) -> Controller:
        return self.model.controller(goal, self.planner, seed=self.seed)

    def propose(
        self, observation: Pictures, goal: Pictures, readings: Mapping[str, Any], past: np.ndarray | None = None
    ) -> Plan:
        """The planner's own proposal."""
        return self.model.plan(
            observation, goal, self.planner, past_actions=past, seed=self.seed, guarded=False, **readings
        )

    def plan(self, windows: Windows, goals: Windows, *, with_past: bool = False) -> Plan:
        past = windows.actions(-self.past_steps, 0) if with_past else None
        return self.propose(self.pictures(windows, "observation"), self.pictures(goals, "goal"), windows.readings, past)

    def first_chunks(self, windows: Windows, goals: Windows, *, with_past: bool = False) -> np.ndarray:
        """The first chunk (N, k, A) of each plan. A shorter plan holds its last action."""
        plans = (self.plan(windows[rows], goals[rows], with_past=with_past).actions for rows in windows.batches())
        return np.concatenate([plan.take(np.arange(self.chunk_steps), 1, mode="clip") for plan in plans])

    def _shrunk(self, frame_rows: np.ndarray) -> list[np.ndarray]:
        stored = self.dataset.pictures(frame_rows)
        cameras = stored.values() if isinstance(stored, dict) else [stored]
        return [np.array(resize(pictures, self.model.spec.image_size)) for pictures in cameras]

    def _by_camera(self, cameras: list[np.ndarray]) -> Pictures:
        return dict(zip(self.dataset.metadata.cameras, cameras, strict=True)) if len(cameras) > 1 else cameras[0]

    def _episode_medians(self, episode: int) -> list[np.ndarray]:
        first, end = self.dataset.frame_starts[episode : episode + 2]
        return list(map(median_picture, self._shrunk(first + np.array(spread(end - first, _BACKGROUND_FRAMES)))))
