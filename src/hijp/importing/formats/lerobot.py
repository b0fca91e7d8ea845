"""LeRobot v2, with files for each episode, and v3, in which episodes share files."""

import json
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hijp.core.errors import HijpError, import_extra
from hijp.importing.arrow import to_numpy
from hijp.importing.source import Column, EpisodeFault, Source, reading
from hijp.importing.video import Video

_INFO = "meta/info.json"
_PICTURES_PER_BATCH = 16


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
        if not self.fps > 0:
            raise HijpError(f"{self.path / _INFO} gives fps as {self.fps:g}. Put the real frame rate there.")
        self._shares_files = version.startswith("v3.")
        self._episodes = {int(row["episode_index"]): row for row in self._read_episodes()}
        self.lengths = {episode: int(self._episodes[episode]["length"]) for episode in sorted(self._episodes)}
        if (total := self._info.get("total_episodes", 0)) > len(self.lengths):
            self.notes.append(f"{_INFO} counts {total:,} episodes, but the metadata lists {len(self.lengths):,}.")
        self._table: _Table | None = None
        self._videos: dict[str, Video] = {}
        resources.callback(lambda: [each.close() for each in (self._table, *self._videos.values()) if each])

    def files(self, episode: int, cameras: Sequence[str]) -> list[str]:
        """The episode's table and the videos of those cameras that have one, as paths within the dataset."""
        with reading(self.path / _INFO):
            return [self._info["data_path"].format(**self._place(episode, "data"))] + [
                self._info["video_path"].format(video_key=camera, **self._place(episode, f"videos/{camera}"))
                for camera in filter(self._is_video, cameras)
            ]

    def obtain(self, episodes: Sequence[int], cameras: Sequence[str]) -> list[int]:
        return [each for each in episodes if all((self.path / name).exists() for name in self.files(each, cameras))]

    def blocks(self, episode: int, key: str) -> Iterator[np.ndarray]:
        if self._is_video(key):
            yield from self._video_of(episode, key).frames(self._start_s(episode, key), self.lengths[episode])
            return
        table, rows = self._rows_of(episode)
        with reading(table.path):
            if self.columns[key].kind == "pictures":
                yield from table.pictures(key, rows)
            else:
                yield to_numpy(table.column(key).slice(rows.start, len(rows)), key)

    def count_rows(self, episode: int, key: str) -> int:
        rows = len(self._rows_of(episode)[1])
        if not self._is_video(key):
            return rows
        end = self._video_of(episode, key).frame_count
        if self._shares_files:
            listed_end = round(self._episodes[episode][f"videos/{key}/to_timestamp"] * self.fps)
            end = min(end or listed_end, listed_end)
        frames = rows if end is None else max(end - round(self._start_s(episode, key) * self.fps), 0)
        if (
            frames > rows
            and (note := f"Some videos of {key} outlast their rows, and are cut to them.") not in self.notes
        ):
            self.notes.append(note)
        return min(frames, rows)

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

    def _is_video(self, key: str) -> bool:
        return self._info["features"][key]["dtype"] == "video"

    def _place(self, episode: int, kind: str) -> dict[str, int]:
        """The values for a path template."""
        if self._shares_files:
            return {name: self._episodes[episode][f"{kind}/{name}"] for name in ("chunk_index", "file_index")}
        return {"episode_chunk": episode // self._info.get("chunks_size", 1000), "episode_index": episode}

    def _rows_of(self, episode: int) -> tuple["_Table", range]:
        path = self.path / self.files(episode, ())[0]
        with reading(path):
            if self._table is None or self._table.path != path:
                if self._table:
                    self._table.close()
                self._table = _Table(path)
            table = self._table
            found = np.flatnonzero(table.episodes == episode) if self._shares_files else np.arange(table.rows)
            if len(found) != self.lengths[episode]:
                raise EpisodeFault(f"its length is listed as {self.lengths[episode]}, but it has {len(found)} rows")
            rows = range(found[0], found[0] + len(found))
            steps = table.scalars("frame_index", rows) if "frame_index" in table.names else found
            if found[-1] != rows[-1] or (np.diff(steps) != 1).any():
                raise EpisodeFault("its rows are out of order, or frame_index has gaps")
        return table, rows

    def _video_of(self, episode: int, key: str) -> Video:
        path = self.path / self.files(episode, [key])[1]
        if key not in self._videos or self._videos[key].path != path:
            if key in self._videos:
                self._videos.pop(key).close()
            self._videos[key] = Video(path, self.fps)
        return self._videos[key]

    def _start_s(self, episode: int, key: str) -> float:
        """When the video shows the episode's first row."""
        table, rows = self._rows_of(episode)
        first_s = float(table.scalars("timestamp", rows)[0]) if "timestamp" in table.names else 0.0
        return first_s + self._episodes[episode].get(f"videos/{key}/from_timestamp", 0.0)


class _Table:
    """One Parquet file. It keeps the columns of numbers that were asked for, and streams those of pictures."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._file = import_extra("pyarrow.parquet", "import").ParquetFile(path, buffer_size=2**20, pre_buffer=False)
        self.names, self.rows = self._file.schema_arrow.names, self._file.metadata.num_rows
        self._columns: dict[str, Any] = {}
        self._pictures: dict[str, Iterator[tuple[int, bytes | None]]] = {}
        self._next_rows: dict[str, int] = {}

    @property
    def episodes(self) -> np.ndarray:
        return self.scalars("episode_index", range(self.rows))

    def column(self, key: str) -> Any:
        if key not in self.names:
            raise EpisodeFault(f"{self.path.name} has no column {key}")
        if key not in self._columns:
            self._columns[key] = self._file.read([key]).column(key).combine_chunks()
        return self._columns[key]

    def scalars(self, key: str, rows: range) -> np.ndarray:
        return to_numpy(self.column(key).slice(rows.start, len(rows)), key).ravel()

    def pictures(self, key: str, rows: range) -> Iterator[np.ndarray]:
        if rows.start < self._next_rows.get(key, self.rows):
            batches = self._file.iter_batches(_PICTURES_PER_BATCH, columns=[key], use_threads=False)
            self._pictures[key] = enumerate(
                each and each["bytes"] for batch in batches for each in batch[key].to_pylist()
            )
        for row, content in self._pictures[key]:
            self._next_rows[key] = row + 1
            if row in rows:
                if not content:
                    raise HijpError(
                        f"Row {row} of {self.path} holds no picture for {key}. Write it with them embedded."
                    )
                yield np.array([content], object)
            if row == rows[-1]:
                return

    def close(self) -> None:
        self._file.close()


def _describe(feature: dict[str, Any]) -> Column:
    if feature["dtype"] in ("video", "image"):
        return Column("pictures")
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
