"""ROS 2 bags, in MCAP or SQLite. A bag is an episode, and its topics are the columns."""

import os
import tempfile
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hijp.core.errors import HijpError
from hijp.core.progress import progress
from hijp.importing.ros import images, timing
from hijp.importing.ros.bags import find_bags, holds_bags, moment
from hijp.importing.ros.joining import Episode, Wanted
from hijp.importing.ros.naming import followers
from hijp.importing.ros.recording import FIELDS, TYPES, Recording
from hijp.importing.ros.shrunk import ShrunkPictures
from hijp.importing.source import Column, EpisodeFault, Parts, Shrink, Source, reading

_SAMPLED_BAGS = 3


class _Lengths(dict[int, int]):
    """An episode's length is known only once its bag has been read."""

    def __init__(self, count: int, measure: Callable[[int], int]) -> None:
        super().__init__(dict.fromkeys(range(count), 0))
        self._measure = measure

    def __getitem__(self, episode: int) -> int:
        return self._measure(episode)


class Rosbag(Source):
    """A bag's joined numbers wait in a temporary file. It is read again for pictures that were not shrunk early."""

    name = "ROS 2 bags"

    @staticmethod
    def resembles(path: Path) -> bool:
        return holds_bags(path)

    def _open(self, resources: ExitStack) -> None:
        self._bags, self._spool = find_bags(self.path), resources.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        self.columns, self.lengths = {}, _Lengths(len(self._bags), self._length)
        self._whole: dict[str, Wanted] = {}
        self._names: dict[str, list[str | None]] = {}
        self._recording: Recording | None = None
        self._resources, self._shrunk = resources, dict[str, ShrunkPictures]()
        self._raw_cameras: set[str] = set()
        self._find_columns()

    def _find_columns(self) -> None:
        """Those of the first bags that can be read. More than one is looked at, since a take may have been aborted."""
        faults, sampled = [], 0
        for episode, bag in enumerate(self._bags):
            try:
                if not self.columns or bag.topics(TYPES) - {wanted.topic for wanted in self._whole.values()}:
                    self._add_columns(self._read(episode, None))
                sampled += bool(self.columns)
            except EpisodeFault as fault:
                faults.append(fault)
            if sampled == _SAMPLED_BAGS:
                break
        if not self.columns:
            cause = "it has no message of a type that hijp reads. Record a camera and commands."
            raise HijpError(f"Cannot import {self.path}: {faults[0] if faults else cause}")

    def _add_columns(self, recording: Recording) -> None:
        known = {wanted.topic for wanted in self._whole.values()}
        for topic in sorted({topic for topic, _ in recording.fields} - known):
            if (picture := recording.first_pictures.get(topic)) is not None:
                self._whole[topic] = Wanted(topic)
                has_8_bits = "16" not in images.encoding_of(picture)
                self.columns[topic] = Column("pictures", is_video=has_8_bits, is_depth=images.is_depth(topic, picture))
                if has_8_bits and hasattr(picture, "encoding"):
                    self._raw_cameras.add(topic)
            for field in FIELDS:
                if not (streams := recording.streams(topic, field)):
                    continue
                key = f"{topic}.{field}" if topic in self.columns else topic
                joints = tuple(dict.fromkeys(joint for stream in streams for joint in stream.joints))
                names = [joint if isinstance(joint, str) else None for joint in joints]
                if field == "data":
                    others = (followers(streams[0], recording, other) for other, _ in recording.fields)
                    names = min(others, key=lambda found: found.count(None))
                self._whole[key], self._names[key] = Wanted(topic, field, joints), names
                self.columns[key] = Column("numbers", (len(joints),), tuple(filter(None, names)) * all(names))

    def use(self, cameras: Sequence[str], actions: Parts, readings: Parts) -> None:
        if not cameras:
            raise HijpError("A bag's steps are its pictures, so it cannot be imported without a camera.")
        self._check_order(actions, readings)
        self._used = {camera: self._whole[camera] for camera in cameras}
        for key in dict([*actions, *readings]):
            places = sorted({place for other, part in (*actions, *readings) if other == key for place in part})
            joints = tuple(self._whole[key].joints[place] for place in places)
            self._used[key] = replace(self._whole[key], joints=joints, is_command=key not in dict(readings))
        self._joined: dict[int, tuple[int, int] | EpisodeFault] = {}
        """Each episode's length and place in the spool, or its fault."""
        self._rates_hz: dict[int, float] = {}
        self._assumed: dict[str, dict[int, str]] = defaultdict(dict)

    def shrink_early(self, cameras: Sequence[str], shrink: Shrink, folder: Path) -> None:
        for camera in self._raw_cameras.intersection(cameras):
            file = self._resources.enter_context(tempfile.TemporaryFile(buffering=0, dir=folder))  # noqa: SIM115
            self._shrunk[camera] = ShrunkPictures(shrink, file)

    def shrunk(self, episode: int, key: str) -> Iterator[np.ndarray] | None:
        if key in self._shrunk and self._bags[episode] in self._shrunk[key].places:
            return self._shrunk[key].read(self._bags[episode], self._picture_numbers(episode, key))
        return None

    def _check_order(self, actions: Parts, readings: Parts) -> None:
        """Where only some joints are known, the import goes by place, which those must not contradict."""
        commanded, measured = (
            [self._names[key][place] for key, part in parts for place in part] for parts in (actions, readings)
        )
        pairs = zip(commanded, measured, strict=False)
        is_misplaced = any(joint and joint in measured and joint != other for joint, other in pairs)
        if is_misplaced and not {*commanded} <= {*measured} - {None}:
            raise HijpError(
                f"The commands are for {', '.join(joint or '?' for joint in commanded)}, and the readings of "
                f"{', '.join(joint or '?' for joint in measured)}, so they match neither by name nor by place. "
                "Take the readings in the commands' order, as in --position-key 'TOPIC[2:3],TOPIC[0:2]'."
            )
        for key in dict(actions):
            if self._whole[key].field == "data" and (names := self.columns[key].names):
                self.note(f"{key} names no joints. By how they follow it, they are: {', '.join(names)}.")

    def obtain(self, episodes: Sequence[int], cameras: Sequence[str]) -> dict[int, str]:
        with progress("reading", len(episodes)) as update:
            for done, episode in enumerate(episodes, 1):
                self._length(episode)
                update(done)
        self._recording = None
        if rates_hz := sorted(self._rates_hz[episode] for episode in episodes if episode in self._rates_hz):
            usual_hz = rates_hz[(len(rates_hz) - 1) // 2]
            self.fps = float(round(usual_hz) if abs(round(usual_hz) / usual_hz - 1) < 0.005 else round(usual_hz, 2))
        for note, places in self._assumed.items():
            if found := [episode for episode in episodes if episode in places]:
                first = f"{self._bags[found[0]].path.name}{places[found[0]]}"
                self.note(f"{note}. That is so in {len(found):,} of {len(episodes):,} bags, first in {first}.")
        return {}

    def blocks(self, episode: int, key: str) -> Iterator[np.ndarray]:
        if self.columns[key].kind == "pictures":
            yield from (picture[None] for picture in self.pictures(episode, key, range(self._length(episode))))
        elif key in self._used:
            yield self._load(episode, key)
        else:
            whole = self._whole[key]
            yield Episode(self._read(episode, None), self._used).rows(whole, whole.joints)

    def count_rows(self, episode: int, key: str) -> int:
        return self._length(episode)

    def times_s(self, episode: int) -> np.ndarray:
        return self._load(episode, None)

    def _read(self, episode: int, topics: Collection[str] | None) -> Recording:
        """The last recording is kept, and serves again if it has all the topics."""
        last, bag = self._recording, self._bags[episode]
        if last is None or last.bag != bag or last.topics not in (None, topics):
            self._recording = last = None  # So that two are never in memory.
            lacking = {camera: shrunk for camera, shrunk in self._shrunk.items() if bag not in shrunk.places}
            with reading(bag.path):
                self._recording = last = Recording(bag, topics, lacking)
        return last

    def _length(self, episode: int) -> int:
        if episode not in self._joined:
            try:
                self._joined[episode] = self._join(episode)
            except EpisodeFault as fault:
                self._joined[episode] = EpisodeFault(str(fault))  # Without the traceback, which holds the recording.
        joined = self._joined[episode]
        return 2 if isinstance(joined, EpisodeFault) else joined[0]  # With 2, the survey meets the fault.

    def _join(self, episode: int) -> tuple[int, int]:
        recording = self._read(episode, {wanted.topic for wanted in self._used.values()})
        for key, wanted in self._used.items():
            found = {joint for stream in recording.streams(wanted.topic, wanted.field) for joint in stream.joints}
            is_whole = wanted.joints == self._whole[key].joints
            if is_whole and (wanted.is_command or 0 in found) and (more := found - set(wanted.joints)):
                raise EpisodeFault(
                    f"the bag {recording.bag.path} has values in {key} that the first bag lacks: "
                    f"{', '.join(sorted(map(str, more)))}"
                )
        joined, offset = Episode(recording, self._used), self._spool.seek(0, os.SEEK_END)
        np.save(self._spool, (joined.frames_ns - joined.frames_ns[0]) / 1e9)
        for key, wanted in self._used.items():
            np.save(self._spool, joined.rows(wanted, self._whole[key].joints))
        for note, where in joined.notes.items():
            self._assumed[note][episode] = where
        if len(joined.frames_ns) > 1:
            self._rates_hz[episode] = timing.rate_hz(joined.frames_ns)
        return len(joined.frames_ns), offset

    def _load(self, episode: int, key: str | None) -> np.ndarray:
        """An episode's rows of a column that is used, or with None their times in seconds."""
        self._length(episode)
        if isinstance(joined := self._joined[episode], EpisodeFault):
            raise joined
        self._spool.seek(joined[1])
        for _ in range([None, *self._used].index(key)):
            np.load(self._spool)
        return np.load(self._spool)

    def _picture_numbers(self, episode: int, topic: str) -> list[int]:
        """Which of the topic's messages each row has. A camera that is not imported just gives its first ones."""
        if topic not in self._used:
            return list(range(self._length(episode)))
        return self._load(episode, topic)[:, 0].astype(int).tolist()

    def pictures(self, episode: int, key: str, rows: range) -> Iterator[np.ndarray]:
        """One that arrived before its turn is held until then."""
        bag, numbers = self._bags[episode], self._picture_numbers(episode, key)[rows.start : rows.stop : rows.step]
        held, needed, row = dict[int, tuple[int, Any]](), set(numbers), 0
        for count, (_, _, arrival_ns, message) in enumerate(bag.messages(images.IMAGE_TYPES, {key}) if numbers else ()):
            if count in needed:
                held[count] = arrival_ns, message
            while (number := numbers[row]) in held:
                arrival_ns, message = held[number] if numbers[row + 1 : row + 2] == [number] else held.pop(number)
                try:
                    yield images.to_rgb(message)
                except EpisodeFault as fault:
                    when = moment(arrival_ns, bag.start_ns)
                    raise EpisodeFault(f"the picture of {key} at {when} in the bag {bag.path} {fault}") from fault
                if (row := row + 1) == len(numbers):
                    return
