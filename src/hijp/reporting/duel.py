"""One problem under a model's own planner and under CEM, as one video and one chart of latent paths."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from hijp.evaluation.evaluate import run_batch
from hijp.model.model import Model
from hijp.planning.base import HORIZON_CHUNKS, Query, row_generators
from hijp.planning.cem import CemPlanner
from hijp.planning.imagination import follow
from hijp.reporting.episodes import Trial, outcome, states_of
from hijp.reporting.media import VIDEO_PX, abreast, video
from hijp.reporting.subjects import Subject
from hijp.reporting.watching import Noted, watched

_FAN = 200


def two_planners(subject: Subject, trial: Trial) -> dict[str, Any] | None:
    """On the trial's success of median length, where it has one. None for a model that lacks either planner."""
    model, task, problems = subject.model, subject.task, trial.problems
    assert task
    if model.default_planner == "cem" or not isinstance(model.planners.get("cem"), CemPlanner):
        return None
    solved = sorted(np.flatnonzero(trial.rollouts.success), key=lambda row: trial.rollouts.steps[row])
    row = int(solved[len(solved) // 2]) if solved else 0
    goal, sides, states, plans = problems.goals[[row]], [], [], []
    for name in (model.default_planner, "cem"):
        own, noted = watched(model, name)
        rollouts = run_batch(task, own, name, None, 0, problems, slice(row, row + 1))
        states.append(states_of(rollouts, 0))
        plans.append({problems.tier.budget_steps - (each.query.steps_left or 0): each for each in noted})
        side = {"label": f"{subject.method_label} {'under CEM' if name == 'cem' else name}", "planner": name}
        sides.append(side | outcome(task, states[-1], goal[0], bool(rollouts.success[0])))
    steps = max(map(len, states)) - 1
    paths = [model.encode(task.render(each)) for each in states]
    return {
        "tier": problems.tier.name,
        "steps": steps,
        "video": video(abreast([task.render(each, VIDEO_PX) for each in (*states, goal)])),
        "sides": [side | {"costs": _costs(own, steps)} for side, own in zip(sides, plans, strict=True)],
        **_plane(model, sides, paths, plans, model.encode(task.render(goal))),
    }


def _costs(plans: dict[int, Noted], steps: int) -> list[str]:
    """For each step, the totals of the plans that have been made by then."""
    made = ([each for first, each in plans.items() if first <= step] for step in range(steps + 1))
    return [
        f"{len(own)} plan{'s' * (len(own) != 1)}, {1000 * sum(each.seconds for each in own):,.1f} ms\n"
        f"{sum(each.proposal.transitions for each in own):,} predictor calls"
        for own in made
    ]


@torch.inference_mode()
def _plane(
    model: Model, sides: list[dict], paths: list[np.ndarray], plans: list[dict[int, Noted]], goal: np.ndarray
) -> dict[str, Any]:
    """Every line of the latent chart, on the two principal axes of both paths and the goal."""
    seen = np.concatenate([*paths, goal])
    _, lengths, axes = np.linalg.svd(seen - seen.mean(0), full_matrices=False)
    lines: list[dict[str, Any]] = []

    def add(kind: str, latents: np.ndarray, planner: str = "", first: int = 0, end: int = 0) -> None:
        x, y = np.round((latents[:, : seen.shape[1]] - seen.mean(0)).astype(float) @ axes[:2].T, 2).T.tolist()
        facts = {"line": len(lines), "kind": kind, "planner": planner, "first": first, "end": end}
        lines.append(facts | {"x": x, "y": y, "order": list(range(len(x)))})

    add("goal", goal)
    add("start", paths[0][:1])
    for side, path, own in zip(sides, paths, plans, strict=True):
        add("executed", path, side["label"], end=side["steps"])
        planner = model.planners[side["planner"]]
        for (first, (query, proposal, _)), end in zip(own.items(), [*list(own)[1:], side["steps"]], strict=True):
            if proposal.latents is None or proposal.latents.shape[1] <= HORIZON_CHUNKS:  # It was asked for one chunk.
                proposal = planner(replace(query, wanted_chunks=HORIZON_CHUNKS, schedule=None))
            if proposal.latents is not None:
                add("imagined", proposal.latents[0].numpy(), side["label"], first, end)
            for rollout in _first_samples(planner, query) if isinstance(planner, CemPlanner) else ():
                add("fan", rollout, side["label"], first, end)
    return {"lines": lines, "variance_share": float((lengths[:2] ** 2).sum() / (lengths**2).sum())}


def _first_samples(cem: CemPlanner, query: Query) -> np.ndarray:
    """The latents (200, H + 1, D) of the first sequences that CEM drew for this query."""
    draws = torch.randn(cem.samples, cem.horizon_chunks, len(cem.bounds.low), generator=row_generators(query)[0])[:_FAN]
    past = None if query.past is None else query.past.expand(len(draws), -1, -1)
    latents = follow(cem.predictor, query.latent.expand(len(draws), -1), past, cem.bounds.clip(draws))
    return torch.stack(latents, 1).numpy()
