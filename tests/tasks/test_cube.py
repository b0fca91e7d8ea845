"""Cube's own rules: agreement with OGBench, the collection policy, success and the simplified meshes."""

import importlib.util

import numpy as np
import pytest

from hijp.tasks.cube.meshes import corner_normals, face_normals, simplify
from hijp.tasks.gl import import_simulator
from hijp.tasks.registry import make_task

needs_ogbench = pytest.mark.skipif(not importlib.util.find_spec("ogbench"), reason="needs the mujoco extra")


@pytest.fixture(scope="module")
def task():
    return make_task("cube")


@pytest.fixture(scope="module")
def episode(task):
    return task.rollout(np.random.default_rng(0))


@pytest.fixture(scope="module")
def env():
    env_class = import_simulator("ogbench.manipspace.envs.cube_env").CubeEnv
    return env_class("single", mode="data_collection", terminate_at_goal=False)


def state_of(info):
    return np.concatenate([info["qpos"], info["qvel"]])[None]


@needs_ogbench
def test_steps_and_senses_agree_with_ogbench(task, env):
    from hijp.tasks.cube.policy import _Oracle, _sense

    _, info = env.reset(seed=3)
    oracle = _Oracle(env=env)
    oracle.reset(None, info)
    simulator = task.simulator(1)
    # After a pick, push against the workspace's corners and turn the wrist past ±π.
    pushes = np.repeat([[1, 1, 1, 1, -1], [-1, -1, -1, 1, 1.0]], 25, axis=0)
    errors, grips = [], []
    for push in [None] * 40 + list(pushes):
        action = oracle.select_action(None, info) if push is None else push
        simulator.restore(state_of(info))
        info = env.step(action)[-1]
        errors.append(np.abs(simulator.step(action[None]) - state_of(info))[0, :21].max())
        grips.append(info["proprio/gripper_contact"][0])
        for key, value in _sense(env).items():
            np.testing.assert_allclose(value, info[key], atol=1e-9, err_msg=key)
    assert max(grips) == 1
    assert max(errors) < 1e-4


@needs_ogbench
def test_actions_beyond_the_limit_are_clipped(task, episode):
    simulator = task.simulator(2)
    simulator.restore(episode[0][[5, 5]])
    bounded, excessive = simulator.step(np.outer([1, 7], [1, -1, -1, 1, 1]))
    np.testing.assert_array_equal(bounded, excessive)


@needs_ogbench
def test_stored_actions_replay_a_whole_episode_exactly(task, episode):
    states, actions = episode
    simulator = task.simulator(1)
    simulator.restore(states[:1])
    np.testing.assert_array_equal([simulator.step(action[None])[0] for action in actions], states[1:])


@needs_ogbench
def test_the_policy_lifts_the_cube_again_and_again(task, episode):
    lifted = episode[0][:, task.state_names.index("cube_z_m")] > 0.1
    assert (lifted[1:] & ~lifted[:-1]).sum() >= 2


@needs_ogbench
def test_success_looks_at_the_cube_alone(task, episode):
    goals = episode[0][[0, 0, 0]]
    states = episode[0][[50, 0, 0]]
    states[:, 14:17] = goals[:, 14:17] + [[0.02, 0.02, 0.02], [0.03, 0.03, 0], [0, 0, 0.041]]
    assert task.success(states, goals).tolist() == [True, False, False]


@needs_ogbench
def test_diagnostics_give_the_gripper_distance(task, env):
    here, there = env.reset(seed=1)[1], env.reset(seed=2)[1]
    distance_m = np.linalg.norm(here["proprio/effector_pos"] - there["proprio/effector_pos"])
    found = task.diagnostics(np.vstack([state_of(here), state_of(there)]), state_of(there)[[0, 0]])
    np.testing.assert_allclose(found["gripper_distance_m"], [distance_m, 0], atol=1e-9)


@needs_ogbench
def test_half_a_pixel_of_cube_motion_shows(task, episode):
    states = episode[0][[0, 0]]
    states[:, 14:16] = [[0.5, 0.25], [0.5, 0.255]]
    still, moved = task.render(states).astype(int)
    assert np.abs(still - moved).max() > 20


def test_simplifying_a_tube_keeps_its_radius_and_its_outside():
    around, along, radius_m = 120, 60, 0.04
    row, column = np.divmod(np.arange(around * along), around)
    angles = 2 * np.pi * column / around
    vertices = np.stack([radius_m * np.cos(angles), radius_m * np.sin(angles), 0.002 * row], axis=1)
    here, beside = np.arange(around * (along - 1)), (row * around + (column + 1) % around)[:-around]
    faces = np.hstack([[here, beside, beside + around], [here, beside + around, here + around]]).T

    coarse, kept = simplify(vertices, faces, 0.02)
    assert len(kept) < len(faces) / 20
    np.testing.assert_allclose(np.linalg.norm(coarse[:, :2], axis=1), radius_m, rtol=0.02)
    area_m2 = np.linalg.norm(face_normals(coarse, kept), axis=1).sum() / 2
    assert area_m2 == pytest.approx(2 * np.pi * radius_m * np.ptp(coarse[:, 2]), rel=0.05)
    outward = (corner_normals(coarse, kept) * coarse[kept])[..., :2].sum(axis=2) / radius_m
    assert outward.min() > 0.95
