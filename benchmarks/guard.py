"""Measure what the guard costs a model: lost successes, needless holds and time.

python benchmarks/guard.py MODEL [--data DATA] [--episodes N] [--tiers default hard]

A task's model runs fresh problems, clean and disturbed. Those in which the guard changes an action are run again
without it, and the rest are the same either way. A log's model is shown the held-out episodes of DATA, step by step.
"""

import argparse
import tempfile
import time
from collections import Counter
from collections.abc import Sequence
from functools import partial
from runpy import run_path
from typing import Any, ClassVar
from unittest.mock import patch

import cv2
import numpy as np
import torch

import hijp
from hijp.core.hardware import describe_machine
from hijp.evaluation.evaluate import choose_problems, run_batch, task_of
from hijp.exporting.runtime import Unguarded, export_runtime
from hijp.runtime import hijp_runtime

Step = tuple[Any, dict[str, Any]]
"""A controller's observation and readings."""
TIMED_STEPS, TIMED_TURNS = 100, 31


class Noting(hijp_runtime.Guard):
    """Notes the episodes in which it holds or changes an action."""

    changed: ClassVar[set[int]] = set()

    def __init__(self, streams: hijp_runtime.Streams, count: int) -> None:
        super().__init__(streams, count)
        self.numbers = np.arange(count)

    def limit(self, planned: np.ndarray) -> np.ndarray:
        action = super().limit(planned)
        self.changed.update(self.numbers[self.holds | (action != planned).any(1)].tolist())
        return action


def successes(model: hijp.Model, tiers: Sequence[str], count: int, split: str) -> None:
    task = task_of(model)
    for problems in choose_problems(model, task, None, "held-out", split, tiers, count, 0)[0]:
        for disturb in (None, "all"):
            run = partial(run_batch, task, model, model.default_planner, None, 0, problems, disturb=disturb)
            Noting.changed.clear()
            with patch.object(hijp_runtime, "Guard", Noting):
                guarded = run(slice(None)).success
            unguarded, changed = guarded.copy(), sorted(Noting.changed)
            if changed:
                with patch.object(hijp_runtime, "Guard", Unguarded):
                    unguarded[changed] = run(np.array(changed)).success
            print(
                f"{problems.tier.name}, {'disturbed' if disturb else 'clean'}: of {len(guarded)} problems, "
                f"{guarded.sum()} are solved with the guard and {unguarded.sum()} without. It acted in {len(changed)}."
            )


def logged_steps(dataset: hijp.Dataset, episode: int) -> list[Step]:
    index, first = dataset.index[episode], dataset.frame_starts[episode]
    states = dataset.state_starts[episode] + index["first_frame_step"]
    stride = dataset.metadata.frame_stride_steps
    return [
        (dataset.pictures(np.array([first + frame])), dataset.readings(np.array([states + frame * stride])))
        for frame in range(index["frames"])
    ]


def holds(model: hijp.Model, dataset: hijp.Dataset, episodes: np.ndarray) -> None:
    reasons: Counter[str | None] = Counter()
    for episode in episodes:
        steps = logged_steps(dataset, episode)
        controller = model.controller(steps[-1][0])
        for number, (pictures, readings) in enumerate(steps):
            controller(pictures, **readings, past_actions=None if number else dataset.episode(episode).actions[:1])
            reason = controller.hold_reason[0]
            reasons[reason and reason.split(".")[0]] += 1
    count, held = reasons.total(), reasons.total() - reasons.pop(None, 0)
    print(f"It holds on {held} of {count:,} steps of {len(episodes)} held-out episodes ({held / count:.2%}).")
    for reason, times in reasons.most_common():
        print(f"  {times}: {reason}")


def timing(model: hijp.Model, goal: Any, steps: list[Step], against: str | None = None) -> None:
    """Time the exported controller, one with no checks, and an earlier runtime's. They take turns at the same steps."""

    def episode(controller: Any, is_bare: bool = False) -> np.ndarray:
        controller.reset()
        if is_bare:
            controller.guard = Unguarded(model.engine.streams, 1)
        times = [time.perf_counter()]
        for pictures, readings in steps:
            controller(pictures, **readings)
            times.append(time.perf_counter())
        return np.diff(times)

    with tempfile.TemporaryDirectory() as folder:
        export_runtime(model, folder)
        exported = hijp_runtime.load(folder)
    works = {"the guard": partial(episode, exported.controller(goal))}
    works["no checks at all"] = partial(episode, exported.controller(goal), is_bare=True)
    if against:
        works[against] = partial(episode, run_path(against)["Model"](exported.facts, exported._graphs).controller(goal))
    turns = [[work() for work in works.values()] for _ in range(TIMED_TURNS)]
    seconds = np.quantile(turns, 0.25, axis=0).mean(1)  # Of each step, so that other programs' interruptions drop out.
    for name, own in zip(works, seconds, strict=True):
        print(f"An action with {name}: {1e3 * own:.3f} ms. The guard's time over this: {seconds[0] / own:.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--data")
    parser.add_argument("--episodes", type=int, default=200, help="a tier's problems, or 0 for the timing alone")
    parser.add_argument("--tiers", nargs="+", default=["default"])
    parser.add_argument("--split", default="test", choices=["test", "validation"])
    parser.add_argument("--against", help="an earlier release's hijp_runtime.py, to time on the same graphs")
    arguments = parser.parse_args()
    torch.set_num_threads(1), cv2.setNumThreads(1)
    model = hijp.load(arguments.model, "cpu").for_datasets
    print(describe_machine())
    if arguments.data:
        dataset = hijp.open_dataset(arguments.data)
        episodes = getattr(dataset.splits, arguments.split)
        if arguments.episodes:
            holds(model, dataset, episodes[: arguments.episodes])
        steps = logged_steps(dataset, episodes[0])
    else:
        if arguments.episodes:
            successes(model, arguments.tiers, arguments.episodes, arguments.split)
        task = task_of(model)
        steps = [(frame, {}) for frame in task.render(task.rollout(np.random.default_rng(0))[0][:TIMED_STEPS])]
    timing(model, steps[-1][0], steps[:TIMED_STEPS], arguments.against)


if __name__ == "__main__":
    main()
