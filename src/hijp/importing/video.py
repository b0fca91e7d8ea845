"""Reading runs of frames from a video file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np

from hijp.core.errors import HijpError
from hijp.importing.source import reading

_SEEK_BEYOND_S = 2.0


class Video:
    """An open video. Runs taken in order share one pass of the decoder."""

    def __init__(self, path: Path, fps: float) -> None:
        self.path = path
        self.fps = fps
        with reading(path):
            self._container = av.open(str(path))
            self._stream = self._container.streams.video[0]
        self.frame_count: int | None = self._stream.frames or None
        """From the header, where it has one."""
        self._decoded: Iterator[Any] = self._container.decode(self._stream)
        self._reached_s = -1 / fps

    def frames(self, start_s: float, count: int) -> Iterator[np.ndarray]:
        """`count` frames in a row, each (1, H, W, 3), from the one shown at `start_s`."""
        given = 0
        with reading(self.path):
            if not 0.5 / self.fps < start_s - self._reached_s < _SEEK_BEYOND_S:
                assert self._stream.time_base  # Only a stream that is being written has none.
                self._container.seek(int(start_s / self._stream.time_base), stream=self._stream)
                self._decoded = self._container.decode(self._stream)
            for frame in self._decoded:
                self._reached_s = frame.time
                number = round((frame.time - start_s) * self.fps)
                if number > given:
                    break
                if number == given:
                    yield frame.to_ndarray(format="rgb24")[None]
                    given += 1
                    if given == count:
                        return
        raise HijpError(
            f"{self.path} has no frame at {start_s + given / self.fps:.3f} s: it is cut short, or not at "
            f"{self.fps:g} frames a second. Copy it again, or leave its episodes out of --episodes."
        )

    def close(self) -> None:
        self._container.close()
