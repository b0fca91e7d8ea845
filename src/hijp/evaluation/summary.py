"""Turning one tier's rollouts into its part of a result record."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from hijp.evaluation.problems import Problems
from hijp.evaluation.rollout import Rollouts
from hijp.results.intervals import success_interval
from hijp.tasks.base import Task
from hijp.tasks.goals import Test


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
    measured = [value for value in jerks if value is not None]
    states = joined("states")[:, : steps.max() + 1]
    diagnostics = task.diagnostics(states[:, -1], problems.goals)
    totals = ("replans", "transitions", "planning_seconds", "simulation_seconds")
    drawn = problems.goal_set
    stricter, words = (drawn.stricter, drawn.stricter_words) if drawn else (task.stricter_success, task.stricter_test)
    strict = success & (first_passes(stricter, states, problems.goals) >= 0) if stricter and words else None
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
            "jerk": [None if value is None else round(value, 4) for value in jerks],
            "latent_progress": [latent_progress(trace) for trace in joined("latent_distances")],
            **{name: np.round(values, 4).tolist() for name, values in diagnostics.items()},
        },
    }
    if strict is not None:
        interval = list(success_interval(strict, problems.groups))
        tier["strict"] = {"test": words, "successes": int(strict.sum()), "interval": interval}
        tier["outcomes"]["strict_success"] = strict.tolist()
    return tier


def first_passes(test: Test, states: np.ndarray, goals: np.ndarray) -> np.ndarray:
    """The first step (N,) at which each episode's states (N, T, S) pass a test, or -1."""
    firsts = np.full(len(states), -1)
    for step in range(states.shape[1]):
        if len(rows := np.flatnonzero(firsts < 0)):
            firsts[rows[test(states[rows, step], goals[rows])]] = step
    return firsts
