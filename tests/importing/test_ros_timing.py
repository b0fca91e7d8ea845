"""Properties of the joining of topics, on any times."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from importing import bags

from hijp.importing.ros import timing
from hijp.importing.ros.decoding import JOINT_STATE, Decoder
from hijp.importing.ros.joining import Episode, Wanted
from hijp.importing.ros.recording import Recording

MS = 10**6
TIMES = st.lists(st.integers(0, 60), min_size=1, max_size=20).map(lambda times: np.sort(times))
FRAMES = TIMES.map(np.unique)
SEEDS = st.integers(0, 2**32 - 1).map(np.random.default_rng)


@given(TIMES, FRAMES)
def test_a_reading_is_the_newest_that_is_not_after_its_picture(times, frames):
    for frame, picked in zip(frames, timing.latest(times, frames), strict=True):
        assert picked == max((number for number, time in enumerate(times) if time <= frame), default=-1)


@given(TIMES, FRAMES)
def test_an_action_is_the_first_command_of_its_step_or_else_the_one_in_force(times, frames):
    for frame, following, picked in zip(frames[:-1], frames[1:], timing.commanded(times, frames), strict=False):
        due = min((time for time in times if frame <= time < following), default=frame)
        assert picked == max((number for number, time in enumerate(times) if time <= due), default=-1)


@given(st.integers(5, 40), st.integers(1, 100), st.integers(0, 40))
def test_a_silence_is_found_where_it_begins(first_lost, lost, after):
    times = np.delete(np.arange(first_lost + lost + after), range(first_lost, first_lost + lost)) * 10
    end = 10 * (first_lost + lost + max(after - 1, 0))
    expected = [(10 * first_lost - 10, 10 * (first_lost + lost))] * (lost >= 50)
    assert timing.silences(times, 0, end, 500) == expected


def joined(messages, columns):
    ordered = sorted(messages, key=lambda message: message[1])
    rows = [(topic, message.__msgtype__, arrival_ns, message) for topic, arrival_ns, message in ordered]
    bag = SimpleNamespace(path=Path("bag"), start_ns=bags.START_NS, messages=lambda *_: rows)
    episode = Episode(Recording(bag, None, {}), columns)
    return {key: episode.rows(wanted, wanted.joints) for key, wanted in columns.items()}


def join_a_rig(rng, camera_stamp, joint_stamp, camera_delay_s):
    """A camera that drops frames, and two publishers that shuffle their joints. Returns each row's true times."""
    camera_hz, picture = rng.uniform(15, 40), np.zeros((2, 2, 3), np.uint8)
    taken_s = np.arange(rng.uniform(0, 0.1), 1, 1 / camera_hz)
    taken_s = np.delete(taken_s, rng.integers(1, len(taken_s) - 1, 2))
    messages = [("/camera", bags.at(t + camera_delay_s), bags.image(camera_stamp(t), picture)) for t in taken_s]
    for names in (bags.JOINTS[:2], bags.JOINTS[2:]):
        for t in np.arange(rng.uniform(0, 0.1), 1, 1 / rng.uniform(50, 120)):
            order = rng.permutation(names).tolist()
            message = bags.joint_state(joint_stamp(t), order, bags.pose(t, order))
            messages.append(("/joints", bags.at(t + rng.uniform(0, 0.015)), message))
    messages += bags.sampled("/targets", lambda t: bags.array([t]), seconds=1, delay_s=0)
    columns = {"camera": Wanted("/camera"), "joints": Wanted("/joints", "position", bags.JOINTS)}
    rows = joined(messages, columns | {"targets": Wanted("/targets", "data", is_command=True)})
    frames_s = taken_s[rows["camera"][:, 0].astype(int)]
    assert (np.diff(frames_s) > 0).all()
    assert set(taken_s[(taken_s > 0.12) & (taken_s < 0.9)]) <= set(frames_s)
    return frames_s, rows["joints"] - bags.pose(0), rows["targets"][:, 0]


@given(SEEDS, st.sampled_from([0, 3, -7200, -1.7e9 + 1]), st.sampled_from([1, 1, 0.5, 2]), st.floats(0.02, 0.15))
def test_stamps_of_one_clock_join_exactly_whatever_its_offset_its_speed_and_the_delays(rng, offset_s, speed, delay_s):
    def stamp(time_s):
        return bags.at(offset_s) + round(speed * time_s * 1e9) + (speed != 1) * 10**10

    frames_s, readings_s, commands_s = join_a_rig(rng, stamp, stamp, delay_s)
    ages_s = frames_s[:, None] - readings_s
    assert ages_s.min() > -1e-5
    assert ages_s[frames_s < 0.95].max() < 0.021
    assert np.abs(commands_s - frames_s)[frames_s < 0.95].max() < 0.03


BAD_STAMPS = st.sampled_from(
    [
        lambda t: 0,
        lambda t: bags.at(0),
        lambda t: bags.at(t + 5),
        lambda t: bags.at(t - 900),
        lambda t: bags.at(t % 0.7),
    ]
)


@given(SEEDS, BAD_STAMPS, st.booleans(), st.floats(0, 0.05))
def test_with_stamps_that_disagree_a_reading_is_never_from_after_its_picture_arrived(rng, bad, is_camera, delay_s):
    frames_s, readings_s, _ = join_a_rig(rng, *((bad, bags.at) if is_camera else (bags.at, bad)), delay_s)
    ages_s = frames_s[:, None] + delay_s - readings_s
    assert ages_s.min() > -1e-5
    # Messages arrive up to 15 ms late, so the last to arrive may be two such delays and a 15 ms period old.
    assert ages_s[frames_s < 0.9].max() < delay_s + 0.045


@given(SEEDS, st.floats(0.06, 0.45))
def test_a_camera_whose_clock_is_a_little_ahead_is_noticed(rng, ahead_s):
    frames_s, readings_s, _ = join_a_rig(rng, lambda t: bags.at(t + ahead_s), bags.at, 0.01)
    assert (readings_s <= frames_s[:, None] + 0.01001).all()


@given(SEEDS)
def test_joint_states_decode_as_they_were_written_whatever_came_before(rng):
    decode = Decoder()
    for stamp_ns in rng.integers(2**60, size=30).tolist():
        names = rng.permutation(["a", "b", "wrist"])[: rng.integers(1, 3)].tolist()
        fields = [rng.normal(size=len(names) * rng.integers(2)) for _ in range(3)]
        written = bags.make("sensor_msgs/JointState", bags.header(stamp_ns), names, *fields)
        read = decode(
            bytes(bags.STORE.serialize_cdr(written, JOINT_STATE, little_endian=rng.random() < 0.9)), JOINT_STATE
        )
        assert (read.header, read.name) == (written.header, names)
        assert [*map(list, (read.position, read.velocity, read.effort))] == [*map(list, fields)]
