"""Importing ROS 2 bags as people record them."""

import shutil
import sqlite3
from contextlib import closing

import cv2
import numpy as np
import pytest
from importing import bags, logs

import hijp
from hijp.core.errors import HijpError
from hijp.importing.pictures import Camera
from hijp.importing.registry import open_source
from hijp.importing.ros.bags import Bag

KEYS = {"action_key": "/joint_commands", "position_key": "/joint_states"}
FRAMES_S = 0.004 + np.arange(40) / 20


@pytest.fixture
def load(tmp_path):
    """Writes each list of messages as a bag, and imports all that are there."""

    def load(*takes, source=tmp_path / "bags", **options):
        for number, messages in enumerate(takes):
            bags.write(source / f"take_{number}", messages)
        return hijp.import_dataset(source, tmp_path / "out", **{"image_size": 16, **KEYS, **options})

    return load


def numbers_of(frames):
    return (np.asarray(frames)[:, 0, 0, 0] // 2).tolist()


def assert_is_the_arm(dataset, episode=0, names=bags.JOINTS, frames=range(40)):
    """Each picture has the reading from 4 ms before it, and the command from 6 ms after it."""
    found, times_s = dataset.episode(episode), FRAMES_S[list(frames)]
    assert numbers_of(found.frames) == list(frames)
    assert dataset.metadata.action_names == list(names)
    np.testing.assert_allclose(found.positions, [bags.pose(t - 0.004, names) for t in times_s], atol=1e-5)
    np.testing.assert_allclose(found.actions, [bags.pose(t + 0.106, names) for t in times_s[:-1]], atol=1e-5)


def notes(dataset):
    return " ".join(dataset.metadata.notes)


@pytest.mark.parametrize(
    "storage",
    [
        ("MCAP", "NONE"),
        ("MCAP", "STORAGE"),
        ("MCAP", "FILE"),
        ("SQLITE3", "NONE", False),
        ("SQLITE3", "MESSAGE"),
        ("SQLITE3", "FILE"),
    ],
    ids=str,
)
def test_each_storage(storage, load, tmp_path):
    dataset = load(source=bags.write(tmp_path / "bag", bags.arm(), *storage))
    assert_is_the_arm(dataset)
    assert (dataset.metadata.rate_hz, dataset.metadata.chunk_steps, dataset.metadata.notes) == (20, 10, [])


def test_a_bare_file_from_before_bags_held_their_types(load, tmp_path):
    file = bags.write(tmp_path / "bag", bags.arm(), "SQLITE3") / "bag.db3"
    with closing(sqlite3.connect(file)) as database:
        database.executescript("DROP TABLE message_definitions; DROP TABLE metadata; DROP TABLE schema")
    assert_is_the_arm(load(source=file.rename(tmp_path / "old.db3")))


def test_bags_of_any_kind_come_in_natural_order(load, tmp_path):
    for name, seconds in (("day/take_10", 1.5), ("day/take_9", 1), ("a", 0.5)):
        bags.write(tmp_path / "bags" / name, bags.arm(seconds), "MCAP" if name == "a" else "SQLITE3")
    (tmp_path / "bags/a/a.mcap").rename(tmp_path / "bags/z.mcap")
    shutil.rmtree(tmp_path / "bags/a")
    assert (load().index["steps"] + 1).tolist() == [20, 30, 10]


def write_parts(folder, parts):
    folder.mkdir()
    for number, messages in enumerate(parts):
        part = bags.write(folder.parent / f"{folder.name}_{number}", messages)
        (part / f"{part.name}.mcap").rename(folder / f"{part.name}.mcap")
    return folder


@pytest.mark.parametrize("has_metadata", [True, False])
def test_a_split_bag_is_one_episode(has_metadata, load, tmp_path):
    folder = write_parts(tmp_path / "run", [bags.between(bags.arm(), n / 5, (n + 1) / 5) for n in range(10)])
    if has_metadata:
        text = (bags.write(tmp_path / "whole", bags.arm()) / "metadata.yaml").read_text()
        listed = "".join(f"  - run_{number}.mcap\n" for number in range(10))
        (folder / "metadata.yaml").write_text(text.replace("  - whole.mcap\n", listed))
    dataset = load(source=folder)
    assert len(dataset) == 1
    assert_is_the_arm(dataset)


def test_takes_that_are_named_like_a_split_bag_are_not_joined(load, tmp_path):
    takes = [bags.between(bags.arm(4), 0, 1), bags.between(bags.arm(4), 3, 4)]
    assert len(load(source=write_parts(tmp_path / "run", takes))) == 2


def test_joints_are_matched_by_name(load):
    rng = np.random.default_rng(0)

    def shuffled(time_s):
        names = rng.permutation(["finger", *bags.JOINTS]).tolist()
        return bags.joint_state(bags.at(time_s), names, bags.pose(time_s, names))

    shared = bags.states(["wrist", "finger"]) + bags.states(["elbow", "shoulder"]) + bags.states(["wheel"], seconds=0.2)
    dataset = load(
        bags.camera() + bags.commands() + shared,
        bags.camera() + bags.commands(bags.JOINTS[::-1]) + bags.sampled("/joint_states", shuffled),
    )
    assert_is_the_arm(dataset, 0)
    assert_is_the_arm(dataset, 1)


@pytest.mark.parametrize(
    ("other", "words"),
    [
        (bags.states(bags.JOINTS[:2]) + bags.commands(), "take_1.*never has the position of: wrist"),
        (bags.states() + bags.commands([*bags.JOINTS, "finger"]), "take_1.*the first bag lacks: finger"),
        (bags.states(), "take_1.*/joint_commands is silent from 0 s"),
        (bags.commands() + bags.sampled("/joint_states", lambda t: bags.joint_state(0, "abc", [t])), "1 values of"),
    ],
    ids=["state", "command", "topic", "size"],
)
def test_a_bag_with_other_joints_is_a_fault(other, words, load):
    with pytest.raises(HijpError, match=words):
        load(bags.arm(), bags.camera() + other)


def test_joints_that_match_in_part_are_not_matched_by_place(load):
    with pytest.raises(HijpError, match="elbow"):
        load(bags.camera() + bags.commands() + bags.states(["elbow", "shoulder", "finger"]))


def test_an_array_of_commands_is_named_by_the_joints_that_follow_it(load):
    targets = bags.sampled("/joint_commands", lambda t: bags.array(bags.pose(t + 0.1)), delay_s=0)
    dataset = load(bags.camera() + targets + bags.states(["wrist", "finger", "shoulder", "elbow"]))
    assert_is_the_arm(dataset)
    assert "they are: shoulder, elbow, wrist" in notes(dataset)


def test_an_array_whose_order_is_plainly_another_is_refused(load):
    targets = bags.sampled("/joint_commands", lambda t: bags.array([10 + t, 500 * t, -500 * t]))
    with pytest.raises(HijpError, match=r"for elbow, \?, \?, and the readings of shoulder"):
        load(bags.camera() + targets + bags.states())


def test_a_trajectory_of_one_point_is_a_target(load):
    targets = bags.sampled(
        "/joint_commands", lambda t: bags.trajectory(0, bags.JOINTS, {0.2: bags.pose(t + 0.1)}), delay_s=0
    )
    assert_is_the_arm(load(bags.camera() + bags.states() + targets))


def test_a_longer_trajectory_is_followed_until_the_next_replaces_it(load):
    first = bags.trajectory(0, bags.JOINTS, {0: bags.pose(0.1), 1: bags.pose(1.1), 3: bags.pose(-9)})
    second = bags.trajectory(0, bags.JOINTS, {0: bags.pose(1.1), 5: bags.pose(6.1)})
    plans = [("/joint_commands", bags.at(0), first), ("/joint_commands", bags.at(1), second)]
    assert_is_the_arm(load(bags.camera() + bags.states() + plans))


@pytest.mark.parametrize("stamped", [False, True])
def test_speeds_hold_after_a_stop(stamped, load):
    def command(time_s):
        twist = bags.twist(*((0.0, 0.0) if 0.5 <= time_s < 1.5 else (1 + time_s, -0.5)))
        return bags.make("geometry_msgs/TwistStamped", bags.header(bags.at(time_s)), twist) if stamped else twist

    speeds = bags.sampled("/cmd_vel", command, rate_hz=20, delay_s=0.005)
    dataset = load(bags.camera() + speeds[:11] + speeds[30:], action_key="cmd_vel", position_key=None)
    assert dataset.metadata.action_names[::5] == ["linear.x", "angular.z"]
    assert not dataset.actions[10:29].any()
    np.testing.assert_allclose(dataset.actions[2, ::5], [1.15 if stamped else 1.1, -0.5])


def test_other_fields_are_columns_of_their_own(load):
    moving = bags.sampled("/joint_states", lambda t: bags.joint_state(bags.at(t), bags.JOINTS, bags.pose(t), [t, 2, 3]))
    dataset = load(bags.camera() + bags.commands() + moving, input_key="/joint_states.velocity")
    np.testing.assert_allclose(dataset.episode(0).inputs["/joint_states.velocity"][1], [0.05, 2, 3])


def test_dropped_and_repeated_pictures_shift_nothing(load):
    pictures = bags.camera()
    pictures[20:22] = [("/camera", pictures[21][1], pictures[21][2]), ("/camera", pictures[21][1] + 1, pictures[20][2])]
    dataset = load(pictures[:7] + pictures[8:] + pictures[30:31] + bags.states() + bags.commands())
    assert_is_the_arm(dataset, frames=[*range(7), *range(8, 40)])
    assert dataset.metadata.rate_hz == 20


def test_the_episode_begins_when_every_topic_has(load):
    dataset = load(bags.camera() + bags.states() + bags.between(bags.commands(), 0.71, 2))
    assert_is_the_arm(dataset, frames=range(14, 40))
    assert "before /joint_commands begins" in notes(dataset)


def test_other_cameras_give_their_newest_picture(load):
    dataset = load(bags.arm() + bags.camera("/wrist", rate_hz=10, phase_s=0.01), camera="/camera,/wrist")
    pictures = dataset.pictures(np.arange(39))
    assert numbers_of(pictures["/camera"]) == list(range(1, 40))
    assert numbers_of(pictures["/wrist"]) == [number // 2 for number in range(39)]


def test_later_bags_are_read_once_and_give_the_same_pictures(load, monkeypatch):
    take = bags.arm() + bags.camera("/wrist", rate_hz=10, phase_s=0.01)
    take[20:22] = [("/camera", take[21][1], take[21][2]), ("/camera", take[21][1] + 1, take[20][2])]
    take[-5][2].encoding = "bgr8"
    read, messages = [], Bag.messages
    monkeypatch.setattr(Bag, "messages", lambda bag, *topics: read.append(bag.path.name) or messages(bag, *topics))
    dataset = load(take, take, take, camera="/camera,/wrist", frame_stride_steps=2)
    assert read.count("take_2") == 1
    np.testing.assert_array_equal(*np.reshape(dataset.frames, (3, -1))[::2])
    assert numbers_of(dataset.episode(2).frames) == list(range(1, 40, 2))


def test_a_camera_may_change_its_size(load):
    takes = [bags.arm() for _ in range(4)]
    for _, _, picture in takes[1][20:40] + takes[2][:40]:
        picture.height, picture.width, picture.step = 8, 32, 96
    dataset = load(*takes, image_size=None)
    for episode in range(4):
        assert_is_the_arm(dataset, episode)


def test_a_camera_that_is_not_imported_may_be_absent_and_tells_of_a_swap(load):
    def take(own, other):
        views = bags.camera(own), bags.camera(other)
        for _, _, picture in views[1]:
            picture.data = 255 - picture.data
        return [*views[0], *views[1], *bags.states(), *bags.commands()]

    usual = take("/camera", "/wrist")
    with pytest.raises(HijpError, match="episode 3, the cameras /camera and /wrist are swapped"):
        load(usual, usual, usual, take("/wrist", "/camera"), bags.arm(), camera="/camera")


def test_the_position_is_found_unasked(load):
    dataset = load(bags.arm(), bags.arm(), position_key=None)
    assert_is_the_arm(dataset, 1)


def test_stamps_that_are_not_used_get_a_note(load):
    dataset = load(bags.camera() + bags.states(stamp=lambda t: bags.at(t - 30)) + bags.commands())
    assert_is_the_arm(dataset)
    assert "/joint_states do not share the camera's clock" in notes(dataset)


def test_the_rate_of_a_slow_simulation_is_that_of_its_own_clock(load):
    def stamp(time_s):
        return round((5 + time_s / 2) * 1e9)

    dataset = load(bags.camera(stamp=stamp) + bags.states(stamp=stamp) + bags.commands(stamp=stamp))
    assert_is_the_arm(dataset)
    assert dataset.metadata.rate_hz == 40


def test_a_bag_at_another_rate_is_a_fault(load):
    with pytest.raises(HijpError, match="episode 1, the rate differs: it has 10 rows a second, where most have 20"):
        load(bags.arm(), bags.camera(rate_hz=10) + bags.states() + bags.commands(), bags.arm(1))


def test_candidates_are_listed_and_depth_is_refused(load):
    depth = bags.sampled("/far", lambda t: bags.image(bags.at(t), np.ones((16, 16), np.uint16), "16UC1"), rate_hz=10)
    with pytest.raises(HijpError, match=r"--action-key.*/joint_commands \(3\), /joint_states \(3\)"):
        load(bags.arm() + depth, action_key=None)
    with pytest.raises(HijpError, match=r"/far is a depth map.*: /camera"):
        load(camera="/far")
    assert_is_the_arm(load())


def test_sixteen_bits_of_grey_are_scaled(load):
    def grey(time_s):
        return bags.image(bags.at(time_s), np.full((16, 16), 257 * 200, np.uint16), "mono16", big_endian=True)

    assert (
        np.asarray(load(bags.sampled("/grey", grey, rate_hz=20) + bags.states() + bags.commands()).frames) == 200
    ).all()


@pytest.mark.parametrize("resumes", [True, False])
@pytest.mark.parametrize("topic", ["/camera", "/joint_states", "/joint_commands"])
def test_a_silent_topic_is_named_with_its_bag_and_time(topic, resumes, load):
    kept = [m for m in bags.arm() if m[0] != topic or not bags.at(0.8) <= m[1] < bags.at(1.6 if resumes else 9)]
    with pytest.raises(HijpError, match=rf"take_0.*{topic} falls silent at 0\.[78]\d s \(ROS time 1700000000\.[78]"):
        load(kept, bags.arm())
    assert_is_the_arm(load(skip_faulty=True))


def test_commands_may_stop_while_the_robot_rests(load):
    resting = bags.sampled("/joint_states", lambda t: bags.joint_state(bags.at(t), bags.JOINTS, bags.pose(min(t, 1.1))))
    dataset = load(bags.camera() + resting + bags.commands(seconds=1))
    np.testing.assert_allclose(dataset.actions[-1], bags.pose(1.09))
    assert "/joint_commands is silent while the robot rests" in notes(dataset)


@pytest.mark.parametrize(("storage", "suffix"), [("MCAP", "mcap"), ("SQLITE3", "db3")])
@pytest.mark.parametrize("was_killed", [False, True])
def test_a_truncated_bag_is_named_with_its_end(storage, suffix, was_killed, load, tmp_path):
    large = bags.sampled("/camera", lambda t: bags.image(bags.at(t), np.zeros((128, 256, 3), np.uint8)), rate_hz=20)
    folder = bags.write(tmp_path / "bags/cut", large + bags.states() + bags.commands(), storage)
    content = (folder / f"cut.{suffix}").read_bytes()
    (folder / f"cut.{suffix}").write_bytes(content[: len(content) * 6 // 10])
    if was_killed:
        (folder / "metadata.yaml").unlink()
    with pytest.raises(HijpError, match=r"bags/cut.* is truncated.*ends at 1\.[012]\d s.*--skip-faulty"):
        load(bags.arm())
    dataset = load(skip_faulty=True)
    assert len(dataset) == 1
    assert_is_the_arm(dataset)


def test_a_bag_that_lost_its_file_is_a_fault_and_other_metadata_is_no_bag(load, tmp_path):
    (bags.write(tmp_path / "bags/lost", bags.arm()) / "lost.mcap").unlink()
    (tmp_path / "bags/metadata.yaml").write_text("robot: arm")
    with pytest.raises(HijpError, match=r"episode 0.*bags/lost is truncated or damaged.*missing"):
        load(bags.arm())
    assert_is_the_arm(load(skip_faulty=True))


def test_a_broken_raw_picture_is_named_and_spoils_no_other_bag(load):
    broken = bags.arm()
    broken[20][2].data = broken[20][2].data[:-1]
    with pytest.raises(HijpError, match=r"/camera at 1\.04 s.*take_1 has 767 bytes"):
        load(bags.arm(), broken, bags.arm())
    assert_is_the_arm(load(skip_faulty=True), 1)


def test_a_broken_picture_is_named_with_its_bag_and_time(load):
    content = cv2.imencode(".jpg", np.zeros((16, 16, 3), np.uint8))[1]
    jpegs = bags.sampled(
        "/camera", lambda t: bags.compressed(bags.at(t), "jpeg", content[: 9 if t == 1 else None]), 2, 20
    )
    with pytest.raises(HijpError, match=r"/camera at 1\.00 s.*take_0"):
        load(jpegs + bags.states() + bags.commands())


def humanoid_messages(source, episode):
    """The camera at 30 Hz and 40 ms late, and the joints at 100 Hz, with the state's in reverse order."""
    key = "observation.images.cam_high"
    source.obtain([episode], [key])
    times_s, names = np.arange(source.lengths[episode]) / 30, source.columns["action"].names
    for time_s, frame in zip(times_s, Camera(source, key, [episode]).frames(episode), strict=True):
        yield "/camera", bags.at(time_s + 0.04), bags.image(bags.at(time_s), frame[..., ::-1], "bgr8")
    ticks_s = np.arange(-0.003, times_s[-1] + 0.02, 0.01)
    for topic, column, way in (("/joint_commands", "action", 1), ("/joint_states", "observation.state", -1)):
        rows = np.transpose([np.interp(ticks_s, times_s, joint) for joint in source.values(episode, column).T])
        for time_s, row in zip(ticks_s, rows, strict=True):
            yield topic, bags.at(time_s + 0.002), bags.joint_state(bags.at(time_s), names[::way], row[::way].copy())


@pytest.mark.slow
def test_the_humanoid_imports_as_from_lerobot(load, tmp_path):
    with open_source(path := logs.sample("lerobot_g1_small")) as source:
        episodes = list(source.lengths)[:3]
        for episode, storage in zip(episodes, ("MCAP", "SQLITE3", "MCAP"), strict=True):
            bags.write(tmp_path / f"bags/episode_{episode}", humanoid_messages(source, episode), storage)
    theirs = hijp.import_dataset(path, tmp_path / "lerobot", episodes=episodes, position_key="observation.state")
    ours = load(image_size=None)
    np.testing.assert_array_equal(ours.frames, theirs.frames)
    assert (ours.metadata.rate_hz, ours.metadata.action_names) == (30, theirs.metadata.action_names)
    for number in range(3):
        own, other = ours.episode(number), theirs.episode(number)
        assert (np.abs(own.actions - other.actions)[:-1] <= np.abs(np.diff(other.actions, axis=0)) + 1e-4).all()
        assert (np.abs(own.positions - other.positions)[1:] <= np.abs(np.diff(other.positions, axis=0)) + 1e-4).all()
