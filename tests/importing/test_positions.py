"""The import finds the robot's position, and records how the log's columns differ from the stored ones."""

import numpy as np
import pytest
from importing import arm

from hijp import HijpError
from hijp.core.recording import Crop, LoggedPosition
from hijp.runtime.hijp_runtime import nearest_turn

TAKES = [arm.take(number) for number in range(4)]


def changed(key, change):
    return [take | {key: change(take)} for take in TAKES]


def test_a_plain_log_is_imported_as_it_is(import_takes):
    dataset = import_takes(TAKES)
    metadata = dataset.metadata
    assert metadata.logged_position == LoggedPosition("state", 4, [0, 1, 2, 3], arm.JOINTS)
    assert (metadata.rate_hz, metadata.wraps, len(metadata.notes)) == (10, [], 1)
    for number, take in enumerate(TAKES):
        np.testing.assert_array_equal(dataset.episode(number).actions, np.float32(take["action"][:-1]))
        np.testing.assert_array_equal(dataset.episode(number).positions, np.float32(take["state"]))


@pytest.mark.parametrize("is_named", [True, False])
@pytest.mark.parametrize("options", [{}, {"position_key": "state"}, {"input_key": "state"}])
def test_a_wider_state_in_another_order(import_takes, is_named, options):
    takes = changed("state", lambda take: np.c_[take["state"][:, [1, 0]], np.arange(30), take["state"][:, [3, 2]]])
    names = ["lift", "pan", "clock", "grip", "roll"] * is_named
    dataset = import_takes(takes, {"state": names}, **options)
    assert dataset.metadata.logged_position == LoggedPosition("state", 5, [1, 0, 4, 3], names)
    assert (dataset.positions is None) == ("input_key" in options)
    np.testing.assert_array_equal(dataset.joint_positions[:30], np.float32(TAKES[0]["state"]))


@pytest.mark.parametrize("gripper", [1, 1000])
def test_moves_are_not_taken_for_targets(import_takes, gripper):
    def moves(take):
        return np.c_[np.gradient(take["state"][:, :3], axis=0), gripper * take["action"][:, 3]]

    takes = [take | {"state": take["state"] * [1, 1, 1, gripper]} for take in changed("action", moves)]
    dataset = import_takes(takes)
    assert dataset.metadata.logged_position is None and len(dataset.actions) == 4 * 29


def test_a_parked_arm_and_a_gripper_in_other_units_do_not_hide_the_position(import_takes):
    ticks = 0.09 * np.random.default_rng(0).integers(2, size=(2, 30, 5))
    ticks[0, :, :2] *= [1e-16, 1e-3]
    takes = [
        take | {"action": np.c_[take["action"], ticks[0]], "state": np.c_[take["state"] / [1, 1, 1, 9], ticks[1] + 1]}
        for take in TAKES
    ]
    assert import_takes(takes).metadata.logged_position.order == list(range(9))


def test_a_gripper_that_stalls_needs_its_name(import_takes):
    takes = changed("state", lambda take: np.c_[take["state"][:, :3], np.full(30, 45)])
    assert import_takes(takes).positions is not None
    unnamed = import_takes(takes, {"state": []})
    assert unnamed.positions is None and "follows the actions, but not in grip" in unnamed.metadata.notes[0]


@pytest.mark.parametrize("copied", [[0, 1, 2, 3], [1]])
def test_actions_that_copy_the_position_take_the_next_one(import_takes, copied):
    is_copy = np.isin(range(4), copied)
    dataset = import_takes(changed("action", lambda take: np.where(is_copy, take["state"] + 1e-4, take["action"])))
    expected = np.where(is_copy, TAKES[0]["state"][1:], TAKES[0]["action"][:-1])
    np.testing.assert_array_equal(dataset.episode(0).actions, np.float32(expected))
    assert "only copy their row's position" in dataset.metadata.notes[1]


