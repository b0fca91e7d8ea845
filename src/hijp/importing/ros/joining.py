"""Joining a bag's topics into the rows of an episode, one for each picture of its first camera."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from hijp.importing.ros import timing
from hijp.importing.ros.bags import moment
from hijp.importing.ros.recording import Joint, Recording, Stream
from hijp.importing.source import EpisodeFault

_HICCUP_NS, _SILENCE_NS = 150_000_000, 500_000_000
_STILL_SHARE, _STILL_DISTANCE = 0.02, 0.005
"""A joint is still within this share of its range, or within this many radians or metres."""


@dataclass(frozen=True)
class Wanted:
    """A field of some of a topic's joints or, with no field, its pictures."""

    topic: str
    field: str = ""
    joints: tuple[Joint, ...] = (0,)
    is_command: bool = False


@dataclass(frozen=True)
class _Signal:
    """The messages that hold some joints, in the order of time. A camera's values are its pictures' numbers."""

    wanted: Wanted
    joints: list[Joint]
    times_ns: np.ndarray
    values: np.ndarray  # (messages, joints)

    @property
    def name(self) -> str:
        some = f" ({', '.join(map(str, self.joints))})" * (len(self.joints) < len(self.wanted.joints))
        return self.wanted.topic + some

    def at(self, frames_ns: np.ndarray) -> np.ndarray:
        pick = timing.commanded if self.wanted.is_command else timing.latest
        return self.values[pick(self.times_ns, frames_ns).clip(0)]


