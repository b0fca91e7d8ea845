"""Time each of a model's planners against its CEM 300 × 30, in one run.

python benchmarks/planning.py MODEL

Every planner runs the same networks in float32 under inference mode, and every replan includes encoding the
observation. The goal is encoded beforehand, once, as a controller does.
"""

import argparse
import statistics
import time

import numpy as np
import torch

import hijp
from hijp.core.hardware import describe_machine


def replan_seconds(controller: hijp.Controller, frames: np.ndarray) -> float:
    """The median of as many replans as fit in a second, and of at least three."""
    times: list[float] = []
    while len(times) < 3 or sum(times) < 1:
        started = time.perf_counter()
        controller.plan(frames)
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--device", default="cpu")
    arguments = parser.parse_args()
    model = hijp.load(arguments.model, arguments.device)
    size = model.spec.image_size
    pictures = np.random.default_rng(0).integers(256, size=(2, 50, size, size, 3), dtype=np.uint8)
    print(describe_machine(), f"{torch.get_num_threads()} threads")
    print("| Episodes | Planner | Transitions | ms a replan | Speed-up a replan | Speed-up an executed action |")
    print("|---|---|---|---|---|---|")
    for episodes in (1, 50):
        frames, goals = pictures[:, :episodes]
        rows = {}
        for name in model.method.planners():
            controller = model.controller(goals, name)
            plan = model.plan(frames[0], goals[0], name)
            rows[name] = (replan_seconds(controller, frames), plan.execute_steps, plan.transitions)
        cem_seconds, cem_steps, _ = rows["cem"]
        for name, (seconds, steps, transitions) in rows.items():
            ratio = cem_seconds / seconds
            cells = f"{transitions:,} | {1e3 * seconds:,.2f} | {ratio:,.0f}× | {ratio * steps / cem_steps:,.1f}×"
            print(f"| {episodes} | `{name}` | {cells} |")


if __name__ == "__main__":
    main()
