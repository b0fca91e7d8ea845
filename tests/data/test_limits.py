"""What a log says of its robot's ordinary steps, and of how it stands still."""

import numpy as np
import pytest

import hijp
from hijp.data.kinds import action_kinds
from hijp.data.statistics import action_space

SCENERY = np.random.default_rng(0).integers(0, 255, (16, 16, 3), np.uint8).repeat(4, 1)


def wander(rng, steps=60):
    """A joint's places (steps + 1,) from 0 to 40. It moves by 1 or pauses, for ten steps at a time."""
    return np.clip(rng.integers(5, 35) + np.r_[0, rng.integers(-1, 2, steps // 10).repeat(10).cumsum()], 0, 40)


def write(folder, actions_of, *, measured=False, episodes=12, steps=60, **options):
    rng = np.random.default_rng(1)
    with hijp.DatasetWriter(folder, image_size=16, **options) as writer:
        for number in range(episodes):
            places = wander(rng, steps)
            frames = np.stack([SCENERY[:, place : place + 16] for place in places])
            actions = np.array(actions_of(places, rng, number), float).T
            writer.add_episode(frames, actions, positions=places[:, None] if measured else None)
    return hijp.open_dataset(folder)


@pytest.mark.parametrize(
    ("actions_of", "kinds"),
    [
        (lambda places, *_: [places[1:]], ["position"]),
        (lambda places, *_: [places[1:] - 20], ["position"]),
        (lambda places, *_: [np.diff(places)], ["speed"]),
        (lambda places, *_: [np.abs(np.diff(places)) / 2], ["speed"]),
        (lambda places, *_: [np.diff(places), places[1:] > 20], ["speed", "position"]),
        (lambda places, rng, _: [places[1:], rng.normal(40, 0.05, 60)], ["position", "position"]),
        (lambda places, rng, _: [rng.random(60)], ["speed"]),
    ],
)
def test_the_pictures_tell_speeds_from_positions(tmp_path, actions_of, kinds):
    assert action_kinds(write(tmp_path, actions_of)) == kinds


def test_a_name_comes_before_the_pictures_and_the_users_word_before_both(tmp_path):
    def twice(places, *_):
        return [places[1:], np.diff(places)]

    names = {"action_names": ["x.vel", "y.pos"]}
    assert action_kinds(write(tmp_path / "named", twice, **names)) == ["speed", "position"]
    assert action_kinds(write(tmp_path / "told", twice, speeds=["y.pos"], **names)) == ["position", "speed"]


def test_a_log_that_cannot_tell_asks(tmp_path):
    with hijp.DatasetWriter(tmp_path, image_size=16, action_names=["drive"]) as writer:
        for level in np.linspace(0.4, 0.6, 12):
            frames = np.stack([SCENERY[:, place : place + 16] for place in range(41)])
            writer.add_episode(frames, level + np.sin(np.arange(40)[:, None] / 9) ** 3 / 10)
    with pytest.raises(hijp.HijpError, match=r"Which are speeds\?.*--speeds"):
        action_space(hijp.open_dataset(tmp_path))


@pytest.mark.parametrize("measured", [False, True])
@pytest.mark.parametrize("spike", [65535, -32768, 70])
def test_a_spike_widens_no_limit(tmp_path, spike, measured):
    def spiked(places, _, number):
        return [np.where((np.arange(60) == 7) & (number == 1), spike, places[1:])]

    space = action_space(write(tmp_path, spiked, measured=measured, episodes=4, speeds="none"))
    assert space.step_limit == [1] and space.lead_limit == [2] * measured
    assert np.abs([space.low, space.high]).max() <= 70


def test_a_gripper_that_closes_once_in_a_long_episode_may_close_as_quickly(tmp_path):
    def gripping(places, rng, _):
        return [100 * (np.arange(600) > 300) + rng.normal(0, 0.1, 600)]

    assert action_space(write(tmp_path, gripping, steps=600, speeds="none")).step_limit[0] > 99


@pytest.mark.parametrize("sag", [0, 2])
def test_a_joint_rests_with_the_offset_that_carries_its_weight_and_no_other(tmp_path, sag):
    space = action_space(write(tmp_path, lambda places, *_: [places[1:] + sag], measured=True))
    assert space.rest_low == space.rest_high == [sag]
