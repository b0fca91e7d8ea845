"""Reading chosen frames from video files."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from hijp.core.errors import HijpError
from hijp.core.hardware import usable_cores
from hijp.core.images import MAX_PICTURE_PIXELS
from hijp.importing.source import EpisodeFault, reading

_SEEK_BEYOND_FRAMES = 30


class Video:
    """An open video, whose frames are shown at `times_s`. Frames taken in order share one pass of the decoder."""

    def __init__(self, path: Path) -> None:
        self.path = path
        with reading(path):
            self._container = av.open(str(path))
            self._stream = self._container.streams.video[0]
            self._stream.thread_type, self._stream.thread_count = "AUTO", min(usable_cores(), 16)
            if self._stream.width * self._stream.height > MAX_PICTURE_PIXELS:
                raise EpisodeFault(f"the frames of {path} are over the limit of 8,192 × 8,192 pixels")
            if re.match(r"gray(9|1\d|f)", kind := self._stream.pix_fmt or ""):
                raise HijpError(
                    f"{path} is a depth video or the like ({kind}), and a controller takes only 8-bit pictures. "
                    "Choose a colour --camera."
                )
            shown = (packet for packet in self._container.demux(self._stream) if packet.size and not packet.is_discard)
            packets = sorted((packet.pts, packet.is_keyframe) for packet in shown if packet.pts is not None)
            self._stamps, is_key = np.array(packets, np.int64).reshape(-1, 2).T
            self.times_s = self._stamps * float(self._stream.time_base or 0)
        self._keyframes = np.maximum.accumulate(np.arange(len(is_key)) * is_key)
        self._decoded: Iterator[Any] = iter(())
        self._last: Any = None
        self._converter = VideoReformatter()
        self._reached = len(packets)

    def frames(self, numbers: np.ndarray) -> Iterator[np.ndarray]:
        """These frames, upright and each (1, H, W, 3)."""
        with reading(self.path):
            for number in numbers.tolist():
                frame = self._frame(number)
                picture = self._converter.reformat(frame, format="rgb24").to_ndarray()
                yield np.rot90(picture, round(frame.rotation / 90))[None]

    def _frame(self, number: int) -> Any:
        reached, self._reached = self._reached, len(self._stamps)  # After a failure, the next frame is sought anew.
        stamp, keyframe = self._stamps[number], self._keyframes[number]
        if number < reached or keyframe > reached + _SEEK_BEYOND_FRAMES:
            self._container.seek(int(self._stamps[keyframe]), stream=self._stream)
            self._decoded = self._container.decode(self._stream)
        if number != reached:
            self._last = next((frame for frame in self._decoded if frame.pts >= stamp), None)
        if self._last is None or self._last.pts != stamp or self._last.is_corrupt:
            raise EpisodeFault(f"the frame at {self.times_s[number]:.3f} s of {self.path} does not decode")
        self._reached = number
        return self._last

    def close(self) -> None:
        self._container.close()


class Videos:
    """Keeps each camera's latest video open."""

    def __init__(self) -> None:
        self._open: dict[str, Video] = {}

    def get(self, camera: str, path: Path) -> Video:
        if camera in self._open and self._open[camera].path != path:
            self._open.pop(camera).close()
        if camera not in self._open:
            self._open[camera] = Video(path)
        return self._open[camera]

    def close(self) -> None:
        for video in self._open.values():
            video.close()
