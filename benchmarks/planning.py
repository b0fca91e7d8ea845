"""Time an action of each model's default planner against one of its CEM, on one thread, in one run.

python benchmarks/planning.py MODEL [MODEL ...] [--episodes 6] [--planners NAME ...]

Each model first runs whole episodes of its task with the guard on, to goals that lie 75 steps away. The planners then
take turns at those same pictures. The clock counts this thread's processor time. Other programs still lower the
ratio, since they empty the caches between short calls.
"""

import argparse
import time
from collections.abc import Sequence

import cv2
import numpy as np
import torch

import hijp
from hijp.core.hardware import describe_machine
from hijp.evaluation.problems import draw_problems, fresh_pools
from hijp.evaluation.tiers import TIERS

TIER, TURNS = TIERS["extreme"], 3
Episode = tuple[np.ndarray, list[np.ndarray]]
"""The goal, and the picture at each step."""


def run_episodes(model: hijp.Model, count: int) -> list[Episode]:
    """Each lasts until it succeeds, or its budget is spent."""
    task = hijp.make_task(model.spec.task, model.spec.image_size)
    pool = fresh_pools(task, [TIER], count, 0, "validation")[0]
    problems, episodes = draw_problems(task, pool, TIER, count, 0, skip_solved=True), []
    for row, goal in enumerate(task.render(problems.goals)):
        simulator, controller, pictures = task.simulator(1), model.controller(goal), []
        simulator.restore(problems.starts[row : row + 1])
        while len(pictures) < TIER.budget_steps and not task.success(simulator.states, problems.goals[[row]])[0]:
            pictures.append(task.render(simulator.states)[0])
            simulator.step(controller(pictures[-1])[None])
        episodes.append((goal, pictures))
    return episodes


def seconds_taken(controller: hijp.Controller, pictures: Sequence[np.ndarray]) -> float:
    controller.reset()
    started = time.thread_time()
    for picture in pictures:
        controller(picture)
    return time.thread_time() - started


def seconds_an_action(model: hijp.Model, planners: Sequence[str], episodes: Sequence[Episode]) -> dict[str, float]:
    """CEM is timed over one whole plan in each episode, so that it pays for no action that it does not take."""
    seconds, searches = dict.fromkeys(planners, 0.0), []
    plan_steps = model.plan(episodes[0][1][0], episodes[0][0], "cem").execute_steps
    for goal, pictures in episodes:
        for planner in planners:
            controller = model.controller(goal, planner)
            seconds[planner] += np.median([seconds_taken(controller, pictures) for _ in range(TURNS)])
        searches.append(
            seconds_taken(model.controller(goal, "cem"), (pictures + pictures[-1:] * plan_steps)[:plan_steps])
        )
    steps = sum(len(pictures) for _, pictures in episodes)
    return {planner: own / steps for planner, own in seconds.items()} | {"cem": np.median(searches) / plan_steps}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+")
    parser.add_argument("--episodes", type=int, default=6)
    parser.add_argument("--planners", nargs="+", help="in place of the default one")
    arguments = parser.parse_args()
    torch.set_num_threads(1), cv2.setNumThreads(1)
    print(describe_machine())
    print("| Model | Planner | Actions | ms an action | CEM's | Ratio |\n|---|---|--:|--:|--:|--:|")
    for name in arguments.models:
        model = hijp.load(name, "cpu")
        episodes = run_episodes(model, arguments.episodes)
        seconds = seconds_an_action(model, arguments.planners or [model.default_planner], episodes)
        search, steps = seconds.pop("cem"), sum(len(pictures) for _, pictures in episodes)
        for planner, own in seconds.items():
            print(f"| {name} | {planner} | {steps} | {1e3 * own:.3f} | {1e3 * search:.2f} | {search / own:.0f}× |")


if __name__ == "__main__":
    main()
