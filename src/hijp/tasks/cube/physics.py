"""OGBench's single-cube environment, stepped as a function of the state and the action."""

import functools
import threading
from typing import Any

import numpy as np

from hijp.tasks.cube.controller import PINCH_SITE, Controller
from hijp.tasks.gl import import_simulator

mujoco = import_simulator("mujoco")
_CubeEnv = import_simulator("ogbench.manipspace.envs.cube_env").CubeEnv

POSITIONS = 21
"""A state is MuJoCo's `qpos`, this long, and then its `qvel`."""


class Physics:
    """One environment, which keeps nothing from one step to the next. Hold `lock` while using `env`."""

    def __init__(self, env: Any = None) -> None:
        # With pixel observations the environment would need OpenGL, and would draw a frame at every reset.
        self.env = env or _CubeEnv("single", ob_type="states", mode="data_collection", visualize_info=False)
        self.env.reset(seed=0)
        self.model: Any = self.env.model
        self.lock = threading.RLock()
        self._substeps = round(self.env.control_timestep() / self.env.physics_timestep())
        self._pinch = self.model.site(PINCH_SITE).id
        self._controller = Controller(self.model)

    def advance(self, state: np.ndarray, action: np.ndarray) -> np.ndarray:
        """The state (41,) that follows `state` (41,) under `action` (5,), which is clipped to ±1.

        It agrees with the environment's own step, which also builds observations and rewards.
        """
        data = self.env.data
        with self.lock:
            data.qpos, data.qvel = state[: self.model.nq], state[self.model.nq :]
            data.qacc_warmstart.fill(0)
            data.ctrl = self._controller.set_points(self.observed_qpos(state), data.qpos, action.clip(-1, 1))
            mujoco.mj_step(self.model, data, self._substeps)
            return np.concatenate([data.qpos, data.qvel])

    def observed_qpos(self, state: np.ndarray) -> np.ndarray:
        """The joint positions (21,) one substep before `state` (41,).

        MuJoCo's step leaves the bodies' poses as they were before its last substep, and OGBench controls and draws
        from those. The integrator moves positions by the new velocities, so stepping back recovers them exactly.
        """
        qpos, qvel = state[: self.model.nq].copy(), state[self.model.nq :].copy()
        mujoco.mj_integratePos(self.model, qpos, qvel, -self.model.opt.timestep)
        return qpos

    def gripper_positions_m(self, states: np.ndarray) -> np.ndarray:
        """The point between the fingertips (B, 3) in each state (B, 41)."""
        data = self.env.data
        positions = np.empty((len(states), 3))
        with self.lock:
            for position, state in zip(positions, states, strict=True):
                data.qpos = state[: self.model.nq]
                mujoco.mj_kinematics(self.model, data)
                position[:] = data.site_xpos[self._pinch]
        return positions


@functools.cache
def shared_physics() -> Physics:
    """The process's one environment. Compiling its meshes takes seconds."""
    return Physics()
