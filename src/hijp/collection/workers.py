"""Making episodes in worker processes, in order."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from hijp.core.processes import worker_pool
from hijp.core.seeding import stream
from hijp.tasks.base import EpisodeSource, Task
from hijp.tasks.registry import make_task

CHUNK_STEPS = 5
_EPISODES_PER_JOB = 8


@dataclass(frozen=True)
class Collection:
    """All that a process needs to make any episode of a dataset."""

    task: str
    image_size: int
    quality: str
    demos: Path | None
    seed: int
    scripted_from: int | None = None
    """Episodes from this number on come from the task's own policy, and give no held-out problems."""

    def open(self) -> tuple[Task, EpisodeSource]:
        task = make_task(self.task, self.image_size, self.quality)
        return task, task.source(self.demos)


def make_episodes(collection: Collection, numbers: range, workers: int) -> Iterator[dict[str, Any]]:
    """The arguments of `DatasetWriter.add_episode` for each episode. Only a few wait in memory at a time."""
    jobs = (numbers[start : start + _EPISODES_PER_JOB] for start in range(0, len(numbers), _EPISODES_PER_JOB))
    if workers == 1 or len(numbers) <= _EPISODES_PER_JOB:
        opened = collection.open()
        yield from (_make_episode(*opened, collection, number) for number in numbers)
        return
    pool = worker_pool(workers)
    waiting: deque[Future] = deque()
    try:
        for job in jobs:
            waiting.append(pool.submit(_run_job, collection, job))
            if len(waiting) > 2 * workers:
                yield from waiting.popleft().result()
        while waiting:
            yield from waiting.popleft().result()
    finally:
        for future in waiting:
            future.cancel()
        pool.shutdown()


def _make_episode(task: Task, source: EpisodeSource, collection: Collection, number: int) -> dict[str, Any]:
    scripted = collection.scripted_from is not None and number >= collection.scripted_from
    trajectory = (task.source() if scripted else source).episode(number, stream(collection.seed, "episode", number))
    phase = int(stream(collection.seed, "phase", number).integers(min(CHUNK_STEPS, len(trajectory.states))))
    return {
        "frames": task.render(trajectory.states[phase::CHUNK_STEPS]),
        "actions": trajectory.actions,
        "states": trajectory.states,
        "group": trajectory.group,
        "first_frame_step": phase,
        "augmented": trajectory.augmented or scripted,
    }


_open_once = lru_cache(maxsize=1)(Collection.open)


def _run_job(collection: Collection, numbers: range) -> list[dict[str, Any]]:
    return [_make_episode(*_open_once(collection), collection, number) for number in numbers]
