"""Turning one tier's rollouts into its part of a result record."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hijp.evaluation.problems import Problems
from hijp.evaluation.rollout import Rollouts
from hijp.results.intervals import success_interval
from hijp.tasks.base import Task


def jerk(actions: np.ndarray) -> float | None:
    """The mean of ‖a_t − 2a_{t−1} + a_{t−2}‖ over actions (T, A), or None if there are fewer than three."""
    return float(np.linalg.norm(np.diff(actions, 2, axis=0), axis=1).mean()) if len(actions) > 2 else None


def latent_progress(distances: np.ndarray) -> list[float] | None:
    """‖z_t − z_goal‖ / ‖z_0 − z_goal‖ at each chunk boundary, or None if the start has the goal's latent."""
    reached = distances[~np.isnan(distances)]
    return np.round(reached / reached[0], 3).tolist() if reached[0] > 1e-6 else None


def summarise(task: Task, problems: Problems, batches: Sequence[Rollouts]) -> dict[str, Any]:
    """The totals of a tier, and each episode's outcome in columns."""

    def joined(name: str) -> np.ndarray:
        return np.concatenate([getattr(batch, name) for batch in batches])

    success, steps = joined("success"), joined("steps")
    jerks = [jerk(actions[:taken]) for actions, taken in zip(joined("actions"), steps, strict=True)]
    measured = [each for each in jerks if each is not None]
    diagnostics = task.diagnostics(joined("states")[:, -1], problems.goals)
    totals = ("replans", "transitions", "planning_seconds", "simulation_seconds")
    strict = _strict_successes(task, joined("states"), steps, problems.goals) if task.stricter_test else None
    tier: dict[str, Any] = {
        "goal_offset_steps": problems.tier.goal_offset_steps,
        "budget_steps": problems.tier.budget_steps,
        "successes": int(success.sum()),
        "episodes": len(problems),
        "interval": list(success_interval(success, problems.groups)),
        "groups": len(np.unique(problems.groups)),
        "solved_at_start_share": problems.solved_at_start_share,
        "jerk": float(np.mean(measured)) if measured else None,
        "diagnostics": {name: float(values.mean()) for name, values in diagnostics.items()},
        **{name: sum(getattr(batch, name) for batch in batches) for name in totals},
        "problems_hash": problems.digest,
        "outcomes": {
            "episode": problems.episodes.tolist(),
            "start_step": problems.start_steps.tolist(),
            "group": [f"{group:016x}" for group in problems.groups.tolist()],
            "success": success.tolist(),
            "steps": steps.tolist(),
            "jerk": [None if each is None else round(each, 4) for each in jerks],
            "latent_progress": [latent_progress(each) for each in joined("latent_distances")],
            **{name: np.round(values, 4).tolist() for name, values in diagnostics.items()},
        },
    }
    if strict is not None:
        interval = list(success_interval(strict, problems.groups))
        tier["strict"] = {"test": task.stricter_test, "successes": int(strict.sum()), "interval": interval}
        tier["outcomes"]["strict_success"] = strict.tolist()
    return tier


def _strict_successes(task: Task, states: np.ndarray, steps: np.ndarray, goals: np.ndarray) -> np.ndarray:
    """Whether each episode passed both tests at once, at any of its states (N, budget + 1, S) up to its end."""
    passed = np.zeros(len(states), bool)
    for step in range(steps.max() + 1):
        if len(rows := np.flatnonzero(~passed & (step <= steps) & task.success(states[:, step], goals))):
            passed[rows] = task.meets_stricter_test(states[rows, step], goals[rows])
    return passed
