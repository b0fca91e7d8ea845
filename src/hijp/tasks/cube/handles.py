"""Dragging the cube over the floor, and the gripper across the picture."""

import functools
import math

import numpy as np

from hijp.tasks.cube.controller import Controller
from hijp.tasks.cube.physics import POSITIONS, shared_physics
from hijp.tasks.gl import import_simulator

mujoco = import_simulator("mujoco")

_ARM, _DRIVER, _CUBE, _TURN = slice(6), 6, slice(14, 17), slice(17, 21)
_REST_M = 0.02
_FLOOR_M = np.array([[0.3, -0.3, _REST_M], [0.55, 0.3, _REST_M]])  # Where the data's cubes lie.
_REACH_M = np.array([[0.25, -0.35, 0.03], [0.6, 0.35, 0.35]])
_HELD_M, _HELD_RAD = 0.025, 0.3
_CLEAR_M = 0.09
_GRIP_M = np.array([0, 0, 0.09])  # The gripper's handle lies above its fingertips, and so apart from a held cube's.
_ACTION_M = 0.05


def handles(state: np.ndarray) -> dict[str, np.ndarray]:
    origin_m, axes = _camera()
    local = (np.array([state[_CUBE], _gripper_m(state) + _GRIP_M]) - origin_m) @ np.linalg.inv(axes)
    return dict(zip(("cube", "gripper"), 0.5 + local[:, :2] / local[:, 2:], strict=True))


def drag(state: np.ndarray, handle: str, place: np.ndarray) -> np.ndarray:
    """The gripper takes along a cube that it holds, and rises over one that it does not."""
    moved, gripper_m = state.copy(), _gripper_m(state)
    moved[POSITIONS:] = 0
    is_held = np.linalg.norm(gripper_m - state[_CUBE]) < _HELD_M and state[_DRIVER] > _HELD_RAD
    if handle == "cube":
        is_held, target_m = False, gripper_m.copy()
        depth_m = _seen_at(place, 2, _REST_M).clip(*_FLOOR_M)[0]
        moved[_CUBE] = _seen_at(place, 0, depth_m).clip(*_FLOOR_M)
        turn = state[_TURN] * (1, 0, 0, 1) + (1e-9, 0, 0, 0)
        moved[_TURN] = turn / np.linalg.norm(turn)
    else:
        target_m = (_seen_at(place, 0, gripper_m[0]) - _GRIP_M).clip(*_REACH_M)
    if not is_held and np.linalg.norm((target_m - moved[_CUBE])[:2]) < _CLEAR_M:
        target_m[2] = max(target_m[2], _CLEAR_M)
    action = np.append((target_m - gripper_m) / _ACTION_M, [0, 0])
    moved[_ARM] = _controller().set_points(state[:POSITIONS], state[:POSITIONS], action)[_ARM]
    if is_held:
        moved[_CUBE] += _gripper_m(moved) - gripper_m
    return moved


def _gripper_m(state: np.ndarray) -> np.ndarray:
    return shared_physics().gripper_positions_m(state[None])[0]


def _seen_at(place: np.ndarray, axis: int, level_m: float) -> np.ndarray:
    """The point (3,) that the camera sees at `place` on a plane ahead of it or below it, or a far one past its edge."""
    origin_m, axes = _camera()
    ray = np.append(place - 0.5, 1) @ axes
    return origin_m + ray * (level_m - origin_m[axis]) / min(ray[axis], -1e-3)


@functools.cache
def _camera() -> tuple[np.ndarray, np.ndarray]:
    """Its position (3,), and as rows (3, 3): a picture's width and height at a distance of 1 m, and that distance."""
    camera, turn = shared_physics().model.camera("front_pixels"), np.empty(9)
    mujoco.mju_quat2Mat(turn, camera.quat)
    side_m = 2 * math.tan(math.radians(camera.fovy[0]) / 2)
    return camera.pos.copy(), (turn.reshape(3, 3) * (side_m, -side_m, -1)).T


@functools.cache
def _controller() -> Controller:
    return Controller(shared_physics().model)
