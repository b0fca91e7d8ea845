"""LeRobot v2, with files for each episode, and v3, in which episodes share files."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from string import Formatter
from typing import Any

import numpy as np

from hijp.core.errors import HijpError, import_extra
from hijp.data.numbering import brief
from hijp.importing.arrow import ParquetTable, lacks_footer, to_numpy
from hijp.importing.keys import Read
from hijp.importing.source import Column, EpisodeFault, Source, reading
from hijp.importing.timestamps import match_frames
from hijp.importing.video import Video, Videos

_INFO = "meta/info.json"
_FIELDS = {"chunk": "chunk", "key|cam|video|image": "camera", "file": "file", "ep|ind|idx": "episode"}
"""What a field of a path template stands for, by the first of these patterns that its name has."""
_USUAL_FIELDS = {"episode_chunk", "episode_index", "video_key"}, {"chunk_index", "file_index", "video_key"}
_UNFINISHED = "was never finished, as when a recording is interrupted"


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
            self.columns = {key: _describe(key, feature) for key, feature in self._info["features"].items()}
        if not re.match(r"[vV]?[23]\b", version):
            raise HijpError(f"{self.path} is LeRobot {version}, and hijp reads v2 and v3. Convert it with lerobot.")
        if not 0 < self.fps < 1e6:
            raise HijpError(f"{self.path / _INFO} gives fps as {self.fps:g}. Put the real frame rate there.")
        self._shares_files = version.lstrip("vV").startswith("3")
        self._episodes: dict[int, dict[str, Any]] = {}
        self._listed_twice = set()
        for row in self._read_episodes():
            if self._episodes.setdefault(int(row["episode_index"]), row) != row:
                self._listed_twice.add(int(row["episode_index"]))
        self.lengths = {episode: int(self._episodes[episode]["length"] or 0) for episode in sorted(self._episodes)}
        if (total := int(self._info.get("total_episodes") or 0)) > len(self.lengths):
            self.note(f"{_INFO} counts {total:,} episodes, but the metadata lists {len(self.lengths):,}.")
        for key, marked in self._info.items():
            if "discard" in key and "episode" in key and isinstance(marked, list):
                self.discarded.update(map(int, marked))
        for episode, row in self._episodes.items():
            if any(value in (True, "true") for key, value in row.items() if re.fullmatch("(is_)?discard(ed)?", key)):
                self.discarded.add(episode)
        self._leave_out_killed_session()
        self._table: ParquetTable | None = None
        self._videos = resources.enter_context(closing(Videos()))
        self._claims: dict[str, dict[str, list[tuple[float, float, int]]]] = {}
        resources.callback(lambda: self._table.close() if self._table else None)

    def _leave_out_killed_session(self) -> None:
        """A recorder that is killed leaves its last table without the footer that says what it holds."""
        tables = {episode: name for episode in self.lengths if self._shares_files for name in self.files(episode, ())}
        last = tables.get(max(tables, default=0))
        lost = [episode for episode, name in tables.items() if name == last]
        if last and len(lost) < len(tables) and lacks_footer(self.path / last):
            self.lengths = {episode: rows for episode, rows in self.lengths.items() if tables.get(episode) != last}
            self.note(f"{last} {_UNFINISHED}, so its episodes are left out: {brief(lost)}.")

    def files(self, episode: int, cameras: Sequence[str]) -> list[str]:
        """The paths within the dataset of the episode's table and videos, as far as the metadata lists them."""
        names = []
        for key in (None, *(camera for camera in cameras if self.columns[camera].is_video)):
            with suppress(EpisodeFault):
                names.append(self._file(episode, key))
        return names

    def obtain(self, episodes: Sequence[int], cameras: Sequence[str]) -> dict[int, str]:
        absent = ((episode, name) for episode in episodes for name in self.files(episode, cameras))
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
            steps = table.scalars("frame_index", rows) if "frame_index" in table.names else np.arange(len(rows))
            return steps / self.fps

    def task_texts(self, episode: int, read: Read) -> Sequence[str | None]:
        """LeRobot trains on the rows' `task_index`. Edits may leave the episode's own list stale, so it comes last."""
        if "task_index" in self.columns and "task_index" in self._rows_of(episode)[0].names:
            texts = list(map(self._tasks.get, read("task_index")[:, 0].tolist()))
            if None not in texts:
                return texts
        listed = self._episodes[episode].get("tasks")
        return [listed] if isinstance(listed, str) else listed if isinstance(listed, list) and len(listed) == 1 else ()

    @cached_property
    def _tasks(self) -> dict[int, str]:
        """The texts by their index. In v3 they are the index of a pandas table, which early versions left unnamed."""
        paths = [self.path / name for name in ("meta/tasks.parquet", "meta/tasks.jsonl")]
        if (path := next(filter(Path.exists, paths), None)) is None:
            return {}
        with reading(path):
            texts = {row["task_index"]: row.get("task", row.get("__index_level_0__")) for row in _metadata_rows(path)}
        return {number: text for number, text in texts.items() if isinstance(text, str)}

    def blocks(self, episode: int, key: str) -> Iterator[np.ndarray]:
        if self.columns[key].kind == "pictures":
            yield from self._pictures(episode, key, range(self.lengths[episode]))
            return
        table, rows = self._rows_of(episode)
        with reading(table.path):
            yield to_numpy(table.column(key).slice(rows.start, len(rows)), key)

    def pictures(self, episode: int, key: str, rows: range) -> Iterator[Any]:
        return chain.from_iterable(self._pictures(episode, key, rows))

    def _pictures(self, episode: int, key: str, wanted: range) -> Iterator[np.ndarray]:
        if self.columns[key].is_video:
            video, numbers = self._frames_of(episode, key)
            yield from video.frames(numbers[wanted])
            return
        table, rows = self._rows_of(episode)
        with reading(table.path):
            yield from table.pictures(key, rows[wanted.start : wanted.stop : wanted.step])

    def count_rows(self, episode: int, key: str) -> int:
        return len((self._frames_of(episode, key) if self.columns[key].is_video else self._rows_of(episode))[1])

    def _read_episodes(self) -> Iterator[dict[str, Any]]:
        pattern = "meta/episodes/*/*.parquet" if self._shares_files else "meta/episodes.jsonl"
        if not (paths := sorted(self.path.glob(pattern))):
            raise HijpError(f"{self.path} has no {pattern}, which lists its episodes. Download all of meta/.")
        unfinished = [path for path in paths if self._shares_files and lacks_footer(path)]
        for path in paths:
            if path in unfinished and len(unfinished) < len(paths):
                self.note(f"{path.relative_to(self.path).as_posix()} {_UNFINISHED}, so its session is left out.")
                continue
            with reading(path):
                yield from _metadata_rows(path)

    def _file(self, episode: int, camera: str | None) -> str:
        """Where the metadata puts the episode's table, or its video of a camera."""
        kind, template = ("data", "data_path") if camera is None else (f"videos/{camera}", "video_path")
        values: dict[str, Any] = {"camera": camera, "episode": episode, "file": episode}
        with reading(self.path / _INFO):
            if self._shares_files:
                values |= {name: int(self._listed(episode, f"{kind}/{name}_index")) for name in ("chunk", "file")}
            else:
                values["chunk"] = episode // int(self._info.get("chunks_size") or 1000)
            if not isinstance(text := self._info.get(template), str):
                raise HijpError(f"{self.path / _INFO} has no {template}, which says where the files are. Add it.")
            fields = {name: self._meaning(template, name) for _, name, _, _ in Formatter().parse(text) if name}
            return text.format(**{name: values[meaning] for name, meaning in fields.items()}).replace("\\", "/")

    def _meaning(self, template: str, name: str) -> str:
        usual = _USUAL_FIELDS[self._shares_files]
        if not (meaning := next((meaning for words, meaning in _FIELDS.items() if re.search(words, name)), None)):
            raise HijpError(
                f"The {template} in {self.path / _INFO} has the field {{{name}}}, which hijp does not know. "
                f"Write it with {', '.join(sorted(usual))}."
            )
        if name not in usual:
            self.note(f"The field {{{name}}} in the paths of {_INFO} is read as the {meaning}.")
        return meaning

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
        rows_s, start_s, first, stop = self.times_s(episode), 0.0, 0, len(video.times_s)
        if self._shares_files:
            start_s, first, stop = self._stretch(episode, camera, video, rows_s)
        numbers = first + match_frames(video.times_s[first:stop] - start_s, rows_s, camera)
        if stop - first == len(rows_s) and np.abs(video.times_s[numbers] - start_s - rows_s).max() > 1 / self.fps:
            self.note("The rows' clock drifts from the videos', which have one frame for each row. They go in order.")
        if video.times_s[stop - 1] - video.times_s[numbers[-1]] > 0.99 / self.fps:
            self.note(f"Some videos of {camera} outlast their rows, and are cut to them.")
        return video, numbers

    def _stretch(self, episode: int, camera: str, video: Video, rows_s: np.ndarray) -> tuple[float, int, int]:
        """When an episode starts in a shared video, and its first frame and the one after its last.

        The claims on that video must make sense. Some recorders end each at its last frame, or by their own clock.
        """

        def listed(episode: int) -> tuple[float, float]:
            start_s, end_s = (self._listed(episode, f"videos/{camera}/{end}_timestamp") for end in ("from", "to"))
            return start_s, end_s

        if camera not in self._claims:
            self._claims[camera] = defaultdict(list)
            for other in self.lengths:
                with suppress(EpisodeFault):
                    self._claims[camera][self._file(other, camera)].append((*listed(other), other))
        (start_s, end_s), slack_s = listed(episode), 0.5 / self.fps
        starts_s, ends_s, episodes = np.array(self._claims[camera][self._file(episode, camera)]).T
        # A video that was cut anew holds just its episodes, end to end, while the listing still runs past its end.
        whole_s = video.times_s.max(initial=0) + 1 / self.fps
        for spans_s in (ends_s - starts_s, ends_s - starts_s + 1 / self.fps):
            was_cut = abs(spans_s.sum() - whole_s) < slack_s < (starts_s + spans_s).max() - whole_s
            if was_cut and abs(start_s - spans_s[episodes < episode].sum()) > slack_s:
                raise EpisodeFault(f"its timestamps in the video of {camera} are stale: that video has been cut since")
        is_other = episodes != episode
        next_s = starts_s[is_other & (starts_s > start_s - slack_s)].min(initial=np.inf)
        first, stop, free = np.searchsorted(video.times_s, np.array([start_s, end_s, next_s]) - slack_s / 2).tolist()
        if free - first == len(rows_s) and abs(end_s - start_s - (rows_s[-1] - rows_s[0])) < 3 * slack_s:
            stop, is_inclusive = free, stop == free - 1
        else:
            shared_s = np.minimum(ends_s, end_s) - np.maximum(starts_s, start_s)
            if len(others := episodes[(shared_s > slack_s) & is_other]):
                raise EpisodeFault(f"its timestamps in the video of {camera} overlap those of episode {others[0]:.0f}")
            is_short = stop - first == len(rows_s) - 1 or abs(end_s - start_s - rows_s[-1]) < slack_s
            is_inclusive = is_short and stop < free and video.times_s[stop] - end_s < slack_s / 2
            stop += is_inclusive
        if is_inclusive:
            self.note("The metadata's to_timestamp is read as the time of an episode's last frame, which is included.")
        return start_s, first, stop