@pytest.mark.parametrize("turn", [2 * np.pi, 360])
@pytest.mark.parametrize("axis", [[0.96, 0.28, 0], [0.58, -0.58, 0.58]])
@pytest.mark.parametrize("options", [{}, {"input_key": "state"}])
def test_a_rotation_vector_is_unwrapped_whole(import_takes, turn, axis, options):
    takes, axis = [], axis / np.linalg.norm(axis)
    for number, take in enumerate(TAKES):
        angles = turn * (0.5 + 0.03 * np.sin(np.arange(31)[:, None] / 4 + 2 * number + 0.1))
        vectors = axis * np.where(angles > turn / 2, angles - turn, angles)
        takes.append(take | {"action": np.c_[take["action"], vectors[1:]], "state": np.c_[take["state"], vectors[:-1]]})
    dataset = import_takes(takes, **options)
    (wrap,) = dataset.metadata.wraps
    assert (wrap.dimensions, wrap.turn, len(dataset)) == ([4, 5, 6], turn, 4)
    assert np.ptp(dataset.actions[:, 4:], axis=0).max() < turn / 10 > np.ptp(dataset.joint_positions[:, 4])
    logged = np.concatenate([take["action"][:-1, 4:] for take in takes])
    np.testing.assert_allclose(nearest_turn(dataset.actions[:, 4:], wrap.logged_centre, turn), logged, atol=1e-3)


def test_a_quaternion_keeps_its_sign(import_takes):
    angles = np.pi / 2 + 0.3 * np.sin(np.arange(31)[:, None] / 4)
    turns = np.c_[np.sin(angles) * [0.6, 0.8, 0], np.cos(angles)]
    flipped = turns * np.where(turns[:, 3:] < 0, -1, 1)
    takes = [
        take | {"action": np.c_[take["action"], sign * flipped[1:]], "state": np.c_[take["state"], sign * flipped[:-1]]}
        for take, sign in zip(TAKES, (1, 1, -1, 1), strict=True)
    ]
    dataset = import_takes(takes)
    for episode in map(dataset.episode, range(4)):
        np.testing.assert_allclose(episode.actions[:, 4:], turns[1:-1], atol=1e-6)
        np.testing.assert_allclose(episode.positions[:, 4:], turns[:-1], atol=1e-6)
    assert len(dataset.metadata.notes) == 2 and "flips its sign" in dataset.metadata.notes[1]


def test_commands_beside_the_actions(import_takes):
    same = changed("action.arm", lambda take: np.radians(take["action"][:, :2]))
    same = [take | {"action.eef": np.sin(take["action"]), "height_command": np.ones((30, 1))} for take in same]
    assert "are not used: action.eef." in import_takes(same).metadata.notes[0]
    takes = [take | {"base_action": np.sin(np.arange(30)[:, None] * number)} for number, take in enumerate(same)]
    with pytest.raises(HijpError, match="To learn them too, pass --action-key action,base_action"):
        import_takes(takes)
    assert import_takes(takes, action_key="action").metadata.action_size == 4


@pytest.mark.parametrize("crop", ["top=2,4,8,4", {"top": (2, 4, 8, 4)}, "top=2,4,8,4 wrist=0,0,16,16"])
def test_a_crop_is_applied_and_kept(import_takes, crop):
    dataset = import_takes(TAKES[:1], camera="top,wrist", crop=crop)
    assert dataset.metadata.crops["top"] == Crop(2, 4, 8, 4, 16, 16)
    pictures = dataset.episode(0).pictures
    np.testing.assert_array_equal(pictures["top"], TAKES[0]["top"][:, 4:8, 2:10].repeat(4, 1).repeat(2, 2))
    np.testing.assert_array_equal(pictures["wrist"], TAKES[0]["wrist"])


@pytest.mark.parametrize(
    ("crop", "message"),
    [("9,0,8,8", "16 wide and 16 high"), ("1,2,3", "LEFT,TOP"), ("wrist=0,0,4,4", "not imported"), ("=", "LEFT,TOP")],
)
def test_a_wrong_crop_is_refused(import_takes, crop, message):
    with pytest.raises(HijpError, match=message):
        import_takes(TAKES[:1], crop=crop)
