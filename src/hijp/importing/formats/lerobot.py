"""LeRobot v2, with files for each episode, and v3, in which episodes share files."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from hijp.core.errors import HijpError, import_extra
from hijp.importing.arrow import ParquetTable, to_numpy
from hijp.importing.source import Column, EpisodeFault, Source, reading
from hijp.importing.timestamps import match_frames
from hijp.importing.video import Video, Videos

_INFO = "meta/info.json"


class LeRobot(Source):
    name = "LeRobot"
    fps: float

    @staticmethod
    def resembles(path: Path) -> bool:
        return (path / _INFO).exists()

    def _open(self, resources: ExitStack) -> None:
        with reading(self.path / _INFO):
            self._info = json.loads((self.path / _INFO).read_bytes())
            version, self.fps = str(self._info["codebase_version"]), float(self._info["fps"])
            self.columns = {key: _describe(feature) for key, feature in self._info["features"].items()}
        if not version.startswith(("v2.", "v3.")):
            raise HijpError(f"{self.path} is LeRobot {version}, and hijp reads v2 and v3. Convert it with lerobot.")
        if not 0 < self.fps < 1e6:
            raise HijpError(f"{self.path / _INFO} gives fps as {self.fps:g}. Put the real frame rate there.")
        self._shares_files = version.startswith("v3.")
        self._episodes: dict[int, dict[str, Any]] = {}
        self._listed_twice = set()
        for row in self._read_episodes():
            if self._episodes.setdefault(int(row["episode_index"]), row) != row:
                self._listed_twice.add(int(row["episode_index"]))
        self.lengths = {episode: int(self._episodes[episode]["length"] or 0) for episode in sorted(self._episodes)}
        if (total := self._info.get("total_episodes", 0)) > len(self.lengths):
            self.notes.append(f"{_INFO} counts {total:,} episodes, but the metadata lists {len(self.lengths):,}.")
        self._table: ParquetTable | None = None
        self._videos = resources.enter_context(closing(Videos()))
        self._claims: dict[str, dict[str, list[tuple[float, float, int]]]] = {}
        resources.callback(lambda: self._table.close() if self._table else None)

    def files(self, episode: int, cameras: Sequence[str]) -> list[str]:
        """The paths within the dataset of the episode's table and videos, as far as the metadata lists them."""
        names = []
        for key in (None, *(camera for camera in cameras if self.columns[camera].is_video)):
            with suppress(EpisodeFault):
                names.append(self._file(episode, key))
        return names

    def obtain(self, episodes: Sequence[int], cameras: Sequence[str]) -> dict[int, str]:
        absent = ((each, name) for each in episodes for name in self.files(each, cameras))
        return {
            episode: name
            for episode, name in absent
            if not (self.path / name).exists() and not (name.endswith(".parquet") and episode in self._tables_found)
        }

    def times_s(self, episode: int) -> np.ndarray:
        table, rows = self._rows_of(episode)
        with reading(table.path):
            if "timestamp" in table.names:
                return table.scalars("timestamp", rows).astype(np.float64)
            return (
                table.scalars("frame_index", rows) if "frame_index" in table.names else np.arange(len(rows))
            ) / self.fps

    def blocks(self, episode: int, key: str) -> Iterator[np.ndarray]:
        if self.columns[key].is_video:
            video, numbers = self._frames_of(episode, key)
            yield from video.frames(numbers)
            return
        table, rows = self._rows_of(episode)
        with reading(table.path):
            if self.columns[key].kind == "pictures":
                yield from table.pictures(key, rows)
            else:
                yield to_numpy(table.column(key).slice(rows.start, len(rows)), key)

    def count_rows(self, episode: int, key: str) -> int:
        return len((self._frames_of(episode, key) if self.columns[key].is_video else self._rows_of(episode))[1])

    def _read_episodes(self) -> Iterator[dict[str, Any]]:
        pattern = "meta/episodes/*/*.parquet" if self._shares_files else "meta/episodes.jsonl"
        if not (paths := sorted(self.path.glob(pattern))):
            raise HijpError(f"{self.path} has no {pattern}, which lists its episodes. Download all of meta/.")
        for path in paths:
            with reading(path):
                if self._shares_files:
                    with import_extra("pyarrow.parquet", "import").ParquetFile(path) as file:
                        wanted = [name for name in file.schema_arrow.names if not name.startswith("stats/")]
                        yield from file.read(wanted).to_pylist()
                else:
                    yield from (json.loads(line) for line in path.read_bytes().splitlines() if line.strip())

    def _file(self, episode: int, camera: str | None) -> str:
        """Where the metadata puts the episode's table, or its video of a camera."""
        kind, template = ("data", "data_path") if camera is None else (f"videos/{camera}", "video_path")
        with reading(self.path / _INFO):
            place = {"episode_chunk": episode // self._info.get("chunks_size", 1000), "episode_index": episode}
            if self._shares_files:
                place = {name: int(self._listed(episode, f"{kind}/{name}")) for name in ("chunk_index", "file_index")}
            return self._info[template].format(video_key=camera, **place)

    def _listed(self, episode: int, key: str) -> float:
        if (value := self._episodes[episode].get(key)) is None or not np.isfinite(value):
            raise EpisodeFault(f"the metadata lists no {key} for it")
        return value

    @cached_property
    def _tables_found(self) -> dict[int, Path]:
        """The table that really holds each episode, for where editing a dataset has left its listing stale."""
        found: dict[int, list[Path]] = defaultdict(list)
        for path in self.path.glob("data/**/*.parquet") if self._shares_files else ():
            with suppress(HijpError), reading(path), closing(ParquetTable(path)) as table:
                for episode in np.unique(table.episodes).tolist():
                    found[episode].append(path)
        return {episode: paths[0] for episode, paths in found.items() if len(paths) == 1}

    def _find_rows(self, episode: int, path: Path) -> tuple[ParquetTable, np.ndarray]:
        with reading(path):
            if self._table is None or self._table.path != path:
                if self._table:
                    self._table.close()
                self._table = None
                self._table = ParquetTable(path)
            table = self._table
            return table, np.flatnonzero(table.episodes == episode) if self._shares_files else np.arange(table.rows)

    def _rows_of(self, episode: int) -> tuple[ParquetTable, range]:
        if episode in self._listed_twice:
            raise EpisodeFault("the metadata lists it twice, in different ways")
        listed = [self.path / name for name in self.files(episode, ()) if (self.path / name).exists()]
        if not (listed and len(self._find_rows(episode, listed[0])[1])) and episode in self._tables_found:
            self.note("The metadata lists some episodes in the wrong data file. They are read from where they are.")
            listed = [self._tables_found[episode]]
        table, found = self._find_rows(episode, listed[0] if listed else self.path / self._file(episode, None))
        if len(found) != self.lengths[episode]:
            raise EpisodeFault(f"its length is listed as {self.lengths[episode]}, but it has {len(found)} rows")
        rows = range(found[0], found[0] + len(found))
        with reading(table.path):
            steps = table.scalars("frame_index", rows) if "frame_index" in table.names else found
            if found[-1] != rows[-1] or (steps[1:] <= steps[:-1]).any():
                raise EpisodeFault("its rows are out of order")
        return table, rows

    def _frames_of(self, episode: int, camera: str) -> tuple[Video, np.ndarray]:
        """The video, and the number in it of each row's frame."""
        video = self._videos.get(camera, self.path / self._file(episode, camera))
        start_s, first, stop = 0.0, 0, len(video.times_s)
        if self._shares_files:
            start_s, end_s = self._stretch(episode, camera, video)
            first, stop = np.searchsorted(video.times_s, np.array([start_s, end_s]) - 0.25 / self.fps)
        numbers = first + match_frames(video.times_s[first:stop] - start_s, self.times_s(episode), camera)
        if video.times_s[stop - 1] - video.times_s[numbers[-1]] > 0.99 / self.fps:
            self.note(f"Some videos of {camera} outlast their rows, and are cut to them.")
        return video, numbers

    def _stretch(self, episode: int, camera: str, video: Video) -> tuple[float, float]:
        """The part of a shared video that the metadata gives to an episode, if the claims on that video make sense."""

        def listed(episode: int) -> tuple[float, float]:
            start_s, end_s = (self._listed(episode, f"videos/{camera}/{end}_timestamp") for end in ("from", "to"))
            return start_s, end_s

        if camera not in self._claims:
            self._claims[camera] = defaultdict(list)
            for each in self.lengths:
                with suppress(EpisodeFault):
                    self._claims[camera][self._file(each, camera)].append((*listed(each), each))
        (start_s, end_s), slack_s = listed(episode), 0.5 / self.fps
        starts_s, ends_s, episodes = np.array(self._claims[camera][self._file(episode, camera)]).T
        shared_s = np.minimum(ends_s, end_s) - np.maximum(starts_s, start_s)
        if len(others := episodes[(shared_s > slack_s) & (episodes != episode)]):
            raise EpisodeFault(f"its timestamps in the video of {camera} overlap those of episode {others[0]:.0f}")
        # A video that was cut anew holds just its episodes, end to end, while the listing still runs past its end.
        spans_s, whole_s = ends_s - starts_s, video.times_s.max(initial=0) + 1 / self.fps
        was_cut = abs(spans_s.sum() - whole_s) < slack_s < ends_s.max() - whole_s
        if was_cut and abs(start_s - spans_s[episodes < episode].sum()) > slack_s:
            raise EpisodeFault(f"its timestamps in the video of {camera} are stale: that video has been cut since")
        return start_s, end_s


def _describe(feature: dict[str, Any]) -> Column:
    if feature["dtype"] in ("video", "image"):
        return Column("pictures", is_video=feature["dtype"] == "video")
    column = Column("text" if feature["dtype"] == "string" else "numbers", tuple(feature.get("shape") or ()))
    names = _flat_names(feature.get("names"))
    return replace(column, names=names) if len(names) == column.width else column


def _flat_names(names: Any) -> tuple[str, ...]:
    """They come as a list, a list of lists, {"motors": list} or {name: dimension}."""
    if isinstance(names, dict):
        numbered = all(isinstance(each, int) for each in names.values())
        names = sorted(names, key=names.__getitem__) if numbered else list(names.values())
    if isinstance(names, list):
        return tuple(name for each in names for name in _flat_names(each))
    return (names,) if isinstance(names, str) else ()
