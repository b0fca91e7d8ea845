"""What a log can show of a model: its error beside the floors', its use of the goal, and how it moves."""

from typing import Any

import numpy as np

from hijp.core.seeding import stream
from hijp.evaluation import motions
from hijp.evaluation.joints import Joints
from hijp.evaluation.log_floors import WITH_PAST, WITHOUT_PAST, Lessons, guess_chunks
from hijp.evaluation.recordings import Viewer, Windows
from hijp.evaluation.replays import replay_episodes
from hijp.evaluation.visibility import visibility

_RESAMPLES = 1000
Figure = dict[str, Any]
"""A `value`, and its 95% `interval`, which is None where there is one group."""


def measure(
    viewer: Viewer, windows: Windows, far_steps: int, lessons: Lessons | None, deviations: np.ndarray, joints: Joints
) -> dict[str, Any]:
    """Every figure. Errors are means over two goals, one chunk and `far_steps` ahead, on the same windows.

    They are given in each joint's `deviations` (A,), and under `weighted` by how far each joint moves.
    """
    k, episodes, figures = viewer.chunk_steps, np.unique(windows.episodes), _Figures(windows.groups)
    recorded, goals = windows.actions(0, k), [windows.later(k), windows.later(far_steps)]
    variants = {"model": False, **({"model_with_past": True} if viewer.past_steps else {})}
    fullest, scales = list(variants)[-1], np.stack([deviations, joints.error_scale])

    def planned(viewer: Viewer) -> dict[str, np.ndarray]:
        """(2, N, k, A) for each variant."""
        return {
            name: np.stack([viewer.first_chunks(windows, goal, with_past=with_past) for goal in goals])
            for name, with_past in variants.items()
        }

    plans, floors = planned(viewer), guess_chunks(windows, lessons, k, scales)
    clean = planned(Viewer(viewer.model, windows.dataset, viewer.planner, viewer.seed)) if viewer.disturb else {}
    names = [name for name in (*WITHOUT_PAST, *WITH_PAST) if name in floors]
    pairs, misled = [("model" if name in WITHOUT_PAST else fullest, name) for name in names], {}
    if (others := _from_other_groups(goals, viewer.seed)) is not None:
        misled["model_with_other_goal"] = np.stack([viewer.first_chunks(windows, goal) for goal in others])
        pairs.append(("model_with_other_goal", "model"))

    def scored(number: int) -> dict[str, Any]:
        """The errors in the scale with this number."""

        def by_joint(chunks: np.ndarray) -> np.ndarray:
            return (np.abs(chunks - recorded) / scales[number]).reshape(-1, *recorded.shape).mean((0, 2))

        guesses = plans | {name: floors[name][number] for name in names} | misled
        misses = {name: by_joint(chunks) for name, chunks in guesses.items()}
        errors = {name: rows.mean(1) for name, rows in misses.items()}
        found: dict[str, Any] = {
            "errors": {name: figures.mean(rows) for name, rows in errors.items()},
            "errors_by_goal": {name: [float(by_joint(rows).mean()) for rows in both] for name, both in plans.items()},
            "changes": [
                {"of": name, "from": base, **figures.change(errors[name], errors[base])} for name, base in pairs
            ],
            "joints": {"names": joints.names, "errors": {name: rows.mean(0).tolist() for name, rows in misses.items()}},
        }
        for name, chunks in clean.items():
            error = by_joint(chunks).mean(1)
            rise = {"error": figures.mean(error), "rise": figures.change(errors[name], error)}
            found.setdefault("clean", {})[name] = rise
        return found

    return {
        "windows": len(windows),
        "episodes": len(episodes),
        "groups": len(np.unique(windows.groups)),
        "goal_offsets_steps": [k, far_steps],
        **scored(0),
        "weighted": scored(1) | {"travel": joints.travel.tolist(), "moves": joints.moves.tolist()},
        "held_at_rest": (~joints.speeds).tolist(),
        "start": motions.first_actions(viewer, episodes, joints),
        "join": motions.joins(windows, plans[fullest], joints),
        "rest": motions.rest(viewer, windows, joints),
        "visibility": visibility(viewer, windows, lessons, joints),
        **replay_episodes(viewer, windows),
    }


class _Figures:
    """Means of columns (N,), with intervals from resampling whole groups (N,)."""

    def __init__(self, groups: np.ndarray) -> None:
        self._groups = np.unique(groups, return_inverse=True)[1]
        count = self._groups.max() + 1
        self._draws = np.vstack([np.arange(count), stream(0, "bootstrap").integers(count, size=(_RESAMPLES, count))])

    def mean(self, values: np.ndarray) -> Figure:
        return self._figure(self._means(values))

    def change(self, values: np.ndarray, base: np.ndarray) -> Figure:
        """How far one mean lies above another, as a share of it."""
        return self._figure((self._means(values) - (bases := self._means(base))) / np.maximum(bases, 1e-9))

    def _means(self, values: np.ndarray) -> np.ndarray:
        """That of the groups as they are, and then that of each resample."""
        return np.bincount(self._groups, values)[self._draws].sum(1) / np.bincount(self._groups)[self._draws].sum(1)

    def _figure(self, values: np.ndarray) -> Figure:
        interval = np.quantile(values[1:], [0.025, 0.975]).tolist() if self._groups.any() else None
        return {"value": float(values[0]), "interval": interval}


def _from_other_groups(goals: list[Windows], seed: int) -> list[Windows] | None:
    """For each window, the goals of a random window of another group. None where there is one group."""
    groups, rng = goals[0].groups, stream(seed, "other goals")
    if len(np.unique(groups)) == 1:
        return None
    rows = np.arange(len(groups))
    while (same := groups[rows] == groups).any():
        rows[same] = rng.integers(len(groups), size=same.sum())
    return [each[rows] for each in goals]


def summarise_errors(windows: Windows, errors: dict[str, np.ndarray]) -> dict[str, Any]:
    """A row of a record's tables: the means of errors (N,), with intervals where there are several groups."""
    figures = _Figures(windows.groups)
    means = {name: figures.mean(each) for name, each in errors.items()}
    return {
        "windows": len(windows),
        "groups": len(np.unique(windows.groups)),
        "errors": {name: each["value"] for name, each in means.items()},
        "intervals": {name: each["interval"] for name, each in means.items() if each["interval"]},
    }
