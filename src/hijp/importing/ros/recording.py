"""One pass over a bag, which keeps its numbers and the times of its pictures."""

from array import array
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from hijp.importing.ros.bags import Bag, moment
from hijp.importing.ros.decoding import JOINT_STATE
from hijp.importing.ros.images import IMAGE_TYPES
from hijp.importing.ros.shrunk import ShrunkPictures
from hijp.importing.ros.timing import Times
from hijp.importing.source import EpisodeFault

_TRAJECTORY = "trajectory_msgs/msg/JointTrajectory"
_ARRAYS = ("std_msgs/msg/Float64MultiArray", "std_msgs/msg/Float32MultiArray")
_TWISTS = ("geometry_msgs/msg/Twist", "geometry_msgs/msg/TwistStamped")
TYPES = (*IMAGE_TYPES, JOINT_STATE, _TRAJECTORY, *_ARRAYS, *_TWISTS)

_POINT_FIELDS = {"position": "positions", "velocity": "velocities", "effort": "effort"}
FIELDS = (*_POINT_FIELDS, "data")
"""The numbers that a message may hold. A topic's name alone means the first of these that it fills."""
_TWIST_NAMES = [f"{part}.{axis}" for part in ("linear", "angular") for axis in "xyz"]
_SETPOINT_NS, _LONGEST_TRAJECTORY_NS = 10**7, 3600 * 10**9


Joint = str | int
"""A joint's name, or the place of a value that has none."""


class Stream:
    """The messages of a topic that hold one set of joints, as one publisher's do. A camera's hold their own numbers."""

    def __init__(self, joints: Sequence[Joint]) -> None:
        self.joints = list(joints)
        self._arrivals_ns, self._stamps_ns, self._values = array("q"), array("q"), array("f")

    def __len__(self) -> int:
        return len(self._arrivals_ns)

    @property
    def times(self) -> Times:
        return Times(np.asarray(self._arrivals_ns), np.asarray(self._stamps_ns))

    def values_of(self, joints: Sequence[Joint]) -> np.ndarray:
        """(messages, joints)."""
        return np.asarray(self._values).reshape(len(self), -1)[:, [self.joints.index(joint) for joint in joints]]

    def add(self, arrival_ns: int, stamp_ns: int, values: np.ndarray) -> None:
        self._arrivals_ns.append(arrival_ns)
        self._stamps_ns.append(stamp_ns)
        self._values.frombytes(values.astype(np.float32).tobytes())

    def cancel_after(self, arrival_ns: int) -> None:
        """Forget the setpoints of a trajectory that were not yet due."""
        while self._arrivals_ns and self._arrivals_ns[-1] > arrival_ns:
            del self._arrivals_ns[-1], self._stamps_ns[-1], self._values[-len(self.joints) :]


class Recording:
    """What a bag holds of these topics, or of all that hijp can read."""

    def __init__(self, bag: Bag, topics: Collection[str] | None, shrunk: Mapping[str, ShrunkPictures]) -> None:
        self.bag, self.topics, self._shrunk = bag, topics, shrunk
        self.first_pictures: dict[str, Any] = {}
        self.fields: dict[tuple[str, str], dict[frozenset[Joint], Stream]] = defaultdict(dict)
        """By topic and field, which for pictures is empty."""
        self.faults: dict[str, str] = {}
        """By topic, since one that is not imported spoils nothing."""
        self._planned: set[Stream] = set()
        for topic, kind, arrival_ns, message in bag.messages(TYPES, topics):
            stamp_ns = _nanoseconds(message.header.stamp) if hasattr(message, "header") else 0
            try:
                self._add(topic, kind, arrival_ns, stamp_ns, message)
            except EpisodeFault as fault:
                self.faults.setdefault(topic, f"a message of {topic} at {moment(arrival_ns, bag.start_ns)} {fault}")
        for stream in self._planned:
            stream.cancel_after(arrival_ns)

    def streams(self, topic: str, field: str) -> list[Stream]:
        return list(self.fields.get((topic, field), {}).values())

    def _add(self, topic: str, kind: str, arrival_ns: int, stamp_ns: int, message: Any) -> None:
        if kind in IMAGE_TYPES:
            stream, number = self._stream(topic, "", [], np.zeros(1))
            if topic in self._shrunk:
                self._shrunk[topic].add(self.bag, len(stream), message)
            stream.add(arrival_ns, stamp_ns, number + len(stream))
            self.first_pictures.setdefault(topic, message)
        elif kind == _TRAJECTORY:
            for field, delays_ns, setpoints in _setpoints(message):
                stream, setpoints = self._stream(topic, field, message.joint_names, setpoints)
                self._planned.add(stream)
                stream.cancel_after(arrival_ns)
                for delay_ns, setpoint in zip(delays_ns, setpoints, strict=True):
                    stream.add(arrival_ns + delay_ns, stamp_ns + delay_ns if stamp_ns else 0, setpoint)
        else:
            for field, names, values in _fields(kind, message):
                if len(values):
                    stream, values = self._stream(topic, field, names, values)
                    stream.add(arrival_ns, stamp_ns, values)

    def _stream(self, topic: str, field: str, names: list[Any], values: np.ndarray) -> tuple[Stream, np.ndarray]:
        """The stream of these joints, and their values (..., joints) in its order."""
        names, streams = names or list(range(values.shape[-1])), self.fields[topic, field]
        if len(joints := frozenset(names)) != values.shape[-1] or len(joints) != len(names):
            raise EpisodeFault(f"has {values.shape[-1]} values of {field} for {len(joints)} different joints")
        if joints not in streams:
            streams[joints] = Stream(names)
        if names != streams[joints].joints:
            values = values[..., [names.index(name) for name in streams[joints].joints]]
        return streams[joints], values


def _fields(kind: str, message: Any) -> list[tuple[str, list[str], np.ndarray]]:
    if kind == JOINT_STATE:
        return [(field, message.name, getattr(message, field)) for field in _POINT_FIELDS]
    if kind in _ARRAYS:
        return [("data", [], message.data[message.layout.data_offset :])]
    twist = getattr(message, "twist", message)
    speeds = [speed for part in (twist.linear, twist.angular) for speed in (part.x, part.y, part.z)]
    return [("velocity", _TWIST_NAMES, np.array(speeds))]


def _setpoints(trajectory: Any) -> Iterator[tuple[str, list[int], np.ndarray]]:
    """Each field, with delays from the start and values (delays, joints). One point is a target, and more a path."""
    due_ns = [_nanoseconds(point.time_from_start) for point in trajectory.points]
    if due_ns != sorted(due_ns) or max(due_ns, default=0) > _LONGEST_TRAJECTORY_NS:
        raise EpisodeFault("has points whose times fall, or lie over an hour ahead")
    for field, attribute in _POINT_FIELDS.items():
        points = [getattr(point, attribute) for point in trajectory.points]
        if not points or not all(map(len, points)):
            continue
        if len(set(map(len, points))) > 1:
            raise EpisodeFault("has points of different sizes")
        if len(points) == 1:
            yield field, [0], points[0][None]
        else:
            delays_ns = [*range(0, due_ns[-1], _SETPOINT_NS), due_ns[-1]]
            setpoints = [np.interp(delays_ns, due_ns, joint) for joint in np.transpose(points)]
            yield field, delays_ns, np.transpose(setpoints)


def _nanoseconds(time: Any) -> int:
    return time.sec * 10**9 + time.nanosec
