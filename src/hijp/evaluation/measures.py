"""What a log can show of a model: its error beside the floors', its use of the goal, and how it moves."""

from typing import Any

import numpy as np

from hijp.core.seeding import stream
from hijp.evaluation import motions
from hijp.evaluation.joints import Joints
from hijp.evaluation.log_floors import WITH_PAST, WITHOUT_PAST, FloorData, guess_chunks
from hijp.evaluation.recordings import Viewer, Windows, stacked
from hijp.evaluation.replays import replay_episodes
from hijp.evaluation.visibility import visibility
from hijp.results.intervals import percentile_interval, resampled_means

Figure = dict[str, Any]
"""A `value`, and its 95% `interval`, which is None where there is one group."""


def measure(
    viewer: Viewer,
    windows: Windows,
    far_steps: int,
    floor_data: FloorData | None,
    deviations: np.ndarray,
    joints: Joints,
) -> dict[str, Any]:
    """Every figure. Errors are means over two goals, one chunk and `far_steps` ahead, on the same windows.

    They are given in each joint's `deviations` (A,), and under `weighted` by how far each joint moves.
    """
    k, episodes, groups = viewer.chunk_steps, np.unique(windows.episodes), windows.groups
    recorded, goals = windows.actions(0, k), [windows.later(k), windows.later(far_steps)]
    variants = {"model": False, **({"model_with_past": True} if viewer.past_steps else {})}
    fullest, scales = list(variants)[-1], np.stack([deviations, joints.error_scale])

    def planned(viewer: Viewer) -> dict[str, np.ndarray]:
        """(2, N, k, A) for each variant."""
        return {
            name: np.stack([viewer.first_chunks(windows, goal, with_past=with_past) for goal in goals])
            for name, with_past in variants.items()
        }

    plans, floors = planned(viewer), guess_chunks(windows, floor_data, k, scales)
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
            "errors": {name: mean_figure(rows, groups) for name, rows in errors.items()},
            "errors_by_goal": {name: [float(by_joint(rows).mean()) for rows in both] for name, both in plans.items()},
            "changes": [
                {"of": name, "from": base, **_change(errors[name], errors[base], groups)} for name, base in pairs
            ],
            "joints": {"names": joints.names, "errors": {name: rows.mean(0).tolist() for name, rows in misses.items()}},
        }
        if number and len(windows.dataset.labels) > 1:
            found |= _by_label(viewer, windows, errors, joints.error_scale)
        for name, chunks in clean.items():
            error = by_joint(chunks).mean(1)
            rise = {"error": mean_figure(error, groups), "rise": _change(errors[name], error, groups)}
            found.setdefault("clean", {})[name] = rise
        return found

    return {
        "windows": len(windows),
        "episodes": len(episodes),
        "groups": len(np.unique(groups)),
        "goal_offsets_steps": [k, far_steps],
        **scored(0),
        "weighted": scored(1) | {"travel": joints.travel.tolist(), "moves": joints.moves.tolist()},
        "held_at_rest": (~joints.speeds).tolist(),
        "start": motions.first_actions(viewer, episodes, joints),
        "join": motions.joins(windows, plans[fullest], joints),
        "rest": motions.rest(viewer, windows, joints),
        "visibility": visibility(viewer, windows, floor_data, joints),
        **replay_episodes(viewer, windows),
    }


def _by_label(viewer: Viewer, windows: Windows, errors: dict[str, np.ndarray], scale: np.ndarray) -> dict[str, Any]:
    """Each label's errors, and how much larger the error is toward another label's goal than toward its own."""
    goals, labels, numbers = viewer.model.goals, windows.dataset.labels, windows.label_numbers
    named = np.flatnonzero(np.isin(numbers, [number for number, label in enumerate(labels) if label in goals]))
    toward, found = np.full((2, len(windows)), np.nan), dict[str, Any]()
    if len(named) and len(goals) > 1:
        pictures, places = list(goals.values()), {label: place for place, label in enumerate(goals)}
        right = np.array([places[labels[number]] for number in numbers[named]])
        other = (right + stream(viewer.seed, "other labels").integers(1, len(goals), len(right))) % len(goals)
        for rows in windows[named].batches():
            batch = windows[named[rows]]
            seen, recorded = viewer.pictures(batch, "observation"), batch.actions(0, viewer.chunk_steps)
            for side, chosen in enumerate((right[rows], other[rows])):
                plan = viewer.propose(seen, stacked([pictures[place] for place in chosen]), batch.readings).actions
                chunks = plan.take(np.arange(viewer.chunk_steps), 1, mode="clip")
                toward[side, named[rows]] = (np.abs(chunks - recorded) / scale).mean((1, 2))
        found["other_label_rise"] = _change(toward[1, named], toward[0, named], windows.groups[named])

    def mean(values: np.ndarray) -> float | None:
        return float(values.mean()) if len(values) and not np.isnan(values).any() else None

    found["labels"] = {}
    for number, label in enumerate(labels):
        is_own = numbers == number
        floors = (mean(errors[name][is_own]) for name in WITHOUT_PAST if name in errors and is_own.any())
        found["labels"][label] = {
            "episodes": len(np.unique(windows.episodes[is_own])),
            "model": mean(errors["model"][is_own]),
            "best_floor": min((error for error in floors if error is not None), default=None),
            "toward_its_goal": mean(toward[0, is_own]),
            "toward_another_label": mean(toward[1, is_own]),
        }
    return found


def mean_figure(values: np.ndarray, groups: np.ndarray) -> Figure:
    return _figure(values.mean(), resampled_means([[(values, groups)]]), groups)


def _change(values: np.ndarray, base: np.ndarray, groups: np.ndarray) -> Figure:
    """How far one mean lies above another, as a share of it."""
    means, bases = (np.append(rows.mean(), resampled_means([[(rows, groups)]])) for rows in (values, base))
    changes = (means - bases) / np.maximum(bases, 1e-9)
    return _figure(changes[0], changes[1:], groups)


def _figure(value: float, resampled: np.ndarray, groups: np.ndarray) -> Figure:
    return {"value": float(value), "interval": percentile_interval(resampled) if len(np.unique(groups)) > 1 else None}


def _from_other_groups(goals: list[Windows], seed: int) -> list[Windows] | None:
    """For each window, the goals of a random window of another group, and of its label if there is one.

    None where there is one group.
    """
    groups, labels, rng = goals[0].groups, goals[0].label_numbers, stream(seed, "other goals")
    if len(np.unique(groups)) == 1:
        return None
    rows = np.arange(len(groups))
    for label in np.unique(labels):
        is_own = labels == label
        pool = np.flatnonzero(is_own | (len(np.unique(groups[is_own])) == 1))
        while (same := is_own & (groups[rows] == groups)).any():
            rows[same] = pool[rng.integers(len(pool), size=same.sum())]
    return [goal[rows] for goal in goals]
