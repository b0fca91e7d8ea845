"""Reacher's own rules: dm_control's physics, the wrapped success test and the painted arm."""

import importlib.util

import numpy as np
import pytest

from hijp.tasks.gl import import_simulator
from hijp.tasks.registry import make_task

pytestmark = pytest.mark.skipif(not importlib.util.find_spec("dm_control"), reason="needs the mujoco extra")


@pytest.fixture(scope="module")
def task():
    return make_task("reacher")


def test_an_action_is_two_steps_of_dm_control(task):
    states, actions = task.rollout(np.random.default_rng(0))
    env = import_simulator("dm_control.suite").load("reacher", "easy")
    env.reset()
    with env.physics.reset_context():
        env.physics.set_state(states[0])
    for action, expected in zip(actions, states[1:], strict=True):
        env.step(action)
        env.step(action)
        np.testing.assert_allclose(env.physics.get_state(), expected, atol=1e-6)


@pytest.mark.parametrize(
    ("offset", "succeeds"),
    [
        ((0.049, -0.049, 9, 9), True),
        ((0.051, 0, 0, 0), False),
        ((0, -0.051, 0, 0), False),
        ((2 * np.pi + 0.04, 0, 0, 0), True),
        ((-4 * np.pi - 0.06, 0, 0, 0), False),
    ],
)
def test_success_needs_both_joints_and_ignores_whole_turns(task, offset, succeeds):
    goal = np.array([[3.1, 1.0, 0, 0]])
    assert task.success(goal + offset, goal)[0] == succeeds


def test_a_tenth_of_the_tolerance_shows_in_a_frame(task):
    states = task.rollout(np.random.default_rng(1))[0][::10]
    frames = task.render(states).astype(int)
    for joint in (0, 1):
        moved = task.render(states + 0.005 * np.eye(4)[joint])
        assert np.abs(moved - frames).max(axis=(1, 2, 3)).min() >= 3


@pytest.mark.parametrize("size", [16, 64, 301])
def test_the_painted_arm_lies_where_mujoco_draws_it(task, size):
    states = np.array([[0.3, 1.1, 0, 0], [-2.0, -2.7, 0, 0], [np.pi, 0, 0, 0]])
    reference = make_task("reacher", size, "reference").render(states).astype(int)

    def error(shoulder_rad):
        return np.abs(task.render(states + np.array([shoulder_rad, 0, 0, 0]), size) - reference).mean()

    assert error(0) < min(0.6, error(0.03), error(-0.03))
