"""What a planner proposes at an episode's start, between plans and at its goal, joint by joint and with no guard."""

from typing import Any

import numpy as np

from hijp.data.numbering import spread
from hijp.evaluation.joints import Joints
from hijp.evaluation.recordings import Viewer, Windows, only_row, stacked

_EPISODES, _REST_WINDOWS = 64, 32
_REST_SECONDS, _REST_CHUNKS, _MOST_REST_CHUNKS = 5, 10, 50


def first_actions(viewer: Viewer, episodes: np.ndarray, joints: Joints) -> dict[str, Any]:
    """How far from the robot plans begin at the episodes' starts, toward their own ends and the typical goal."""
    starts, ends = Windows.first_and_last(viewer.dataset, episodes[spread(len(episodes), _EPISODES)])
    pictures, goals = viewer.pictures(starts, "observation"), [viewer.pictures(ends, "goal")]
    if typical := viewer.typical_goals(starts.episodes):
        goals.append(stacked([typical.get(row, only_row(goals[0], row)) for row in range(len(starts))]))
    actions = np.stack([viewer.propose(pictures, goal, starts.readings).actions[:, 0] for goal in goals])
    distances = np.abs(actions - np.where(joints.speeds, 0, starts.robot(joints.speeds))).max(0)
    return _against_limits(distances, joints.start_limits, joints.names)


def joins(windows: Windows, plans: np.ndarray, joints: Joints) -> dict[str, Any]:
    """How far from the robot plans (G, N, k, A) begin within episodes, and how often the log's own actions do so."""
    robot = windows.robot(joints.speeds)
    planned, logged = (
        _against_limits(np.concatenate(np.abs(chunks[:, :, 0] - robot)), joints.step_limits, joints.names)
        for chunks in (plans, windows.actions(0, 1)[None])
    )
    return planned | {"log_share_beyond": logged["beyond"] / logged["cases"]}


def rest(viewer: Viewer, windows: Windows, joints: Joints) -> dict[str, Any]:
    """How far positions drift, and speeds depart from zero, while the picture is the goal and plan follows plan.

    The robot follows its targets, except between its position and its last logged command, where gravity or a
    grasped object keeps it. A model that reads past actions is tried as it arrives, and afresh.
    `held` counts the places where the controller says `reached`, and so keeps the robot still whatever is planned.
    """
    dataset, k = viewer.dataset, viewer.chunk_steps
    rate_hz = dataset.metadata.rate_hz
    steps = min(round(_REST_SECONDS * rate_hz) or 1, _MOST_REST_CHUNKS * k) if rate_hz else _REST_CHUNKS * k
    episodes = np.unique(windows.episodes)
    ends = Windows.first_and_last(dataset, episodes[spread(len(episodes), _REST_WINDOWS)])[1]
    places = ends + windows[spread(len(windows), _REST_WINDOWS)]
    pictures, goals = viewer.pictures(places, "observation"), viewer.pictures(places, "goal")
    at_rest = np.where(joints.speeds, 0, places.robot(joints.speeds))
    commanded = np.where(joints.speeds, 0, places.actions(-1, 0)[:, 0])
    slack, drifts = np.sort([at_rest, commanded], axis=0), []
    for known_steps in {0, viewer.past_steps}:
        actions, readings = places.actions(-known_steps, 0), places.readings
        while actions.shape[1] < known_steps + steps:
            plan = viewer.propose(pictures, goals, readings, actions)
            actions = np.concatenate([actions, plan.actions[:, : plan.execute_steps]], 1)
            motion = (targets := actions[:, known_steps:].swapaxes(0, 1)) - targets.clip(*slack)  # (T, N, A)
            readings = places.readings_at(at_rest + motion[-1], joints.speeds)
        drifts.append(np.abs(motion[:steps]).max(0))
    found = _against_limits(np.max(drifts, 0), joints.rest_limits, joints.names)
    reached = None if viewer.model.spec.task else viewer.propose(pictures, goals, places.readings).reached
    found["held"] = 0 if reached is None else int(reached.sum())
    return found | {"steps": steps, "seconds": steps / rate_hz if rate_hz else None}


def _against_limits(distances: np.ndarray, limits: np.ndarray, names: list[str]) -> dict[str, Any]:
    """In how many of the cases (N, A) some joint is beyond its limit, and the joint that is furthest by its own."""
    shares = distances / limits
    joint = int(shares.max(0).argmax())
    return {
        "cases": len(distances),
        "beyond": int((shares > 1.001).any(1).sum()),
        "joint": names[joint],
        "distance": float(distances[:, joint].max()),
        "limit": float(limits[joint]),
        "distances": distances.max(0).tolist(),
        "limits": limits.tolist(),
    }
