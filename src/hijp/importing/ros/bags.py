"""Finding the bags at a path, and reading their messages."""

import os
import re
import sqlite3
import struct
from collections.abc import Collection, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from hijp.core.errors import HijpError, import_extra
from hijp.importing.ros.decoding import Decoder
from hijp.importing.source import EpisodeFault

_METADATA = "metadata.yaml"
_STORAGE = re.compile(r"[^.].*\.(mcap|db3)(\.zstd)?")
_SEAM_NS = 250_000_000
"""The most time between two files into which the recorder split one bag."""
_MCAP_MESSAGE, _MCAP_CHUNK = 5, 6


@dataclass(frozen=True)
class Bag:
    """One recording. `parts` are what `rosbags` opens in turn: a folder with its metadata, or else bare files."""

    path: Path
    parts: tuple[Path, ...]

    @cached_property
    def start_ns(self) -> int:
        with self._diagnosing():
            return min(reader.start_time for reader in self._readers())

    def topics(self, types: Collection[str]) -> set[str]:
        """Those that have messages of these types."""
        with self._diagnosing():
            links = (link for reader in self._readers() for link in reader.connections)
            return {link.topic for link in links if link.msgtype in types and link.msgcount}

    def messages(self, types: Collection[str], topics: Collection[str] | None) -> Iterator[tuple[str, str, int, Any]]:
        """The topic, type, time of arrival in nanoseconds and content of each message of these types and topics."""
        decode, missing = Decoder(), 0
        with self._diagnosing():
            for reader in self._readers():
                links = [link for link in reader.connections if link.msgtype in types]
                links = [link for link in links if topics is None or link.topic in topics]
                missing += sum(link.msgcount for link in links)
                for link, arrival_ns, content in reader.messages(links) if links else ():
                    missing -= 1
                    yield link.topic, link.msgtype, arrival_ns, decode(content, link.msgtype)
        if missing > 0:
            raise self._damage(f"it lacks {missing:,} of the messages that it lists")

    def _readers(self) -> Iterator[Any]:
        for part in self.parts:
            with import_extra("rosbags.rosbag2", "import").Reader(part) as reader:
                yield reader

    @contextmanager
    def _diagnosing(self) -> Iterator[None]:
        try:
            yield
        except (HijpError, PermissionError, MemoryError):
            raise
        except Exception as error:  # Each layer, from SQLite to the decompressors, has errors of its own.
            raise self._damage(str(error).partition("\n")[0].removesuffix(".")) from error

    def _damage(self, detail: str) -> EpisodeFault:
        times_ns = [time_ns for file in _storage_files(self.path) for time_ns in _readable_times_ns(file)]
        end = f"ends at {moment(max(times_ns), min(times_ns))}" if times_ns else "holds no message, so it ends at 0 s"
        return EpisodeFault(
            f"the bag {self.path} is truncated or damaged ({detail}). What can be read of it {end}. Copy it again or, "
            "if its recorder was killed, mend it with `mcap recover` or `ros2 bag reindex`."
        )


def moment(time_ns: int, start_ns: int) -> str:
    """A time as a player shows it: from the bag's start, and on its clock."""
    return f"{(time_ns - start_ns) / 1e9:.2f} s (ROS time {time_ns / 1e9:.2f})"


def holds_bags(path: Path) -> bool:
    """By names alone: whether this is a bag, or a folder that has some within two levels."""
    return any(map(_storage_files, _places(path)))


def find_bags(path: Path) -> list[Bag]:
    """In the natural order of their names, so that `take_2` comes before `take_10`."""
    bags = []
    for place in _places(path):
        files = _storage_files(place)
        if (place / _METADATA).is_file() and b"rosbag2_bagfile_information" in (place / _METADATA).read_bytes():
            bags.append(Bag(place, (place,)))
        elif packed := [file for file in files if file.suffix == ".zstd"]:
            raise HijpError(f"{packed[0]} has no {_METADATA} with it. Pass its folder, or unpack it with `zstd -d`.")
        elif files and _is_split_bag(place, files):
            bags.append(Bag(place, tuple(files)))
        else:
            bags += [Bag(file, (file,)) for file in files]
    return sorted(bags, key=lambda bag: _natural(bag.path.relative_to(path)))


def _places(path: Path, depth: int = 2) -> Iterator[Path]:
    yield path
    for folder in path.glob("[!.]*/") if depth else ():
        yield from _places(folder, depth - 1) if folder.is_dir() else ()


def _storage_files(place: Path) -> list[Path]:
    """Those in a folder, or a file itself."""
    files = place.glob("*") if place.is_dir() else [place]
    return sorted((file for file in files if _STORAGE.fullmatch(file.name)), key=_natural)


def _natural(path: Path) -> list[str | int]:
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", str(path)))]


def _is_split_bag(folder: Path, files: list[Path]) -> bool:
    """The recorder numbers a bag's files from 0, and each takes up where the last one stopped. Takes do not."""
    stem = files[0].stem.removesuffix("_0")
    if not folder.is_dir() or [file.stem for file in files] != [f"{stem}_{number}" for number in range(len(files))]:
        return False
    if len(files) == 1:
        return stem == folder.name
    first, second = (list(_readable_times_ns(file)) for file in files[:2])
    return abs(min(second) - max(first)) < _SEAM_NS if first and second else stem == folder.name


def _readable_times_ns(file: Path) -> Iterator[int]:
    """Times of arrival, the first and the last among them, in a file that `rosbags` may refuse for its missing end."""
    with suppress(sqlite3.Error, struct.error, OSError):
        if file.suffix == ".db3":
            with closing(sqlite3.connect(f"{file.absolute().as_uri()}?immutable=1", uri=True)) as database:
                database.execute("PRAGMA writable_schema = ON")  # It then reads a file that is shorter than it says.
                yield from (time_ns for (time_ns,) in database.execute("SELECT timestamp FROM messages NOT INDEXED"))
        elif file.suffix == ".mcap":
            with file.open("rb") as stream:
                size, start = stream.seek(0, os.SEEK_END), 8
                while True:
                    stream.seek(start)
                    record = stream.read(25)
                    kind, length = struct.unpack_from("<BQ", record)
                    if not kind or (start := start + 9 + length) > size:
                        return
                    if kind in (_MCAP_CHUNK, _MCAP_MESSAGE):
                        yield from struct.unpack_from("<9xQQ" if kind == _MCAP_CHUNK else "<15xQ", record)
