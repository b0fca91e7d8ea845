"""Time each of a model's planners against its CEM 300 × 30, in one run.

python benchmarks/planning.py MODEL

Every planner runs the same networks in float32, through onnxruntime where that is installed. "A plan" is a call of
`model.plan` with the same goal as the last. "An action" is the mean call of a running controller, over whole cycles of
its replanning. CEM is the faster of its runs in torch and in onnxruntime. `stitched` is timed while its direct planner
acts, and again while its mover does.
"""

import argparse
from dataclasses import replace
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
    parser.add_argument("--episodes", type=int, nargs="+", default=[1, 50])
    parser.add_argument(
        "--planners", nargs="+", default=["stitched", "paced", "checked", "horizon", "guided", "inverse"]
    )
    arguments = parser.parse_args()
    model, plain = (hijp.load(arguments.model, arguments.device) for _ in range(2))
    plain.use_graphs(False)
    size = model.spec.image_size
    pictures = np.random.default_rng(0).integers(256, size=(2, 50, size, size, 3), dtype=np.uint8)
    print(describe_machine(), f"{torch.get_num_threads()} threads")
    print("| Episodes | Planner | Transitions | ms a plan | Against CEM | ms an action | Against CEM |")
    print("|---|---|---|---|---|---|---|")
    planners = {name: (model, name) for name in (*arguments.planners, "cem") if name in model.planners}
    if "stitched" in planners:
        model.planners["moving"] = replace(model.planners["stitched"], direct_chunks=0, patience_chunks=10**6)
        planners["stitched, moving"] = model, "moving"
    planners["cem, in torch"] = plain, "cem"
    for episodes in arguments.episodes:
        frames, goals = pictures[:, :episodes]
        works, steps, transitions = {}, {}, {}
        for label, (own, name) in planners.items():
            controller = own.controller(frames if name == "stitched" else goals, name)
            plan = own.plan(frames, goals, name)
            steps[label] = plan.execute_steps * getattr(own.planners[name], "choose_every", 1)
            transitions[label] = plan.transitions
            works[label, "plan"] = partial(own.plan, frames, goals, name)
            works[label, "cycle"] = partial(drive, controller, frames, steps[label])
        seconds = in_turns(works, 9 if episodes == 1 else 1)
        rows = {name: (seconds[name, "plan"], seconds[name, "cycle"] / steps[name]) for name in steps}
        search = np.minimum(rows["cem"], rows["cem, in torch"])
        for name, row in rows.items():
            cells = [f"{1e3 * own:,.3f} | {cem / own:,.1f}×" for own, cem in zip(row, search, strict=True)]
            print(f"| {episodes} | `{name}` | {transitions[name]:,} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
