"""The page's rollouts: a few problems of each kind under a model's own planner, and clips of them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from hijp.core.errors import HijpError
from hijp.core.images import data_address, picture_address
from hijp.evaluation.evaluate import choose_problems, run_batch
from hijp.evaluation.offline import judged_episodes, open_for
from hijp.evaluation.problems import Problems, draw_apart
from hijp.evaluation.recordings import Viewer, Windows
from hijp.evaluation.rollout import Rollouts
from hijp.evaluation.strip import draw_strip
from hijp.evaluation.summary import first_passes
from hijp.evaluation.tiers import TIERS
from hijp.evaluation.views import disturbed_views
from hijp.planning.base import HORIZON_CHUNKS
from hijp.reporting.media import VIDEO_PX, video
from hijp.reporting.subjects import Subject
from hijp.tasks.base import Task

_PROBLEMS, _EXTREME_PROBLEMS = 12, 50


@dataclass(frozen=True)
class Trial:
    """Some problems, and how the subject did on them."""

    label: str
    problems: Problems
    rollouts: Rollouts
    disturb: str | None = None


def tier_trials(subject: Subject) -> list[Trial]:
    """One for each tier that the subject's episodes are long enough for."""
    trials, dataset = [], subject.dataset
    split = "test" if dataset is None or len(dataset.splits.test) else "validation"
    data = None if dataset is None else dataset.folder
    for name in TIERS if subject.task else ():
        assert subject.task
        count = _EXTREME_PROBLEMS if name == "extreme" else _PROBLEMS
        with suppress(HijpError):
            (problems,), _ = choose_problems(subject.model, subject.task, data, "held-out", split, [name], count, 0)
            trials.append(_run(subject, f"{name} tier", problems, count))
    return trials


def further_trials(subject: Subject, last: Trial) -> Iterator[Trial]:
    """The last tier through disturbed cameras, and goals that are drawn apart from the start."""
    assert subject.task
    yield _run(subject, f"{last.label}, disturbed camera", last.problems, _PROBLEMS, "all")
    if "any" in subject.task.goal_sets():
        with suppress(HijpError):
            yield _run(subject, "any goal", draw_apart(subject.task, "any", _PROBLEMS, 0, "test"), _PROBLEMS)


def clips(subject: Subject, trial: Trial) -> Iterator[dict[str, Any]]:
    """The longest success, and the first failure."""
    model, task, success = subject.model, subject.task, trial.rollouts.success
    assert task
    rows = {"longest success": int(np.where(success, trial.rollouts.steps, -1).argmax())} if success.any() else {}
    rows |= {} if success.all() else {"a failure": int(success.argmin())}
    for kind, row in rows.items():
        states, goal = _states_of(trial.rollouts, row), trial.problems.goals[row]
        seen = task.render(np.vstack([states, goal]))
        if views := disturbed_views(task, trial.disturb, 0, trial.problems, slice(row, row + 1)):
            seen = np.stack([*map(views[0].episode, seen, range(len(states))), views[0].goal(seen[-1])])
        shown = seen.repeat(2, 1).repeat(2, 2) if views else task.render(np.vstack([states, goal]), VIDEO_PX)
        latents = model.encode(seen)
        distances = np.linalg.norm(latents[:-1] - latents[-1], axis=1).astype(float)
        yield outcome(task, states, goal, bool(success[row])) | {
            "title": f"{trial.label}: {kind}",
            "video": video(shown[:-1]),
            "goal": picture_address(shown[-1], "png"),
            "disturbed": bool(views),
            "tally": f"{success.sum()} of {len(success)}",
            "distances": np.round(100 * distances / max(distances[0], 1e-6), 1).tolist(),
        }


def imagined_plans(subject: Subject) -> str | None:
    """In place of clips, for a model with a dataset and no simulator: a picture of a few plans from recorded frames."""
    if subject.task or subject.dataset is None:
        return None
    model, dataset = subject.model, open_for(subject.model, subject.dataset.folder)
    far_steps, (_, episodes, _) = (
        HORIZON_CHUNKS * model.spec.actions.chunk_steps,
        judged_episodes(model, dataset, "test"),
    )
    windows = Windows.spanning(dataset, episodes, far_steps, _PROBLEMS, 0)
    strip = draw_strip(Viewer(model, dataset, model.default_planner, 0), windows, far_steps) if windows else None
    return data_address("image/png", strip) if strip else None


def _states_of(rollouts: Rollouts, row: int) -> np.ndarray:
    return rollouts.states[row, : rollouts.steps[row] + 1]


def outcome(task: Task, states: np.ndarray, goal: np.ndarray, success: bool) -> dict[str, Any]:
    caveat = task.caveat(states[-1], goal) if success else task.describe_miss(states[-1], goal)
    return {"steps": len(states) - 1, "success": success, "caveat": caveat}


def _run(subject: Subject, label: str, problems: Problems, count: int, disturb: str | None = None) -> Trial:
    model, task = subject.model, subject.task
    assert task
    rollouts = run_batch(task, model, model.default_planner, None, 0, problems, slice(count), disturb=disturb)
    reached = first_passes(problems.tests(task)[0], rollouts.states, problems.goals[:count])  # Some go on after it.
    return Trial(label, problems, replace(rollouts, steps=np.where(reached < 0, rollouts.steps, reached)), disturb)
