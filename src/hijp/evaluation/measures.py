"""What a log can show of a model: its error beside the floors', its use of the goal, its rest and its joins."""

from collections.abc import Callable
from typing import Any

import numpy as np

from hijp.core.seeding import stream
from hijp.evaluation.log_floors import WITH_PAST, WITHOUT_PAST
from hijp.evaluation.recordings import Viewer, Windows

_RESAMPLES = 1000
Figure = dict[str, Any]
"""A `value`, and its 95% `interval`, which is None where there is one group."""


def measure(
    viewer: Viewer, windows: Windows, far_steps: int, floors: dict[str, np.ndarray], scale: np.ndarray
) -> dict[str, Any]:
    """Every figure, on the same windows. Errors are means over two goals: one chunk ahead, and `far_steps` ahead."""
    k, dataset, figures = viewer.chunk_steps, windows.dataset, _Figures(windows.groups)
    recorded, goals = windows.actions(0, k), [windows.later(k), windows.later(far_steps)]
    variants = {"model": False, **({"model_with_past": True} if viewer.past_steps else {})}

    def planned(viewer: Viewer) -> dict[str, np.ndarray]:
        """(2, N, k, A) for each variant."""
        return {
            name: np.stack([viewer.first_chunks(windows, each, with_past=with_past) for each in goals])
            for name, with_past in variants.items()
        }

    def by_joint(chunks: np.ndarray) -> np.ndarray:
        return (np.abs(chunks - recorded) / scale).reshape(-1, *recorded.shape).mean((0, 2))

    plans = planned(viewer)
    guesses = plans | {name: floors[name] for name in (*WITHOUT_PAST, *WITH_PAST) if name in floors}
    if (others := _from_other_groups(goals, viewer.seed)) is not None:
        guesses["model_with_other_goal"] = np.stack([viewer.first_chunks(windows, each) for each in others])
    joints = {name: by_joint(chunks) for name, chunks in guesses.items()}
    errors = {name: each.mean(1) for name, each in joints.items()}
    fullest = list(variants)[-1]
    pairs = [("model" if name in WITHOUT_PAST else fullest, name) for name in guesses if name in floors]
    pairs += [("model_with_other_goal", "model")] if others else []
    own_steps = [np.abs(np.diff(dataset.episode(each).actions, axis=0)).max(1) for each in np.unique(windows.episodes)]
    names = dataset.metadata.action_names or [f"a[{i}]" for i in range(len(scale))]
    space = viewer.model.spec.actions
    held = space.held_at_rest or ([True] * len(scale) if space.relative else None)
    measures = {
        "windows": len(windows),
        "episodes": len(own_steps),
        "groups": len(np.unique(windows.groups)),
        "goal_offsets_steps": [k, far_steps],
        "errors": {name: figures.of(np.mean, each) for name, each in errors.items()},
        "errors_by_goal": {name: [float(by_joint(each).mean()) for each in own] for name, own in plans.items()},
        "changes": [
            {"of": name, "from": base, **figures.of(_change, errors[name], errors[base])} for name, base in pairs
        ],
        "rest": {
            name: _rest(figures, viewer.first_chunks(windows, windows, with_past=with_past), plans[name][1], held)
            for name, with_past in variants.items()
        },
        "held_at_rest": held,
        "join": {
            "plan": figures.of(np.median, np.abs(plans[fullest][:, :, 0] - windows.actions(-1, 0)[:, 0]).max(2).T),
            "log_95th_percentile": float(np.percentile(np.concatenate(own_steps), 95)),
        },
        "joints": {"names": list(names), "errors": {name: each.mean(0).tolist() for name, each in joints.items()}},
    }
    if viewer.disturb:
        clean = planned(Viewer(viewer.model, dataset, viewer.planner, viewer.seed))
        clean = {name: by_joint(chunks).mean(1) for name, chunks in clean.items()}
        measures["clean"] = {
            name: {"error": figures.of(np.mean, each), "rise": figures.of(_change, errors[name], each)}
            for name, each in clean.items()
        }
    return measures


class _Figures:
    """Statistics of columns (N, ...), with intervals from resampling whole groups (N,)."""

    def __init__(self, groups: np.ndarray) -> None:
        order = np.argsort(groups, kind="stable")
        self._members = np.split(order, np.unique(groups[order], return_index=True)[1][1:])

    def of(self, statistic: Callable[..., Any], *columns: np.ndarray) -> Figure:
        value, count = float(statistic(*columns)), len(self._members)
        if count == 1:
            return {"value": value, "interval": None}
        rng = stream(0, "bootstrap")
        draws = (rng.integers(count, size=count).tolist() for _ in range(_RESAMPLES))
        resamples = (np.concatenate([self._members[i] for i in draw]) for draw in draws)
        values = [statistic(*(each[rows] for each in columns)) for rows in resamples]
        return {"value": value, "interval": np.quantile(values, [0.025, 0.975]).tolist()}


def _change(values: np.ndarray, base: np.ndarray) -> float:
    """How far one mean lies above another, as a share of it."""
    return float((values.mean() - base.mean()) / max(base.mean(), 1e-9))


def _rest(figures: _Figures, at_goal: np.ndarray, far: np.ndarray, held: list[bool] | None) -> dict[str, Figure]:
    """The largest change of a joint within chunks (N, k, A), in the log's units. Speeds, not `held`, are summed."""
    places = (np.where(held or True, each, each.cumsum(1)) for each in (at_goal, far))
    small, large = (np.ptp(each, axis=1).max(1) for each in places)
    return {
        "own_goal": figures.of(np.median, small),
        "far_goal": figures.of(np.median, large),
        "ratio": figures.of(lambda a, b: np.median(a) / max(np.median(b), 1e-9), small, large),
    }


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
    means = {name: figures.of(np.mean, each) for name, each in errors.items()}
    return {
        "windows": len(windows),
        "groups": len(np.unique(windows.groups)),
        "errors": {name: each["value"] for name, each in means.items()},
        "intervals": {name: each["interval"] for name, each in means.items() if each["interval"]},
    }
