"""OGBench's play data: its plan oracles do one random subtask after another, with its noise."""

import math
from typing import Any

import numpy as np

from hijp.tasks.cube.controller import PINCH_SITE, closure
from hijp.tasks.cube.policy import global_seed
from hijp.tasks.gl import import_simulator
from hijp.tasks.ogbench.physics import Table

mujoco = import_simulator("mujoco")

EPISODE_STEPS = 1000
_NOISE, _NOISE_SMOOTHING = 0.1, 0.5


def play(table: Table, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """One episode: states (T + 1, S) and float32 actions (T, 5)."""
    while True:
        with table.lock, global_seed(int(rng.integers(2**32))):
            states, actions = _episode(table, rng)
        if not table.layout.slides or _cube_stays_in_sight(states[:, table.layout.cube_columns[0]]):
            return states, actions


def _episode(table: Table, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    env, layout = table.env, table.layout
    state, info = table.reset("data_collection", rng)
    states, actions = [state], np.empty((EPISODE_STEPS, 5), np.float32)
    oracle, stack_chance = _oracle(table, info), rng.uniform(*layout.stack_chances)
    for action in actions:
        action[:] = oracle.select_action(None, _sense(env))
        states.append(table.advance(states[-1], action))
        if layout.buttons:
            env._cur_button_states = states[-1][layout.light_columns].astype(int)
            mujoco.mj_kinematics(env.model, env.data)
        if oracle.done:
            oracle = _oracle(table, env.set_new_target(p_stack=stack_chance)[1])
    return np.array(states), actions


def _oracle(table: Table, info: dict[str, Any]) -> Any:
    """The package's oracle for the environment's present target, with its plan made."""
    kind = str(info["privileged/target_task"])
    options = {"gripper_always_closed": True} if table.layout.environment == "puzzle" else {}
    make = getattr(import_simulator(f"ogbench.manipspace.oracles.plan.{kind}_plan"), f"{kind.title()}PlanOracle")
    oracle = make(env=table.env, noise=_NOISE, noise_smoothing=_NOISE_SMOOTHING, **options)
    oracle.reset(None, info)
    return oracle


def _sense(env: Any) -> dict[str, Any]:
    """Those entries of the environment's `info` that an oracle reads at every step."""
    pinch = env.data.site(PINCH_SITE)
    return {
        "time": [env.data.time],
        "proprio/effector_pos": pinch.xpos,
        "proprio/effector_yaw": [math.atan2(pinch.xmat[3], pinch.xmat[0])],
        "proprio/gripper_opening": [closure(env.data.qpos)],
    }


def _cube_stays_in_sight(positions_m: np.ndarray) -> bool:
    """OGBench drops a scene episode whose cube (T, 3) goes behind the window, or beside the drawer and not in it."""
    _, y, z = positions_m.T
    return not ((y >= 0.29) | ((y <= -0.3) & ((z < 0.06) | (z > 0.08)))).any()