def _metadata_rows(path: Path) -> list[dict[str, Any]]:
    """Of a file of JSON lines, or of a Parquet file without its statistics."""
    if path.suffix == ".jsonl":
        return [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]
    with import_extra("pyarrow.parquet", "import").ParquetFile(path) as file:
        return file.read([name for name in file.schema_arrow.names if not name.startswith("stats/")]).to_pylist()


def _describe(key: str, feature: dict[str, Any]) -> Column:
    sizes = np.ravel(feature.get("shape") or ()).astype(float)
    if (sizes % 1).any():
        raise HijpError(f"{_INFO} gives the shape of {key} as {feature['shape']}. Put whole numbers there.")
    shape = tuple(map(int, sizes))
    if feature["dtype"] in ("video", "image"):
        facts = (feature.get("video_info") or {}) | (feature.get("info") or {})
        is_marked = facts.get("is_depth_map") or facts.get("video.is_depth_map")
        is_depth = bool(is_marked) or ("depth" in key.lower() and 3 not in shape)
        return Column("pictures", is_video=feature["dtype"] == "video", is_depth=is_depth)
    column = Column("text" if feature["dtype"] == "string" else "numbers", shape)
    names = _flat_names(feature.get("names"))
    return replace(column, names=names) if len(names) == column.width else column


def _flat_names(names: Any) -> tuple[str, ...]:
    """They come as a list, a list of lists, {"motors": list} or {name: dimension}."""
    if isinstance(names, dict):
        numbered = all(isinstance(place, int) for place in names.values())
        names = sorted(names, key=names.__getitem__) if numbered else list(names.values())
    if isinstance(names, list):
        return tuple(name for part in names for name in _flat_names(part))
    return (names,) if isinstance(names, str) else ()
