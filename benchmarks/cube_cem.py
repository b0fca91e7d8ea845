"""Why search fails on Cube: each way of planning 25 steps, as the predictor imagines it and as it really ends.

python benchmarks/cube_cem.py [MODEL] [--problems 60]

The rows called `search` come from a CEM written apart from hijp's, with one choice changed in each.
"""

import argparse
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

import hijp
from hijp.core.hardware import describe_machine
from hijp.evaluation.evaluate import choose_problems, task_of
from hijp.results.intervals import wilson_interval
from hijp.tasks.cube.task import CUBE_POSITION

CHUNKS, SAMPLES, ITERATIONS, ELITES = 5, 300, 30, 30
ON_TABLE_M, LIFTED_M = 0.025, 0.04
CUBE_POSE = slice(14, 21)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("model", nargs="?", default="cube")
parser.add_argument("--problems", type=int, default=60)
arguments = parser.parse_args()
torch.set_grad_enabled(False)
torch.manual_seed(0)
model = hijp.load(arguments.model, "cpu")
model.use_graphs(False)
task, space = task_of(model), model.spec.actions
k, mean, scale = space.chunk_steps, torch.tensor(space.mean), torch.tensor(space.scale)
(problems,), _ = choose_problems(model, task, None, "held-out", "validation", [CHUNKS * k], arguments.problems, 0)
pictures = task.render(problems.starts), task.render(problems.goals)
starts, goals = (torch.from_numpy(model.encode(each)) for each in pictures)
on_table = problems.starts[:, CUBE_POSITION][:, 2] < ON_TABLE_M


def imagine(latents: Tensor, actions: Tensor) -> Tensor:
    """Where the predictor takes latents (N, D) under actions (N, 25, A), with no past actions known."""
    nothing = (torch.zeros(len(latents), *each) for each in ([0], [model.spec.past_steps, space.size], [1]))
    state = model.method.state(latents, *nothing)
    for chunk in ((actions - mean) / scale).reshape(len(actions), CHUNKS, -1).unbind(1):
        state = model.method.dynamics(state, chunk)
    return state[:, : latents.shape[1]]


def search(to_actions: Callable[[Tensor], Tensor], draws: int = CHUNKS * k) -> np.ndarray:
    """CEM from a unit Gaussian over `draws` vectors, which `to_actions` turns into 25 actions."""
    plans = []
    for start, goal in zip(starts, goals, strict=True):
        centre, deviation = torch.zeros(1, draws, space.size), torch.ones(1, draws, space.size)
        for _ in range(ITERATIONS):
            candidates = centre + deviation * torch.randn(SAMPLES, draws, space.size)
            cost = (imagine(start.expand(SAMPLES, -1), to_actions(candidates)) - goal).square().sum(1)
            deviation, centre = torch.std_mean(candidates[cost.argsort()[:ELITES]], 0, keepdim=True)
        plans.append(to_actions(centre)[0])
    return torch.stack(plans).numpy()


def left(latents: Tensor) -> float:
    """The median share of the squared latent distance that is left."""
    return float(((latents - goals).square().sum(1) / (starts - goals).square().sum(1)).median())


def latents_of(states: np.ndarray) -> Tensor:
    return torch.from_numpy(model.encode(task.render(states)))


def rate(outcomes: np.ndarray) -> str:
    low, high = wilson_interval(outcomes.sum(), len(outcomes))
    return f"{outcomes.sum()} ({low:.0%} to {high:.0%})"


def report(name: str, actions: np.ndarray) -> None:
    simulator = task.simulator(len(problems))
    simulator.restore(problems.starts)
    states = np.stack([simulator.step(each) for each in actions.swapaxes(0, 1)])
    solved = np.any([task.success(each, problems.goals) for each in states], 0)
    lifted = states[:, on_table, CUBE_POSITION][..., 2].max(0) > LIFTED_M
    gripper_cm = 100 * np.median(task.diagnostics(states[-1], problems.goals)["gripper_distance_m"])
    costs = left(imagine(starts, torch.from_numpy(actions).float())), left(latents_of(states[-1]))
    figures = [*(f"{each:.3f}" for each in costs), f"{gripper_cm:.1f}", str(lifted.sum())]
    print("|", " | ".join([name, *figures, rate(solved[on_table]), rate(solved[~on_table])]), "|", flush=True)


print(describe_machine())
print(f"{on_table.sum()} problems start with the cube on the table, and {(~on_table).sum()} with it in the air.")
arm_only = problems.goals.copy()
arm_only[:, CUBE_POSE] = problems.starts[:, CUBE_POSE]
print(f"With the arm as in the goal and the cube unmoved, {left(latents_of(arm_only)):.3f} of the cost is left.")
print("| Plan | imagined cost | real cost | gripper, cm | lifted | solved from the table | solved from the air |")
report("recorded actions", problems.recorded_actions)
report("recorded actions, gripper held open", np.where(np.arange(5) == 4, -1, problems.recorded_actions))
for planner in ("inverse", "cem"):
    report(f"`{planner}`", model.plan(*pictures, planner).actions)
report("search, unbounded", search(lambda draws: mean + scale * draws))
report("search, in raw actions", search(lambda draws: draws.clamp(-1, 1)))
report("search, half as wide", search(lambda draws: (mean + scale * draws / 2).clamp(-1, 1)))
report(
    "search, one action a chunk",
    search(lambda draws: (mean + scale * draws).clamp(-1, 1).repeat_interleave(k, 1), CHUNKS),
)
