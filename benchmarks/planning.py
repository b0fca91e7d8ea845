"""Time each of a model's planners against its CEM 300 × 30, in one run.

python benchmarks/planning.py MODEL

Every planner runs the same networks in float32 under inference mode. "A plan" is one full plan, with the encoding of
the observation. "An action" is the mean call of a running controller, over whole cycles of its replanning. The goal is
encoded beforehand, once, as a controller does.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch

import hijp
from hijp.core.hardware import describe_machine


def median_seconds(work: Callable[[], object]) -> float:
    """The median of as many runs as fit in a second, and of at least three."""
    times: list[float] = []
    while len(times) < 3 or sum(times) < 1:
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def drive(controller: hijp.Controller, frames: np.ndarray, steps: int) -> None:
    for _ in range(steps):
        controller(frames)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    model = hijp.load(arguments.model, arguments.device)
    size = model.spec.image_size
    pictures = np.random.default_rng(0).integers(256, size=(2, 50, size, size, 3), dtype=np.uint8)
    print(describe_machine(), f"{torch.get_num_threads()} threads")
    print("| Episodes | Planner | Transitions | ms a plan | Against CEM | ms an action | Against CEM |")
    print("|---|---|---|---|---|---|---|")
    for episodes in (1, 50):
        frames, goals = pictures[:, :episodes]
        rows = {}
        for name, planner in model.method.planners().items():
            if name == "first-stage":
                continue
            controller, plan = model.controller(goals, name), model.plan(frames[0], goals[0], name)
            steps = plan.execute_steps * getattr(planner, "choose_every", 1)
            action = median_seconds(partial(drive, controller, frames, steps)) / steps
            rows[name] = (plan.transitions, median_seconds(partial(controller.plan, frames)), action)
        for name, (transitions, *seconds) in rows.items():
            cells = [f"{1e3 * own:,.3f} | {cem / own:,.1f}×" for own, cem in zip(seconds, rows["cem"][1:], strict=True)]
            print(f"| {episodes} | `{name}` | {transitions:,} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
