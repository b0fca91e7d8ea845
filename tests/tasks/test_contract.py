"""What every registered task promises, and how the MuJoCo tasks agree with the published data."""

import functools
import importlib.util
import io
import lzma
from pathlib import Path

import numpy as np
import pytest

from hijp.core.errors import HijpError
from hijp.tasks.registry import TASKS, make_task

pytestmark = pytest.mark.slow

NEEDS = {"reacher": "dm_control", "cube": "ogbench"}
PUBLISHED = Path(__file__).resolve().parents[3] / "shared" / "data"
WINDOW_STEPS = 25


def task_or_skip(name, **options):
    if name in NEEDS and not importlib.util.find_spec(NEEDS[name]):
        pytest.skip(f"{name} needs the mujoco extra")
    return make_task(name, **options)


def collect(task, seed):
    return task.source().episode(seed, np.random.default_rng(seed))


def replay(task, states, actions, starts, steps):
    """The states (steps, B, S) that follow each start under the recorded actions."""
    simulator = task.simulator(len(starts))
    simulator.restore(states[starts])
    return np.stack([simulator.step(actions[starts + step]) for step in range(steps)])


@pytest.fixture(scope="module", params=TASKS)
def task(request):
    return task_or_skip(request.param)


@pytest.fixture(scope="module")
def episode(task):
    return next(found for seed in range(50) if len((found := collect(task, seed)).actions) >= 2 * WINDOW_STEPS)


@pytest.fixture
def starts(episode):
    return np.linspace(0, len(episode.actions) - WINDOW_STEPS, 10).astype(int)


def test_an_episode_has_the_declared_layout(task, episode):
    assert episode.states.shape == (len(episode.actions) + 1, len(set(task.state_names)))
    assert episode.actions.shape[1] == task.action_size
    assert (episode.states.dtype, episode.actions.dtype) == (np.float64, np.float32)
    assert set(task.angle_names) <= set(task.state_names)
    assert np.abs(episode.actions).max() <= (task.action_limit or np.inf)


def test_an_episode_depends_on_its_seed_alone(task):
    np.random.seed(1)
    first, other = collect(task, 100), collect(task, 101)
    np.random.seed(2)
    again = collect(make_task(task.name), 100)
    np.testing.assert_array_equal(again.states, first.states)
    np.testing.assert_array_equal(again.actions, first.actions)
    assert again.group == first.group != other.group
    assert np.random.random() == np.random.RandomState(2).random(), "the global generator was disturbed"


def test_a_restored_state_reads_back_unchanged(task, episode, starts):
    states = episode.states[starts]
    simulator = task.simulator(len(starts))
    simulator.restore(states)
    np.testing.assert_allclose(simulator.states, episode.states[starts], rtol=0, atol=1e-9)
    simulator.step(episode.actions[starts])
    np.testing.assert_array_equal(states, episode.states[starts], "stepping wrote into the caller's array")


def test_nothing_carries_over_a_restore(task, episode, starts):
    simulator = task.simulator(len(starts))
    simulator.restore(episode.states[starts[::-1]])
    for step in range(5):
        simulator.step(episode.actions[starts[::-1] + step])
    simulator.restore(episode.states[starts])
    used = [simulator.step(episode.actions[starts + step]) for step in range(5)]
    np.testing.assert_array_equal(used, replay(task, episode.states, episode.actions, starts, 5))


def test_copies_are_independent(task, episode, starts):
    together = replay(task, episode.states, episode.actions, starts, 5)
    alone = replay(task, episode.states, episode.actions, starts[4:5], 5)
    np.testing.assert_array_equal(alone, together[:, 4:5])


def test_inactive_copies_stay_put(task, episode, starts):
    simulator = task.simulator(len(starts))
    simulator.restore(episode.states[starts])
    before, active = simulator.states, np.arange(len(starts)) % 2 == 0
    after = simulator.step(episode.actions[starts], active)
    np.testing.assert_array_equal(after[~active], before[~active])
    np.testing.assert_array_equal(after[active], replay(task, episode.states, episode.actions, starts[active], 1)[0])


def test_replaying_recorded_actions_reaches_the_goal(task, episode, starts):
    goals = episode.states[starts + WINDOW_STEPS]
    ends = replay(task, episode.states, episode.actions, starts, WINDOW_STEPS)[-1]
    assert task.success(ends, goals).mean() >= 0.9
    assert not task.success(episode.states[starts], goals).all(), "standing still would have passed"


@pytest.mark.parametrize("size", [None, 16, 97])
def test_frames_have_the_size_asked_for_and_show_the_state(task, episode, size):
    frames = task.render(episode.states[[0, WINDOW_STEPS]], size)
    assert (frames.shape, frames.dtype) == ((2, size or 64, size or 64, 3), np.uint8)
    assert (frames[0] != frames[1]).any()


def test_a_frame_depends_on_its_state_alone(task, episode, starts):
    together = task.render(episode.states[starts])
    task.render(episode.states[:1], 40)
    np.testing.assert_array_equal(task.render(episode.states[starts[4:5]])[0], together[4])


def test_malformed_states_are_refused(task, episode):
    with pytest.raises(HijpError, match="shape"):
        task.render(episode.states[:2, 1:])
    with pytest.raises(HijpError, match="NaN"):
        task.simulator(1).restore(episode.states[:1] * np.nan)


@functools.cache
def published(name):
    """States, actions, frames and window starts from a file that stable-worldmodel wrote."""
    path = PUBLISHED / f"swm_{name}.h5.xz"
    if not path.exists():
        pytest.skip(f"the published sample {path.name} is absent")
    h5py = pytest.importorskip("h5py")
    pytest.importorskip("hdf5plugin")
    with h5py.File(io.BytesIO(lzma.decompress(path.read_bytes()))) as file:
        episodes = zip(file["ep_offset"], file["ep_len"], strict=True)
        starts = np.concatenate([first + np.arange(0, length - WINDOW_STEPS, 5) for first, length in episodes])
        return np.hstack([file["qpos"], file["qvel"]]), file["action"][:], file["pixels"][:], starts


@pytest.mark.parametrize("name", NEEDS)
def test_published_actions_replay(name):
    task = task_or_skip(name)
    states, actions, _, starts = published(name)
    ends, goals = replay(task, states, actions, starts, WINDOW_STEPS)[-1], states[starts + WINDOW_STEPS]
    assert task.success(ends, goals).mean() >= 0.9
    assert np.median(np.abs(ends - goals)[:, :2]) < 1e-5


@pytest.mark.parametrize(
    ("name", "quality", "limit"),
    [("reacher", "reference", 0.05), ("reacher", "fast", 0.2), ("cube", "reference", 0.3), ("cube", "fast", 3.0)],
)
def test_frames_match_the_published_ones(name, quality, limit):
    task = task_or_skip(name, quality=quality)
    states, _, frames, _ = published(name)
    assert np.abs(task.render(states[::70]).astype(int) - frames[::70]).mean() < limit
