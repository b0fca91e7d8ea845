"""From an action to the servos' set points, by the same arithmetic as OGBench's `set_control`.

That one builds many pose objects for each action, which takes a large share of a step's time.
"""

import math
from typing import Any

import numpy as np

from hijp.tasks.gl import import_simulator

mujoco = import_simulator("mujoco")

PINCH_SITE = "ur5e/robotiq/pinch"

_ARM_JOINTS = 6
_DRIVER_JOINT = 6
_CLOSED_RAD = 0.8
_CLOSED_COMMAND = 255.0
_ACTION_SCALE = np.array([0.05, 0.05, 0.05, 0.3, 1.0])
_LOW_M, _HIGH_M = np.array([0.25, -0.35, 0.02]), np.array([0.6, 0.35, 0.35])
_MAX_ITERATIONS = 20
_TOLERANCE = 1e-4  # In metres and in radians.
_MAX_TURN_RAD = math.pi / 4
_DAMPING = 1e-12 * np.eye(6)


class Controller:
    """Moves the gripper relative to where it is, always pointing down and within the workspace."""

    def __init__(self, model: Any) -> None:
        self._model = model
        self._data = data = mujoco.MjData(model)
        self._pinch = data.site(PINCH_SITE)
        self._flange = data.site("ur5e/attachment_site")
        self._jacobian = np.empty((6, model.nv))

        mujoco.mj_kinematics(model, data)
        to_pinch = self._pinch.xmat.reshape(3, 3).T
        self._flange_offset_m = to_pinch @ (self._flange.xpos - self._pinch.xpos)
        self._flange_turn = np.empty(4)
        mujoco.mju_mat2Quat(self._flange_turn, (to_pinch @ self._flange.xmat.reshape(3, 3)).ravel())

    def set_points(self, observed_qpos: np.ndarray, qpos: np.ndarray, action: np.ndarray) -> np.ndarray:
        """MuJoCo's `ctrl` (7,) for `action` (5,), which is relative to the gripper's pose at `observed_qpos` (21,)."""
        change = action * _ACTION_SCALE
        self._data.qpos = observed_qpos
        mujoco.mj_kinematics(self._model, self._data)
        pinch_m = np.minimum(np.maximum(self._pinch.xpos + change[:3], _LOW_M), _HIGH_M)
        yaw = math.atan2(self._pinch.xmat[3], self._pinch.xmat[0]) + change[3]
        downward = np.array([0, math.cos(yaw / 2), math.sin(yaw / 2), 0])  # Half a turn about x, then the yaw.

        offset_m, flange_turn = np.empty(3), np.empty(4)
        mujoco.mju_rotVecQuat(offset_m, self._flange_offset_m, downward)
        mujoco.mju_mulQuat(flange_turn, downward, self._flange_turn)

        set_points = np.empty(_ARM_JOINTS + 1)
        set_points[:_ARM_JOINTS] = self._reach(qpos, pinch_m + offset_m, flange_turn)
        set_points[-1] = _CLOSED_COMMAND * _fraction(closure(qpos) + change[4])
        return set_points

    def _reach(self, qpos: np.ndarray, position_m: np.ndarray, turn: np.ndarray) -> np.ndarray:
        """The arm's angles (6,) that put the flange in a pose, by damped least squares starting from `qpos`."""
        model, data, flange, jacobian = self._model, self._data, self._flange, self._jacobian
        data.qpos = qpos
        angles, arm = data.qpos[:_ARM_JOINTS], jacobian[:, :_ARM_JOINTS]
        error, weights, present, remaining = np.empty(6), np.empty(6), np.empty(4), np.empty(4)
        for _ in range(_MAX_ITERATIONS):
            mujoco.mj_kinematics(model, data)
            error[:3] = position_m - flange.xpos
            mujoco.mju_mat2Quat(present, flange.xmat)
            mujoco.mju_negQuat(present, present)
            mujoco.mju_mulQuat(remaining, turn, present)
            mujoco.mju_quat2Vel(error[3:], remaining, 1.0)
            if max(mujoco.mju_norm3(error[:3]), mujoco.mju_norm3(error[3:])) <= _TOLERANCE:
                break
            mujoco.mj_comPos(model, data)
            mujoco.mj_jacSite(model, data, jacobian[:3], jacobian[3:], flange.id)
            factor = arm @ arm.T + _DAMPING
            mujoco.mju_cholFactor(factor, mujoco.mjMINVAL)
            mujoco.mju_cholSolve(weights, factor, error)
            update = weights @ arm
            angles += update * (_MAX_TURN_RAD / max(_MAX_TURN_RAD, *map(abs, update.tolist())))
        return angles


def closure(qpos: np.ndarray) -> float:
    """How far the gripper is closed, from 0 to 1."""
    return _fraction(qpos[_DRIVER_JOINT] / _CLOSED_RAD)


def _fraction(value: float) -> float:
    return min(max(value, 0.0), 1.0)