class Episode:
    """The join of the wanted columns, of which the first is the camera whose pictures are the steps."""

    def __init__(self, recording: Recording, columns: Mapping[str, Wanted]) -> None:
        self._recording = recording
        self.notes: dict[str, str] = {}
        """Each thing that was assumed, with where in the bag."""
        topics = {stream: wanted.topic for wanted in columns.values() for stream in self._checked_streams(wanted)}
        self._camera = next(iter(topics))
        clocks_ns, stamped = timing.on_camera_clock([stream.times for stream in topics])
        for stream, is_stamped in zip(topics, stamped, strict=True):
            if not is_stamped and (stream is self._camera or stream.times.stamps_ns.any()):
                cause = "do not share the camera's clock" if stream.times.is_stamped else "do not tell the time"
                which = "it is" if stamped[0] else "all topics are"
                self.notes[f"The stamps of {topics[stream]} {cause}, so {which} timed by arrival"] = ""
        self._clocks_ns = dict(zip(topics, clocks_ns, strict=True))
        self._signals = [signal for wanted in columns.values() for signal in self._signals_of(wanted)]
        self.frames_ns = self._frames_ns()

    def rows(self, wanted: Wanted, joints: tuple[Joint, ...]) -> np.ndarray:
        """(frames, joints), with NaN for joints that are not wanted. A column outside the join is not checked."""
        for stream in set(self._streams(wanted)) - set(self._clocks_ns):
            self._clocks_ns[stream] = timing.on_camera_clock([self._camera.times, stream.times])[0][1]
        rows = np.full((len(self.frames_ns), len(joints)), np.nan, np.float32)
        for signal in [signal for signal in self._signals if signal.wanted == wanted] or self._signals_of(wanted):
            rows[:, [joints.index(joint) for joint in signal.joints]] = signal.at(self.frames_ns)
        return rows

    def _streams(self, wanted: Wanted) -> list[Stream]:
        streams = self._recording.streams(wanted.topic, wanted.field)
        return [stream for stream in streams if set(wanted.joints) & set(stream.joints)]

    def _checked_streams(self, wanted: Wanted) -> list[Stream]:
        topic, streams = wanted.topic, self._recording.streams(wanted.topic, wanted.field)
        if topic in self._recording.faults:
            raise self._fault(self._recording.faults[topic])
        if not streams:
            raise self._fault(f"{topic} is silent from 0 s to the end")
        if len(sizes := sorted(len(stream.joints) for stream in streams if 0 in stream.joints)) > 1:
            raise self._fault(f"{topic} has {' or '.join(map(str, sizes))} values, and no names for them")
        found = {joint for stream in streams for joint in stream.joints}
        if missing := [str(joint) for joint in wanted.joints if joint not in found]:
            raise self._fault(f"{topic} never has the {wanted.field} of: {', '.join(missing)}")
        return self._streams(wanted)

    def _signals_of(self, wanted: Wanted) -> Iterator[_Signal]:
        """One for each set of joints that the same messages hold."""
        joints_by_streams, streams = defaultdict(list), self._streams(wanted)
        for joint in wanted.joints:
            joints_by_streams[tuple(stream for stream in streams if joint in stream.joints)].append(joint)
        for holders, joints in joints_by_streams.items():
            if holders:
                times_ns = np.concatenate([self._clocks_ns[stream] for stream in holders])
                values = np.concatenate([stream.values_of(joints) for stream in holders])
                order = np.argsort(times_ns, kind="stable")
                yield _Signal(wanted, joints, times_ns[order], values[order])

    def _frames_ns(self) -> np.ndarray:
        """The times of the pictures from when every topic has begun until the first reading stops."""
        frames_ns = np.unique(self._signals[0].times_ns)
        step_ns = timing.period_ns(frames_ns)
        start_ns = max(int(signal.times_ns[0]) for signal in self._signals)
        end_ns = max(int(signal.times_ns[-1]) for signal in self._signals)
        kept = np.ones(len(frames_ns), bool)
        for signal in self._signals:
            first_ns, last_ns = signal.times_ns[[0, -1]]
            kept &= first_ns < frames_ns + (step_ns if signal.wanted.is_command else 1)
            if first_ns > frames_ns[0] + _SILENCE_NS:
                self.notes[f"The pictures before {signal.name} begins are left out"] = f", until {self._when(first_ns)}"
            if not signal.wanted.is_command:
                kept &= frames_ns <= last_ns + max(2 * timing.period_ns(signal.times_ns), step_ns)
            for span_ns in timing.silences(signal.times_ns, start_ns, end_ns, _HICCUP_NS):
                self._judge_silence(signal, *span_ns)
        if not kept.any():
            raise self._fault(f"no picture is left once every topic has begun, at {self._when(start_ns)}")
        return frames_ns[kept]

    def _judge_silence(self, signal: _Signal, from_ns: int, until_ns: int) -> None:
        where = f"at {self._when(from_ns)}, for {(until_ns - from_ns) / 1e9:.2f} s"
        if until_ns - from_ns <= _SILENCE_NS:
            self.notes[f"{signal.name} pauses for up to half a second"] = f", {where}"
        elif signal.wanted.is_command and self._robot_rests(signal, from_ns, until_ns):
            self.notes[f"{signal.name} is silent while the robot rests, so its last command holds"] = f", {where}"
        else:
            raise self._fault(f"{signal.name} falls silent {where}")

    def _robot_rests(self, commands: _Signal, from_ns: int, until_ns: int) -> bool:
        """Whether the last command was a stop, or the joints are still in the second half of a silence."""
        if commands.values.any() and not commands.values[timing.latest(commands.times_ns, np.array(from_ns))].any():
            return True
        stills: dict[Joint, bool] = {}
        for signal in self._signals:
            if signal.wanted.field and not signal.wanted.is_command:
                first, last = timing.latest(signal.times_ns, np.array([(from_ns + until_ns) // 2, until_ns])).clip(0)
                limits = np.maximum(_STILL_SHARE * np.ptp(signal.values, axis=0), _STILL_DISTANCE)
                stills |= zip(signal.joints, np.ptp(signal.values[first : last + 1], axis=0) <= limits, strict=True)
        return bool(stills) and all([stills[joint] for joint in commands.joints if joint in stills] or stills.values())

    def _when(self, time_ns: int) -> str:
        """A time on the camera's clock, told on the bag's."""
        clock_ns = self._clocks_ns[self._camera]
        nearest = np.abs(clock_ns - time_ns).argmin()
        arrival_ns = self._camera.times.arrivals_ns[nearest] + time_ns - clock_ns[nearest]
        return moment(int(arrival_ns), self._recording.bag.start_ns)

    def _fault(self, cause: str) -> EpisodeFault:
        return EpisodeFault(f"the bag {self._recording.bag.path} cannot be used, since {cause}")
