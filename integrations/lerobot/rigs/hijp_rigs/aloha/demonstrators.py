"""Scripted demonstrations. They read where the things lie at the start, and then move through waypoints blindly."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from scipy.interpolate import PchipInterpolator
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from hijp_rigs.cameras import mujoco

_OPEN, _SHUT = 1.0, 0.0
_STEEP = np.radians(60)
_REACH_M = 0.15  # From the wrist's last joint to the point between the finger pads.
_PACE = (0.9, 1.1)
_SLOPPY_M = 0.015


class Waypoint(NamedTuple):
    """At this step the grip is at `place`, pointing along the table at the other arm, `pitch` down and rolled."""

    step: int
    place: Any
    gripper: float
    pitch: float = _STEEP
    roll: float = 0.0


def _pick_up(thing: np.ndarray, back: float, rng: np.random.Generator) -> list[Waypoint]:
    """Hover roughly over the thing, come down on it, and grip it. The arm's base lies towards `back` along x."""
    hover = thing + np.array([0.04 * back, 0, 0.08]) + rng.uniform(-_SLOPPY_M, _SLOPPY_M, 3)
    return [Waypoint(55, hover, _OPEN), Waypoint(90, thing, _OPEN), Waypoint(110, thing, _SHUT)]


def _transfer_cube(things: np.ndarray, rng: np.random.Generator) -> tuple[list[Waypoint], list[Waypoint]]:
    cube, meeting, along = np.array([*things[:2], 0.02]), np.array([0, 0.5, 0.25]), np.array([1, 0, 0])
    level = {"pitch": 0.0, "roll": np.pi / 2}
    left = [
        Waypoint(145, meeting - 0.1 * along, _OPEN, **level),
        Waypoint(190, meeting - 0.01 * along, _OPEN, **level),
        Waypoint(205, meeting - 0.01 * along, _SHUT, **level),
        Waypoint(215, meeting - 0.01 * along, _SHUT, **level),
        Waypoint(235, meeting - 0.05 * along, _SHUT, **level),
    ]
    right = [
        *_pick_up(cube, 1, rng),
        Waypoint(160, meeting, _SHUT),
        Waypoint(200, meeting, _SHUT),
        Waypoint(215, meeting, _OPEN),
        Waypoint(235, meeting + 0.05 * along, _OPEN),
    ]
    return left, right


def _insertion(things: np.ndarray, rng: np.random.Generator) -> tuple[list[Waypoint], list[Waypoint]]:
    def arm(thing: list[float], back: float, height: float) -> list[Waypoint]:
        line = {155: 0.125, 175: 0.095, 195: 0.068, 225: 0.038}
        inwards = [Waypoint(step, [back * x, 0.5, height], _SHUT) for step, x in line.items()]
        hover, *grip = _pick_up(np.array(thing), back, rng)
        above = Waypoint(72, np.add(thing, [0.02 * back, 0, 0.05]), _OPEN)  # The fingers only just clear the socket.
        return [hover, above, *grip, *inwards]

    # Each thing's middle lies this far above the grip, so that the two come level: the socket's 2 mm, the peg's -8.
    return arm([*things[7:9], 0.02], -1, 0.148), arm([*things[:2], 0.018], 1, 0.158)


_SCRIPTS: dict[str, Callable[..., tuple[list[Waypoint], list[Waypoint]]]] = {
    "transfer-cube": _transfer_cube,
    "insertion": _insertion,
}


def demonstrate(task: str, physics: Any, joints: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """All the actions (T, 14) of an episode that has just been reset, with the robot at `joints` (14,)."""
    scripts, scratch, pace = _SCRIPTS[task](physics.data.qpos[16:], rng), physics.copy(True), rng.uniform(*_PACE)
    times, arms = np.arange(1, scripts[0][-1].step, pace), []
    for side, start, waypoints in zip(("left", "right"), joints.reshape(2, 7), scripts, strict=True):
        poses = [[*_solve(scratch, side, waypoint), waypoint.gripper] for waypoint in waypoints]
        arms.append(PchipInterpolator([0, *(waypoint.step for waypoint in waypoints)], [start, *poses])(times))
    return np.concatenate(arms, 1).astype(np.float32)


def _solve(physics: Any, side: str, waypoint: Waypoint) -> np.ndarray:
    """The six joint angles of one arm at a waypoint."""
    first, heading = (0, 0.0) if side == "left" else (8, np.pi)
    wanted = Rotation.from_euler("ZYX", [heading, waypoint.pitch, waypoint.roll]).as_matrix()
    wrist = physics.data.ptr.body(f"vx300s_{side}/gripper_link")

    def errors(angles: np.ndarray) -> np.ndarray:
        physics.data.qpos[first : first + 6] = angles
        mujoco.mj_kinematics(physics.model.ptr, physics.data.ptr)
        turn = wrist.xmat.reshape(3, 3)
        return np.concatenate([wrist.xpos + _REACH_M * turn[:, 0] - waypoint.place, 0.1 * (turn - wanted).ravel()])

    return least_squares(errors, [0, -0.3, 0.6, 0, waypoint.pitch - 0.3, waypoint.roll], method="lm").x
