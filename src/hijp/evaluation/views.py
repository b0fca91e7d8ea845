"""What a planner sees of a task: its pictures, clean or through disturbed cameras."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from hijp.core.seeding import stream
from hijp.evaluation.disturbances import KINDS, Camera, clutter, median_picture
from hijp.evaluation.problems import Problems
from hijp.tasks.base import Task

_BACKGROUND_EPISODES, _BACKGROUND_STATES = 8, 8


@dataclass(frozen=True)
class View:
    """The cameras of one problem: one for its episode, and one for its goal picture, taken on another day."""

    episode: Camera
    goal: Camera


def disturbed_views(task: Task, kind: str | None, seed: int, problems: Problems, rows: slice) -> list[View] | None:
    """A view for each of these problems, which depends on the seed and the problem alone. None for clean pictures."""
    if kind is None:
        return None
    background = _background(task) if clutter in KINDS[kind] else task.render(problems.starts[:1])[0]
    offset = problems.tier.goal_offset_steps or problems.tier.name
    return [
        View(*(Camera(kind, background, seed, episode, step, offset, part) for part in ("episode", "goal")))
        for episode, step in zip(problems.episodes[rows], problems.start_steps[rows], strict=True)
    ]


@lru_cache(maxsize=1)
def _background(task: Task) -> np.ndarray:
    rng = stream(0, "background")
    states = [rng.choice(task.rollout(rng)[0], _BACKGROUND_STATES) for _ in range(_BACKGROUND_EPISODES)]
    return median_picture(task.render(np.concatenate(states)))
