"""Cube's collection policy: OGBench's scripted pick and place, with noise."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from hijp.tasks.cube.controller import PINCH_SITE
from hijp.tasks.cube.physics import Physics
from hijp.tasks.gl import import_simulator

mujoco = import_simulator("mujoco")
_Oracle = import_simulator("ogbench.manipspace.oracles.markov.cube_markov").CubeMarkovOracle

EPISODE_STEPS = 200
_FIRM_GRIP_N = 50
_MAX_NOISE = 0.1
_NOISE_FACTORS = np.array([1, 1, 1, 3, 10])


def pick_and_place(physics: Physics, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Move the cube to one random target after another: states (T + 1, 41) and float32 actions (T, 5)."""
    env = physics.env
    env_seed, oracle_seed = (int(seed) for seed in rng.integers(2**32, size=2))
    noise = rng.uniform(0, _MAX_NOISE) * _NOISE_FACTORS * rng.standard_normal((EPISODE_STEPS, len(_NOISE_FACTORS)))
    actions = np.empty(noise.shape, np.float32)
    with physics.lock, global_seed(oracle_seed):
        _, info = env.reset(seed=env_seed)
        oracle = _Oracle(env=env, min_norm=0.4)
        oracle.reset(None, info)
        states = [np.concatenate([env.data.qpos, env.data.qvel])]
        for step in range(EPISODE_STEPS):
            actions[step] = (oracle.select_action(None, info) + noise[step]).clip(-1, 1)
            states.append(physics.advance(states[-1], actions[step]))
            if oracle.done:
                _, info = env.set_new_target()
                oracle.reset(None, info)
            info |= _sense(env)
    return np.array(states), actions


def _sense(env: Any) -> dict[str, Any]:
    """Those entries of the environment's `info` that change with a step and that steer the oracle."""
    data = env.data
    mujoco.mj_rnePostConstraint(env.model, data)
    pinch = data.site(PINCH_SITE)
    cube = data.joint("object_joint_0").qpos
    w, x, y, z = cube[3:].tolist()
    grip = mujoco.mju_norm(data.body("ur5e/robotiq/right_pad").cfrc_ext) / _FIRM_GRIP_N
    return {
        "proprio/effector_pos": pinch.xpos.copy(),
        "proprio/effector_yaw": [math.atan2(pinch.xmat[3], pinch.xmat[0])],
        "proprio/gripper_contact": min(grip, 1.0),
        "privileged/block_0_pos": cube[:3].copy(),
        "privileged/block_0_yaw": [math.atan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z))],
    }


@contextmanager
def global_seed(seed: int) -> Iterator[None]:
    """The oracle draws from NumPy's global generator. Seed it, and afterwards leave it as the caller had it."""
    before = np.random.get_state(legacy=False)
    np.random.seed(seed)
    try:
        yield
    finally:
        np.random.set_state(before)
