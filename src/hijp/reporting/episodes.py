"""The page's rollouts: each tier's clips, and one episode under two planners."""

import copy
import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from hijp.core.errors import HijpError
from hijp.evaluation.evaluate import choose_problems, run_batch
from hijp.evaluation.problems import Problems
from hijp.evaluation.rollout import Rollouts
from hijp.evaluation.tiers import TIERS
from hijp.model.model import Model
from hijp.planning.base import Planner, Proposal, Query, row_generators
from hijp.planning.cem import CemPlanner
from hijp.planning.imagination import follow
from hijp.reporting.media import VIDEO_PX, picture, video
from hijp.reporting.subjects import Subject
from hijp.tasks.base import Task

_PROBLEMS, _EXTREME_PROBLEMS, _FAN = 12, 50, 200
PLANNERS = {"HIJP": "inverse", "CEM": "cem"}


def tier_problems(subject: Subject) -> list[Problems]:
    """Those tiers that the subject's episodes are long enough for."""
    found, dataset = [], subject.dataset
    for name in TIERS if subject.task else ():
        assert subject.task
        count = _EXTREME_PROBLEMS if name == "extreme" else _PROBLEMS
        split = "test" if dataset is None or len(dataset.splits.test) else "validation"
        try:
            data = None if dataset is None else dataset.folder
            found += choose_problems(subject.model, subject.task, data, "held-out", split, [name], count, 0)[0]
        except HijpError:
            continue
    return found


def tier_clips(subject: Subject, problems: Problems) -> list[dict[str, Any]]:
    """The longest success, and the first failure on the extreme tier or where nothing succeeds."""
    model, task = subject.model, subject.task
    assert task
    rollouts = run_batch(task, model, model.default_planner, None, 0, problems, slice(None))
    success, rows = rollouts.success, {}
    if success.any():
        rows["longest success"] = int(np.where(success, rollouts.steps, -1).argmax())
    if not success.all() and (problems.tier.name == "extreme" or not rows):
        rows["failure"] = int(success.argmin())
    clips = []
    for kind, row in rows.items():
        latents, goal = _latents(model, task, rollouts, row), model.encode(task.render(problems.goals[[row]]))
        distances = np.linalg.norm(latents - goal, axis=1)
        clips.append(
            _clip(task, problems.goals[row], rollouts, row)
            | {"task": subject.label, "tier": problems.tier.name, "kind": kind, "planner": model.default_planner}
            | {"tally": f"{success.sum()} of {len(success)}", "goal": _goal_picture(task, problems, row)}
            | {"distances": np.round(distances / max(distances[0], 1e-6), 3).tolist()}
        )
    return clips


def two_planners(subject: Subject, problems: Problems) -> dict[str, Any]:
    """The problem that the inverse planner takes longest to solve, under it and under CEM."""
    model, task = subject.model, subject.task
    assert task
    trial = run_batch(task, model, "inverse", None, 0, problems, slice(None))
    frame = task.render(problems.starts[:1])
    plan_steps = model.plan(frame, frame, "inverse").execute_steps
    row = int(np.where(trial.success, trial.steps, -1).argmax())
    sides, paths, plans = [], {}, {}
    for label, name in PLANNERS.items():
        watched = copy.copy(model)
        watched.planners = {name: (watch := _Watch(model.planners[name]))}
        rollouts = run_batch(task, watched, name, None, 0, problems, slice(row, row + 1))
        paths[label], plans[label] = _latents(model, task, rollouts, 0), watch.plans
        transitions = np.cumsum([proposal.transitions for _, proposal, _ in watch.plans]).tolist()
        seconds = np.cumsum([each for *_, each in watch.plans]).tolist()
        counts = {"label": label, "transitions": transitions, "seconds": seconds}
        sides.append(_clip(task, problems.goals[row], rollouts, 0) | counts)
    goal = model.encode(task.render(problems.goals[[row]]))
    return {
        "task": subject.label,
        "tier": problems.tier.name,
        "goal": _goal_picture(task, problems, row),
        "plan_steps": plan_steps,
        "replans": max(map(len, plans.values())),
        "sides": sides,
        **_plane(model, paths, plans, goal, plan_steps),
    }


@dataclass
class _Watch:
    """A planner that notes what it is asked, what it answers and how long it takes."""

    planner: Planner
    plans: list[tuple[Query, Proposal, float]] = field(default_factory=list)

    def __call__(self, query: Query) -> Proposal:
        started = time.perf_counter()
        proposal = self.planner(query)
        self.plans.append((query, proposal, time.perf_counter() - started))
        return proposal


def _plane(
    model: Model, paths: dict[str, np.ndarray], plans: dict[str, list], goal: np.ndarray, plan_steps: int
) -> dict:
    """Every line of the latent chart, on the two principal axes of both paths and the goal."""
    seen = np.concatenate([*paths.values(), goal])
    _, lengths, axes = np.linalg.svd(seen - seen.mean(0), full_matrices=False)
    lines: list[dict[str, Any]] = []

    def add(kind: str, planner: str, replan: int, latents: np.ndarray) -> None:
        x, y = np.round((latents[:, : seen.shape[1]] - seen.mean(0)).astype(float) @ axes[:2].T, 2).T.tolist()
        facts = {"line": len(lines), "kind": kind, "planner": planner, "replan": replan}
        lines.append(facts | {"x": x, "y": y, "order": list(range(len(x)))})

    add("goal", "", 0, goal)
    add("start", "", 0, paths["HIJP"][:1])
    for label, own in plans.items():
        for replan, (query, proposal, _) in enumerate(own):
            add("executed", label, replan, paths[label][replan * plan_steps : (replan + 1) * plan_steps + 1])
            add("imagined", label, replan, proposal.latents[0].numpy())
            for rollout in _first_samples(model, query) if label == "CEM" else ():
                add("fan", label, replan, rollout)
    return {"lines": lines, "variance_share": float((lengths[:2] ** 2).sum() / (lengths**2).sum())}


@torch.inference_mode()
def _first_samples(model: Model, query: Query) -> np.ndarray:
    """The latents (200, H + 1, D) of the first sequences that CEM drew for this query."""
    cem = model.planners["cem"]
    assert isinstance(cem, CemPlanner)
    draws = torch.randn(cem.samples, cem.horizon_chunks, len(cem.bounds.low), generator=row_generators(query)[0])[:_FAN]
    past = None if query.past is None else query.past.expand(len(draws), -1, -1)
    latents = follow(cem.predictor, query.latent.expand(len(draws), -1), past, cem.bounds.clip(draws))
    return torch.stack(latents, 1).numpy()


def _clip(task: Task, goal: np.ndarray, rollouts: Rollouts, row: int) -> dict[str, Any]:
    steps, success = int(rollouts.steps[row]), bool(rollouts.success[row])
    frames = task.render(rollouts.states[row, : steps + 1], VIDEO_PX)
    return {
        "video": video(frames),
        "steps": steps,
        "success": success,
        "caveat": task.caveat(rollouts.states[row, steps], goal) if success else None,
    }


def _latents(model: Model, task: Task, rollouts: Rollouts, row: int) -> np.ndarray:
    return model.encode(task.render(rollouts.states[row, : rollouts.steps[row] + 1]))


def _goal_picture(task: Task, problems: Problems, row: int) -> str:
    return picture(task.render(problems.goals[[row]], VIDEO_PX)[0])
