"""TwoRoom's motion, collection and pictures. Run with -s to see the measured figures."""

import io
import lzma
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from hijp.tasks.tworoom.geometry import move
from hijp.tasks.tworoom.task import TwoRoom

RECORDED = Path(__file__).parents[2].parent / "shared/data/swm_tworoom.h5.xz"
TASK = TwoRoom()


@pytest.fixture(scope="module")
def recorded():
    if not RECORDED.exists():
        pytest.skip(f"stable-worldmodel's sample is not at {RECORDED}")
    h5py = pytest.importorskip("h5py")
    pytest.importorskip("hdf5plugin")
    with h5py.File(io.BytesIO(lzma.decompress(RECORDED.read_bytes()))) as file:
        return {key: file[key][:] for key in ("state", "action", "pixels", "ep_offset", "ep_len")}


@pytest.mark.parametrize(
    ("state", "action", "expected"),
    [
        ((60, 100), (0.5, -1), (62.5, 95)),
        ((60, 100), (7, -7), (65, 95)),
        ((22, 201), (-1, 1), (21, 203)),
        ((98, 100), (1, 0.4), (99.5, 102)),
        ((126, 25), (-1, 0.2), (124.5, 26)),
        ((110, 49), (1, 0), (115, 49)),
        ((98, 64.7), (1, 0), (103, 64.7)),
        ((98, 64.8), (1, 0), (99.5, 64.8)),
        ((111, 63), (1, 1), (99.5, 68)),
    ],
)
def test_one_step(state, action, expected):
    simulator = TASK.simulator(1)
    simulator.restore([state])
    assert simulator.step([action])[0] == pytest.approx(expected)


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(
    x=st.floats(95, 129),
    y=st.floats(21, 75),
    actions=st.lists(st.tuples(st.floats(-2, 2), st.floats(-2, 2)), min_size=1, max_size=8),
)
@example(x=111.0, y=64.0, actions=[(1, 1)])
@example(x=113.0, y=34.0, actions=[(-1, -1)])
@example(x=111.0, y=68.0, actions=[(1, -1)])
def test_no_step_crosses_the_wall(x, y, actions):
    for action in actions:
        new_x, new_y = move(x, y, *action)
        if (x < 112) != (new_x < 112):
            assert abs(y - 49) <= 15.75 and abs(new_y - 49) <= 15.75
        assert abs(new_x - 112) >= 12 or abs(new_y - 49) <= 15.75
        x, y = new_x, new_y


def test_success_is_within_16_px():
    assert TASK.success([[50, 50]] * 3, [[65.9, 50], [66, 50], [62, 62]]).tolist() == [True, False, False]


def test_episodes_are_long_cross_the_door_and_replay_exactly():
    episodes = [TASK.rollout(np.random.default_rng(seed)) for seed in range(500)]
    lengths = np.array([len(actions) for _, actions in episodes])
    crossed = np.mean([(states[0, 0] < 112) != (states[-1, 0] < 112) for states, _ in episodes])
    print(f"{lengths.mean():.0f} steps on average, {np.mean(lengths >= 75):.0%} with 75 or more, {crossed:.0%} cross")
    assert lengths.max() == 100 and 0.6 < np.mean(lengths >= 75) < 0.95 and crossed > 0.7

    simulator = TASK.simulator(1)
    for states, actions in episodes[:10]:
        assert actions.dtype == np.float32 and np.abs(actions).max() == 1
        simulator.restore(states[:1])
        assert np.array_equal(np.concatenate([simulator.step(action[None]) for action in actions]), states[1:])


@pytest.mark.parametrize("size", [32, 64, 97])
def test_the_dot_follows_a_fraction_of_a_pixel(size):
    x = np.linspace(55, 62, 29)
    frames = TASK.render(np.stack([x, np.full_like(x, 120)], axis=1), size).astype(float)
    redness = (frames[..., 0] - frames[..., 1]).sum(axis=1)
    seen = redness @ (np.arange(size) + 0.5) / redness.sum(axis=1) * 224 / size - 0.5
    assert np.abs(seen - x).max() < 0.1


@pytest.mark.parametrize("quality", ["fast", "reference"])
def test_a_frame_does_not_depend_on_its_batch(quality):
    task = TwoRoom(quality=quality)
    states = np.vstack([np.random.default_rng(0).uniform(-20, 244, (150, 2)), [[1e300, -1e300]]])
    assert np.array_equal(task.render(states), np.concatenate([task.render(state[None]) for state in states]))


@pytest.mark.parametrize(("quality", "limit"), [("fast", 0.1), ("reference", 0.01)])
def test_frames_match_the_recorded_ones(recorded, quality, limit):
    difference = np.abs(TwoRoom(quality=quality).render(recorded["state"]) - recorded["pixels"].astype(float))
    print(f"{quality}: mean difference {difference.mean():.3f}, largest {difference.max():.0f}")
    assert difference.mean() < limit and difference.max() < 20


def test_recorded_actions_lead_to_the_recorded_states(recorded):
    episodes = zip(recorded["ep_offset"], recorded["ep_len"], strict=True)
    starts = np.concatenate([np.arange(first, first + length - 25) for first, length in episodes])
    simulator = TASK.simulator(len(starts))
    simulator.restore(recorded["state"][starts])
    for step in range(25):
        simulator.step(recorded["action"][starts + step])
    error = np.abs(simulator.states - recorded["state"][starts + 25]).max()
    print(f"{len(starts)} windows end within {error:.0e} px")
    assert error < 1e-3
