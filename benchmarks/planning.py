"""Time each of a model's planners against its CEM 300 × 30, in one run.

python benchmarks/planning.py MODEL

Every planner runs the same networks in float32 under inference mode. "A plan" is one full plan, with the encoding of
the observation. "An action" is the mean call of a running controller, over whole cycles of its replanning. The goal is
encoded beforehand, once, as a controller does.
"""

import argparse
from functools import partial

import numpy as np
import torch
from timing import in_turns

import hijp
from hijp.core.hardware import describe_machine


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
        works, steps, transitions = {}, {}, {}
        for name in (each for each in ("horizon", "guided", "inverse", "cem") if each in model.planners):
            controller, plan = model.controller(goals, name), model.plan(frames[0], goals[0], name)
            steps[name] = plan.execute_steps * getattr(model.planners[name], "choose_every", 1)
            transitions[name] = plan.transitions
            works[name, "plan"] = partial(controller.plan, frames)
            works[name, "cycle"] = partial(drive, controller, frames, steps[name])
        seconds = in_turns(works, 15 if episodes == 1 else 3)
        rows = {name: (seconds[name, "plan"], seconds[name, "cycle"] / steps[name]) for name in steps}
        for name, row in rows.items():
            cells = [f"{1e3 * own:,.3f} | {cem / own:,.1f}×" for own, cem in zip(row, rows["cem"], strict=True)]
            print(f"| {episodes} | `{name}` | {transitions[name]:,} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
