"""Check a controller's `reached` and `unfamiliar` against the simulator, and whether it stays at its goal.

python benchmarks/arrival.py MODEL DATA [--out FILE.json]

Episodes are held-out problems with the goal 25 steps away. They run for 100 steps, and do not stop at a success.
"""

import argparse
import json
from pathlib import Path

import numpy as np

import hijp
from hijp.core.hardware import describe_machine
from hijp.evaluation.disturbances import Camera, median_picture
from hijp.evaluation.evaluate import choose_problems, task_of
from hijp.results.intervals import success_interval
from hijp.tasks.registry import TASKS

BUDGET_STEPS, SAYING_STEPS, STAYING_STEPS, FRAMES = 50, 10, 50, 1000


def share(outcomes: np.ndarray, groups: np.ndarray | None = None) -> dict:
    groups = np.arange(len(outcomes)) if groups is None else groups
    interval = list(success_interval(outcomes, groups)) if len(outcomes) else None
    return {"count": int(outcomes.sum()), "of": len(outcomes), "interval": interval}


def arrivals(model: hijp.Model, data: Path, split: str, episodes: int) -> dict:
    task = task_of(model)
    [problems], _ = choose_problems(model, task, data, "held-out", split, ["default"], episodes, 0)
    simulator, controller = task.simulator(len(problems)), model.controller(task.render(problems.goals))
    simulator.restore(problems.starts)
    there, says = np.zeros((2, len(problems), BUDGET_STEPS + STAYING_STEPS + 1), bool)
    for step in range(there.shape[1]):
        if controller.will_replan:
            frames = task.render(simulator.states)
        actions = controller(frames)
        there[:, step], says[:, step] = task.success(simulator.states, problems.goals), controller.reached
        simulator.step(actions)
    rows, first_there, first_said = np.arange(len(problems)), there.argmax(1), says.argmax(1)
    arrived, said = there[:, : BUDGET_STEPS + 1].any(1), says.any(1)
    soon = np.array([own[step : step + SAYING_STEPS + 1].any() for own, step in zip(says, first_there, strict=True)])
    stays = there[rows, np.minimum(first_there + STAYING_STEPS, there.shape[1] - 1)]
    return {
        "at the goal when it first says so": share(there[rows, first_said][said], problems.groups[said]),
        "says so within 10 steps of arriving": share(soon[arrived], problems.groups[arrived]),
        "at the goal 50 steps after arriving": share(stays[arrived], problems.groups[arrived]),
    }


def alarms(model: hijp.Model, data: Path, split: str) -> dict:
    dataset, rng = hijp.open_dataset(data), np.random.default_rng(0)
    episodes = rng.choice(getattr(dataset.splits, split), FRAMES)
    frames = dataset.frames[rng.integers(dataset.frame_starts[episodes], dataset.frame_starts[episodes + 1])]
    background, others = median_picture(frames), [hijp.make_task(name) for name in TASKS if name != model.spec.task]
    kinds = {
        "held-out frames": frames,
        "disturbed frames": np.stack([Camera("all", background, 0, i)(each) for i, each in enumerate(frames)]),
        "a black frame": 0 * frames[:1],
        "other tasks' frames": np.concatenate([each.render(each.rollout(rng)[0][:100:2]) for each in others]),
        "red and blue swapped": frames[..., ::-1],
    }
    found = {}
    for kind, pictures in kinds.items():
        controller = model.controller(frames[: len(pictures)])
        controller(pictures)
        found[f"unfamiliar: {kind}"] = share(controller.unfamiliar)
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", default="test")
    parser.add_argument("--episodes", type=int, default=200)
    parser.add_argument("--out", type=Path)
    given = parser.parse_args()
    model = hijp.load(given.model)
    found = arrivals(model, given.data, given.split, given.episodes) | alarms(model, given.data, given.split)
    record = json.dumps({"split": given.split, "hardware": describe_machine(), "shares": found}, indent=1)
    print(record)
    if given.out:
        given.out.write_text(record + "\n")


if __name__ == "__main__":
    main()
