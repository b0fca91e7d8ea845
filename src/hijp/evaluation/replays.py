"""Held-out episodes shown to the controller step by step: when it says `reached`, and how often its guard holds."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from hijp.core.errors import HijpError
from hijp.data.numbering import spread
from hijp.evaluation.recordings import Viewer, Windows, only_row
from hijp.results.intervals import success_interval
from hijp.runtime.hijp_runtime import Pictures

_STEPS_PER_WINDOW = 20
_ON_TIME_SHARE = 0.75


@dataclass
class _Replay:
    """What the controller said at each of an episode's frames."""

    reached: list[bool | None]
    hold_reasons: list[str | None]


def replay_episodes(viewer: Viewer, windows: Windows) -> dict[str, Any]:
    """The measures `arrival` and `holds`, from as many of the windows' episodes as make 20 steps for each window."""
    dataset, episodes = viewer.dataset, np.unique(windows.episodes)
    if ends_at_goal := dataset.is_demonstration[episodes].any():  # A corrected attempt may end anywhere.
        episodes = episodes[dataset.is_demonstration[episodes]]
    count = max(1, int(_STEPS_PER_WINDOW * len(windows) / dataset.index["steps"][episodes].mean()))
    ends = Windows.first_and_last(dataset, episodes[spread(len(episodes), count)])[1]
    goals = {"typical_goal": viewer.typical_goals(ends.episodes) if ends_at_goal else {}}
    goals["own_goal"] = {row: only_row(viewer.pictures(ends[[row]], "goal"), 0) for row in range(len(ends))}
    replays = {
        name: [_replay(viewer, ends.episodes[row], goal) for row, goal in pictures.items()]
        for name, pictures in goals.items()
        if pictures
    }
    reasons = [reason for replay in replays["own_goal"] for reason in replay.hold_reasons]
    held = [reason for reason in reasons if reason]
    arrivals = {name: _arrivals(runs, ends.groups[list(goals[name])]) for name, runs in replays.items()}
    can_tell = any(reached is not None for replay in replays["own_goal"] for reached in replay.reached)
    return {
        "arrival": arrivals if can_tell else {},
        "holds": {
            "steps": len(reasons),
            "share": len(held) / len(reasons),
            "reason": max(dict.fromkeys(held), key=held.count, default=None),
        },
    }


def _replay(viewer: Viewer, episode: int, goal: Pictures) -> _Replay:
    """A frame is shown until the next is due, and the last one for a chunk, so that the controller plans from it."""
    frames, replay = Windows.of_episode(viewer.dataset, episode), _Replay([], [])
    shown_steps = [*np.diff(frames.steps), viewer.chunk_steps]
    try:
        controller = viewer.controller(goal)
        for (picture, readings), steps in zip(_observations(viewer, frames), shown_steps, strict=True):
            controller(picture, **readings)
            replay.hold_reasons.append(controller.hold_reason)
            reached = controller.reached
            for _ in range(steps - 1):
                controller(picture, **readings)
                reached = reached or controller.reached
            replay.reached.append(reached)
    except HijpError as refusal:  # A controller that refuses its goal or its first input never moves the robot.
        return _Replay([False] * len(frames), [str(refusal)] * len(frames))
    return replay


def _observations(viewer: Viewer, frames: Windows) -> Iterator[tuple[Pictures, dict[str, Any]]]:
    """Each frame's picture, with the readings and the past actions that the log has there.

    A controller that gives targets but reads no position must be told where the robot starts: at the first action.
    """
    least_steps = int(viewer.dataset.joint_positions is None and not viewer.speeds.all())
    for batch in (frames[rows] for rows in frames.batches()):
        pictures, readings = viewer.pictures(batch, "observation", steady=True), batch.readings
        past = batch.actions(-max(viewer.past_steps, 1), 0)
        for row, step in enumerate(batch.steps):
            known = past[row, max(past.shape[1] - max(step, least_steps), 0) :]
            yield only_row(pictures, row), only_row(readings, row) | {"past_actions": known}


def _arrivals(replays: list[_Replay], groups: np.ndarray) -> dict[str, Any]:
    """How many episodes have their first `reached` in the last quarter, before it, or not at all."""
    firsts = np.array(
        [
            replay.reached.index(True) / (len(replay.reached) - 1) if any(replay.reached) else np.nan
            for replay in replays
        ]
    )
    on_time = firsts >= _ON_TIME_SHARE
    return {
        "episodes": len(replays),
        "on_time": int(on_time.sum()),
        "early": int((firsts < _ON_TIME_SHARE).sum()),
        "never": int(np.isnan(firsts).sum()),
        "share": {"value": float(on_time.mean()), "interval": list(success_interval(on_time, groups))},
    }
