"""One problem under a model's own planner and under CEM, as one video and one chart of latent paths."""

from typing import Any, NamedTuple

import numpy as np

from hijp.evaluation.timed_controller import TimedController
from hijp.model.model import Model
from hijp.reporting.episodes import Trial, outcome
from hijp.reporting.media import VIDEO_PX, abreast, video
from hijp.reporting.subjects import Subject
from hijp.results.labels import row_label
from hijp.tasks.base import Task


class _Episode(NamedTuple):
    side: dict[str, Any]
    """What the page says of it."""
    states: np.ndarray
    plans: dict[int, np.ndarray]
    """The imagined latents (H + 1, D) of each plan, by the step at which it was made."""


def two_planners(subject: Subject, trial: Trial) -> dict[str, Any] | None:
    """On the trial's success of median length, where it has one. None for a model that lacks either planner."""
    model, task, problems = subject.model, subject.task, trial.problems
    assert task
    if model.default_planner == "cem" or "cem" not in model.planners:
        return None
    solved = sorted(np.flatnonzero(trial.rollouts.success), key=lambda row: trial.rollouts.steps[row])
    row = int(solved[len(solved) // 2]) if solved else 0
    start, goal, planners = problems.starts[row], problems.goals[row], (model.default_planner, "cem")
    episodes = [_play(model, task, planner, start, goal, problems.tier.budget_steps) for planner in planners]
    clips = [task.render(states, VIDEO_PX) for states in (*(episode.states for episode in episodes), goal[None])]
    return {
        "tier": problems.tier.name,
        "steps": max(map(len, clips)) - 1,
        "video": video(abreast(clips)),
        "sides": [episode.side for episode in episodes],
        **_plane(model, task, episodes, goal),
    }


def _play(model: Model, task: Task, planner: str, start: np.ndarray, goal: np.ndarray, budget_steps: int) -> _Episode:
    timed, simulator = TimedController(model, planner, task.render(goal[None])[0], 0, budget_steps), task.simulator(1)
    simulator.restore(start[None])
    controller, states, plans, costs, success = timed.controller, [start], {}, list[str](), False
    while len(costs) < budget_steps and not success:
        replans, action = controller.will_replan, timed(task.render(states[-1][None])[0])
        if replans and timed.plan.latents is not None:
            plans[len(costs)] = timed.plan.latents
        made = f"{controller.replans} plan{'s' * (controller.replans != 1)}, {1000 * timed.seconds:,.0f} ms"
        costs.append(f"{made}\n{controller.transitions:,} predictor calls")
        states.append(simulator.step(action[None])[0])
        success = bool(task.success(states[-1][None], goal[None])[0])
    label = row_label({"method": model.method.name, "planner": planner, "default_planner": model.default_planner})
    path = np.array(states)
    return _Episode({"label": label, "costs": costs} | outcome(task, path, goal, success), path, plans)


def _plane(model: Model, task: Task, episodes: list[_Episode], goal: np.ndarray) -> dict[str, Any]:
    """Every line of the latent chart, on the two principal axes of both paths and the goal."""
    paths = [model.encode(task.render(episode.states)) for episode in episodes]
    seen = np.concatenate([*paths, model.encode(task.render(goal[None]))])
    _, lengths, axes = np.linalg.svd(seen - seen.mean(0), full_matrices=False)
    lines: list[dict[str, Any]] = []

    def add(kind: str, latents: np.ndarray, planner: str = "", first: int = 0, end: int = 0) -> None:
        x, y = np.round((latents - seen.mean(0)).astype(float) @ axes[:2].T, 3).T.tolist()
        facts = {"line": len(lines), "kind": kind, "planner": planner, "first": first, "end": end}
        lines.append(facts | {"x": x, "y": y, "order": list(range(len(x)))})

    add("goal", seen[-1:])
    add("start", seen[:1])
    for (side, _, plans), path in zip(episodes, paths, strict=True):
        add("executed", path, side["label"], end=side["steps"])
        for first, end in zip(plans, [*list(plans)[1:], side["steps"]], strict=False):
            add("imagined", plans[first], side["label"], first, end)
    return {"lines": lines, "variance_share": float((lengths[:2] ** 2).sum() / (lengths**2).sum())}
