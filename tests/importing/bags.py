"""Tiny ROS 2 bags, whose pictures tell their number and whose joints tell the time."""

import numpy as np
import pytest

rosbag2, typesys = map(pytest.importorskip, ("rosbags.rosbag2", "rosbags.typesys"))

STORE = typesys.get_typestore(typesys.Stores.ROS2_HUMBLE)
START_NS = 1_700_000_000 * 10**9
JOINTS = ("shoulder", "elbow", "wrist")
OFFSETS = {"shoulder": 0, "elbow": 10, "wrist": 20, "finger": 30, "wheel": 40}
NONE = np.zeros(0)


def make(kind, *fields):
    return STORE.types[kind.replace("/", "/msg/")](*fields)


def at(time_s):
    return START_NS + round(time_s * 1e9)


def header(stamp_ns):
    return make("std_msgs/Header", make("builtin_interfaces/Time", *divmod(stamp_ns, 10**9)), "")


def image(stamp_ns, values, encoding="rgb8", padding=0, big_endian=False):
    rows = values.astype(values.dtype.newbyteorder(">" if big_endian else "<")).reshape(len(values), -1).view(np.uint8)
    rows = np.pad(rows, ((0, 0), (0, padding)), constant_values=77)
    shape = values.shape[:2]
    return make("sensor_msgs/Image", header(stamp_ns), *shape, encoding, int(big_endian), rows.shape[1], rows.ravel())


def compressed(stamp_ns, form, content):
    return make("sensor_msgs/CompressedImage", header(stamp_ns), form, np.frombuffer(content, np.uint8))


def joint_state(stamp_ns, names, position, velocity=NONE):
    return make(
        "sensor_msgs/JointState", header(stamp_ns), list(names), np.float64(position), np.float64(velocity), NONE
    )


def trajectory(stamp_ns, names, points):
    """`points` gives the positions by their seconds from the start."""
    durations = (make("builtin_interfaces/Duration", *divmod(round(due_s * 1e9), 10**9)) for due_s in points)
    made = [
        make("trajectory_msgs/JointTrajectoryPoint", np.float64(position), NONE, NONE, NONE, duration)
        for position, duration in zip(points.values(), durations, strict=True)
    ]
    return make("trajectory_msgs/JointTrajectory", header(stamp_ns), list(names), made)


def array(values):
    return make("std_msgs/Float64MultiArray", make("std_msgs/MultiArrayLayout", [], 0), np.float64(values))


def twist(speed, turn):
    vectors = (make("geometry_msgs/Vector3", *values) for values in ((speed, 0.0, 0.0), (0.0, 0.0, turn)))
    return make("geometry_msgs/Twist", *vectors)


def pose(time_s, names=JOINTS):
    return [OFFSETS[name] + time_s for name in names]


def camera(topic="/camera", seconds=2, rate_hz=20, phase_s=0.004, delay_s=0.035, stamp=at):
    """Messages as (topic, arrival, message). Picture n is red by 2n."""
    times_s = phase_s + np.arange(round(seconds * rate_hz)) / rate_hz
    pictures = (np.full((16, 16, 3), (2 * number % 256, 50, 200), np.uint8) for number in range(len(times_s)))
    return [(topic, at(t + delay_s), image(stamp(t), picture)) for t, picture in zip(times_s, pictures, strict=True)]


def sampled(topic, message, seconds=2, rate_hz=100, delay_s=0.001):
    """`message(time_s)` at a steady rate."""
    return [(topic, at(t + delay_s), message(t)) for t in np.arange(round(seconds * rate_hz)) / rate_hz]


def states(names=JOINTS, stamp=at, **timing):
    return sampled("/joint_states", lambda t: joint_state(stamp(t), names, pose(t, names)), **timing)


def commands(names=JOINTS, stamp=at, **timing):
    """They lead the joints by a tenth of a second."""
    return sampled("/joint_commands", lambda t: joint_state(stamp(t), names, pose(t + 0.1, names)), **timing)


def arm(seconds=2):
    return camera(seconds=seconds) + states(seconds=seconds) + commands(seconds=seconds)


def between(messages, from_s, until_s):
    return [message for message in messages if at(from_s) <= message[1] < at(until_s)]


def write(path, messages, storage="MCAP", compression="NONE", little_endian=True):
    writer, links = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage]), {}
    writer.set_compression(rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD)
    with writer:
        for topic, arrival_ns, message in sorted(messages, key=lambda message: message[1]):
            kind = message.__msgtype__
            if topic not in links:
                links[topic] = writer.add_connection(topic, kind, typestore=STORE)
            writer.write(links[topic], arrival_ns, STORE.serialize_cdr(message, kind, little_endian=little_endian))
    return path
