"""Diffusion Policy's zarr store: arrays under `data`, divided by `meta/episode_ends`."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from hijp.core.errors import HijpError
from hijp.core.zarr_stores import NoStore, ReplayBuffer, stores_in
from hijp.importing.arrays import FlatSource, read_whole
from hijp.importing.source import Column, EpisodeFault, OtherFormat
from hijp.importing.timestamps import match_frames, step_s
from hijp.importing.video import Video, Videos

_MOST_UNFILMED_ROWS = 10  # Diffusion Policy's own reader repeats a video's last frame up to this many times.


class DiffusionPolicy(FlatSource):
    """The store is a folder, is one or two folders down, or is anywhere in a zip.

    A real robot's pictures are beside it, in `videos/<episode>/<camera>.mp4`. Each starts at its episode's first row.
    """

    name = "Diffusion Policy zarr"

    @staticmethod
    def resembles(path: Path) -> bool:
        return path.suffix.lower() == ".zip" or (path.is_dir() and bool(stores_in(path)))

    def _open(self, resources: ExitStack) -> None:
        try:
            self._buffer = buffer = ReplayBuffer(self.path, resources, stores_in(self.path))
        except NoStore as error:
            raise OtherFormat from error
        buffer.require_whole("meta/episode_ends", ends_array := buffer.array("meta/episode_ends"))
        ends = read_whole(ends_array, self.path).astype(np.int64)
        lengths = np.diff(ends, prepend=0)
        arrays = {key.removeprefix("data/"): buffer.array(key) for key in buffer.keys if key.startswith("data/")}
        self._hold(arrays, ends - lengths, lengths)
        self._films = (self.path / buffer.root).resolve().parent / "videos"
        self._videos = resources.enter_context(closing(Videos()))
        if self.path.is_dir() and (cameras := sorted({film.stem for film in self._films.glob("[0-9]*/[0-9]*.mp4")})):
            self.columns = {f"camera_{name}": Column("pictures", is_video=True) for name in cameras} | self.columns
            self.places.append(self._films)
            with suppress(HijpError):
                times_s = self.times_s(max(self.lengths, key=self.lengths.__getitem__))
                if times_s is not None and len(times_s) > 1 and step_s(times_s) > 0:
                    self.fps = round(1 / step_s(times_s), 2)

    def obtain(self, episodes: Sequence[int], cameras: Sequence[str]) -> dict[int, str]:
        missing = {}
        for episode in episodes:
            for camera in (key for key in cameras if self.columns[key].is_video):
                if not self._film(episode, camera).exists():
                    missing[episode] = str(self._film(episode, camera))
                with suppress(HijpError):  # The survey reports it.
                    self._end_with(episode, self._videos.get(camera, self._film(episode, camera)))
        return missing

    def _end_with(self, episode: int, video: Video) -> None:
        if (rows_s := self.times_s(episode)) is not None and len(rows_s) > 1 and 0 < len(video.times_s) != len(rows_s):
            unfilmed = int((rows_s > video.times_s[-1] + 0.4 * step_s(rows_s)).sum())
            if 0 < unfilmed <= _MOST_UNFILMED_ROWS:
                self.lengths[episode] -= unfilmed
                self.note(f"Some videos end up to {_MOST_UNFILMED_ROWS} rows early. Those rows are left out.")

    def times_s(self, episode: int) -> np.ndarray | None:
        if "timestamp" not in self.columns or self._films not in self.places:
            return None
        stamps = self.values(episode, "timestamp")[:, 0].astype(np.float64)
        return stamps - stamps[:1]

    def pictures(self, episode: int, key: str, rows: range) -> Iterator[Any]:
        if not self.columns[key].is_video:
            return super().pictures(episode, key, rows)
        video, numbers = self._frames_of(episode, key)
        return chain.from_iterable(video.frames(numbers[rows]))

    def count_rows(self, episode: int, key: str) -> int:
        return len(self._frames_of(episode, key)[1]) if self.columns[key].is_video else super().count_rows(episode, key)

    def _film(self, episode: int, camera: str) -> Path:
        return self._films / str(episode) / f"{camera.removeprefix('camera_')}.mp4"

    def _frames_of(self, episode: int, camera: str) -> tuple[Video, np.ndarray]:
        video = self._videos.get(camera, self._film(episode, camera))
        if (rows_s := self.times_s(episode)) is not None:
            return video, match_frames(video.times_s, rows_s, camera)
        if len(video.times_s) != self.lengths[episode]:
            raise EpisodeFault(f"it has no timestamps to match the {len(video.times_s)} frames of {camera} to its rows")
        return video, np.arange(len(video.times_s))

    def _check(self, key: str) -> None:
        super()._check(key)
        self._buffer.require_whole(f"data/{key}", self._arrays[key])
