"""OGBench's tasks against the package's own environments: steps, goals, success tests and pictures."""

import importlib.util

import numpy as np
import pytest

from hijp.evaluation.problems import draw_apart
from hijp.tasks.gl import import_simulator
from hijp.tasks.registry import make_task

if not importlib.util.find_spec("ogbench"):
    pytest.skip("needs the mujoco extra", allow_module_level=True)
import_simulator("ogbench")
gymnasium = import_simulator("gymnasium")

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*precision lowered")]
KIN = ["cube-double", "scene", "puzzle-3x3"]


@pytest.fixture(scope="module", params=KIN)
def task(request):
    return make_task(request.param)


@pytest.fixture(scope="module")
def env(task):
    return gymnasium.make(f"visual-{task.name}-v0", disable_env_checker=True).unwrapped


@pytest.fixture(scope="module")
def episode(task):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("hijp.tasks.ogbench.play.EPISODE_STEPS", 240)
        first, again = (task.rollout(np.random.default_rng(3)) for _ in range(2))
    np.testing.assert_array_equal(first[0], again[0])
    return first


@pytest.fixture
def unseen(env, monkeypatch):
    """The environment without its pictures, which take most of its time."""
    monkeypatch.setattr(env, "compute_observation", lambda: None)
    return env


def put(env, state):
    qpos, qvel, lights = np.split(state, np.cumsum([env.model.nq, env.model.nv]))
    env.set_state(qpos, qvel, *[lights.astype(int)] * bool(len(lights)))


@pytest.mark.parametrize("name", ["cube-single", *KIN])
def test_step_limits_are_the_benchmarks(name):
    assert make_task(name).layout.budget_steps == gymnasium.spec(f"visual-{name}-v0").max_episode_steps


def test_play_moves_things_and_replays_in_the_packages_environment(task, unseen, episode):
    from hijp.tasks.ogbench.physics import shared_table

    (states, actions), table = episode, shared_table(task.layout)
    assert states.shape == (len(actions) + 1, len(set(task.state_names)))
    assert not task.success(states[:1], states[-1:])[0]
    assert not task.layout.buttons or np.diff(states[:, task.layout.light_columns], axis=0).any()
    unseen.reset(seed=0)
    errors = []
    for state, action, after in zip(states, actions, states[1:], strict=False):
        put(unseen, state)
        if not task.layout.buttons:  # Its controller reads the poses of one substep before.
            unseen.data.qpos = table.observed_qpos(state)
            import_simulator("mujoco").mj_kinematics(unseen.model, unseen.data)
            unseen.data.qpos = state[: unseen.model.nq]
        info = unseen.step(action)[-1]
        errors.append(np.abs(info["qpos"] - after[: unseen.model.nq]).max())
        np.testing.assert_array_equal(info.get("button_states", []), after[task.layout.light_columns])
    assert np.percentile(errors, 95) < 1e-4


def test_official_problems_take_the_five_goals_in_turn_and_are_judged_as_the_package_does(task, unseen):
    problems, rng, layout = draw_apart(task, "official", 10, 0, "test"), np.random.default_rng(0), task.layout
    assert problems.digest == draw_apart(task, "official", 10, 0, "test").digest
    assert problems.episodes.tolist() == list(range(10))
    assert not np.allclose(problems.goals[0, :6], problems.goals[5, :6], atol=0.01)
    verdicts = []
    for number, goal in enumerate(problems.goals[:5]):
        unseen._permute_blocks = False
        unseen.reset(seed=0, options={"task_id": number + 1})
        cubes = goal[layout.cube_columns]
        if layout.cubes and not np.allclose(cubes, unseen.data.mocap_pos):  # The benchmark permutes the cubes.
            unseen.data.mocap_pos = unseen.data.mocap_pos[::-1].copy()
        for _ in range(20):
            state = goal.copy()
            for columns in (layout.cube_columns, layout.slide_columns):
                state[columns] += rng.normal(0, 0.02, columns.shape)
            state[layout.light_columns] = state[layout.light_columns] != (rng.random(layout.buttons) < 0.05)
            put(unseen, state)
            unseen.pre_step(), unseen.post_step()
            verdicts.append(bool(unseen._success))
            assert task.success(state[None], goal[None])[0] == verdicts[-1]
    assert 10 < sum(verdicts) < 90


def test_pictures_are_near_the_packages(task, env, episode):
    state = episode[0][100]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(env, "compute_observation", lambda: None)
        env.reset(seed=0)
    put(env, state)
    theirs = env.render().astype(float)
    assert np.abs(make_task(task.name, quality="reference").render(state[None])[0] - theirs).mean() < 0.3
    assert np.abs(task.render(state[None])[0] - theirs).mean() < 7
