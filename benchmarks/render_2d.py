"""Print how fast TwoRoom and PushT draw frames and make episodes, per second of one core's time.

Usage: python benchmarks/render_2d.py [--demos pusht.zip]
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from itertools import count
from pathlib import Path

import numpy as np

from hijp.tasks.base import EpisodeSource, Task
from hijp.tasks.registry import make_task


def rate(work: Callable[[int], int], seconds: float = 0.5) -> float:
    """Items per second of processor time, where `work(repeat)` returns how many it made."""
    work(0)
    items, started, repeats = 0, time.process_time(), count(1)
    while (elapsed := time.process_time() - started) < seconds:
        items += work(next(repeats))
    return items / elapsed


def draw(task: Task, states: np.ndarray, repeat: int) -> int:
    return len(task.render(states))


def simulate(source: EpisodeSource, repeat: int) -> int:
    return len(source.episode(repeat * 101, np.random.default_rng(repeat)).actions)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--demos", type=Path, help="also time replays of these PushT demonstrations")
    demos = parser.parse_args().demos
    for name in ("tworoom", "pusht"):
        task = make_task(name)
        states = np.concatenate([task.rollout(np.random.default_rng(seed))[0] for seed in range(8)])[:256]
        for quality in ("fast", "reference"):
            for size in (64, 224):
                frames_per_s = rate(partial(draw, make_task(name, size, quality), states))
                print(f"{name:8} {quality:9} {size:3} px {frames_per_s:9,.0f} frames/s")
        print(f"{name:8} {'policy':16} {rate(partial(simulate, task.source())):9,.0f} steps/s")
    if demos is not None:
        print(f"{'pusht':8} {'replays':16} {rate(partial(simulate, make_task('pusht').source(demos))):9,.0f} steps/s")


if __name__ == "__main__":
    main()
