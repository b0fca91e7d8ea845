"""Turning stored pictures into uint8 RGB."""

import io
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice, pairwise
from typing import Any

import numpy as np
from PIL import Image, UnidentifiedImageError

from hijp.core.errors import HijpError, import_extra
from hijp.core.images import resize, upright_values
from hijp.data.numbering import spread
from hijp.importing.source import EpisodeFault, Source, reading

_CHANNELS, _MOST_STACKED = (1, 3, 4), 16
_FORMATS = {
    "JPEG": (b"\xff\xd8\xff",),
    "PNG": (b"\x89PNG",),
    "TIFF": (b"II*\0", b"MM\0*"),
    "WEBP": (b"RIFF",),
    "JPEG2000": (b"\0\0\0\x0cjP  ", b"\xff\x4f\xff\x51"),
}
_JPEG_XL = (b"\xff\x0a", b"\0\0\0\x0cJXL ")
_SAMPLED_EPISODES, _COMPARED_FRAMES = 16, 8
_THUMBNAIL_PX = 32
_WHITES = (255, 1023, 4095, 16383, 65535)


def is_picture_shape(shape: tuple[int, ...], dtype: np.dtype, key: str) -> bool:
    """Whether rows of this shape are (H, W, C), (C, H, W), grey (H, W) or a stack, and not small tables of numbers."""
    if len(shape) == 2:
        return min(shape) >= 16 and (dtype in (np.uint8, np.uint16) or (dtype.kind in "fiu" and _is_depth(key)))
    if len(shape) == 4:
        return shape[0] <= _MOST_STACKED and sorted(shape[1:])[1] >= 16 and is_picture_shape(shape[1:], dtype, key)
    if len(shape) == 3 and (shape[0] in _CHANNELS or shape[-1] in _CHANNELS):
        return dtype == np.uint8 or (dtype.kind in "fiu" and sorted(shape)[1] >= 8)
    return len(shape) == 3 and dtype == np.uint8 and min(shape[0], shape[-1]) <= _MOST_STACKED <= sorted(shape)[1]


def is_encoded(row: Any) -> bool:
    """Whether a row is the bytes of a picture file."""
    content = row.tobytes() if isinstance(row, np.ndarray | np.void) else row
    return (
        isinstance(content, bytes) and len(content) > 16 and content.startswith((*chain(*_FORMATS.values()), *_JPEG_XL))
    )


class Camera:
    """One column of pictures. Samples of `episodes` tell whether they are stacks of frames, and what value is white."""

    def __init__(self, source: Source, key: str, episodes: Sequence[int]) -> None:
        self.source, self.key = source, key
        self.is_video = source.columns[key].is_video
        self._sampled = [episodes[place] for place in spread(len(episodes), _SAMPLED_EPISODES)]
        self._channels, self._white = slice(3), 255.0
        if not self.is_video and (first := next(chain.from_iterable(self._samples()), None)) is not None:
            self._find_stack(first)
            if first.dtype != np.uint8:
                self._white = self._find_white(first[..., self._channels])

    def frames(self, episode: int, rows: range | None = None) -> Iterator[np.ndarray]:
        """The frames (H, W, 3) of an episode, or of these rows of it."""
        rows = range(self.source.lengths[episode]) if rows is None else rows
        with reading(self.source.path):
            for row in self.source.pictures(episode, self.key, rows):
                picture = self._values(row)[..., self._channels]
                picture = picture if picture.dtype == np.uint8 else self._to_bytes(picture)
                yield np.ascontiguousarray(picture.repeat(3, -1) if picture.shape[-1] == 1 else picture)

    def thumbnails(self, episode: int, rows: range) -> Iterator[np.ndarray]:
        """Small frames for comparing, in which sensor noise averages out. They end early at a faulty picture."""
        with suppress(HijpError):
            shrunk = self.source.shrunk(episode, self.key)
            for frame in islice(shrunk, rows.start, rows.stop, rows.step) if shrunk else self.frames(episode, rows):
                yield resize(frame[None], _THUMBNAIL_PX)[0].astype(np.int16)

    def _values(self, row: Any) -> np.ndarray:
        """(H, W, C) in the stored dtype. The frames of a stack follow one another along C."""
        if np.ndim(row) < 2:
            row = np.atleast_3d(self._decode(bytes(row)))
            return row[..., ::-1] if self.source.encodes_bgr else row
        if row.ndim == 4:
            return np.concatenate([self._values(frame) for frame in row], axis=-1)
        first, *_, last = (row := np.atleast_3d(row)).shape
        return row if last in _CHANNELS or (first not in _CHANNELS and last < first) else row.transpose(1, 2, 0)

    def _decode(self, content: bytes) -> np.ndarray:
        if content.startswith(_JPEG_XL):
            return import_extra("imagecodecs", "import").jpegxl_decode(content)
        try:
            with Image.open(io.BytesIO(content), formats=tuple(_FORMATS)) as image:
                return upright_values(image, f"A picture of {self.key}")
        except UnidentifiedImageError as error:
            raise EpisodeFault(f"a picture of {self.key} is none of {', '.join(_FORMATS)} and JPEG XL") from error

    def _samples(self) -> Iterator[Iterator[np.ndarray]]:
        """Runs of consecutive pictures. A faulty episode is passed over here, and reported when it is imported."""

        def run(block: np.ndarray) -> Iterator[np.ndarray]:
            with suppress(HijpError), reading(self.source.path):
                yield from map(self._values, block)

        for episode in self._sampled:
            with suppress(HijpError), reading(self.source.path):
                yield from map(run, self.source.blocks(episode, self.key))

    def _find_stack(self, first: np.ndarray) -> None:
        """In a stack, each row holds the frames of the row before, moved along by one."""
        if (count := first.shape[-1]) == 1 or not self.source.columns[self.key].shape:
            return
        pairs = (pair for run in islice(self._samples(), 1 if count == 3 else 64) for pair in pairwise(run))
        changes = list(islice((pair for pair in pairs if not np.array_equal(*pair)), _COMPARED_FRAMES))
        for size in (size for size in (3, 1) if count % size == 0 and size < count and len(changes) > 2):
            for kept, moved, newest in (
                (slice(size, None), slice(-size), slice(-size, None)),
                (slice(-size), slice(size, None), slice(size)),
            ):
                if all(np.array_equal(before[..., kept], after[..., moved]) for before, after in changes):
                    self._channels = newest
                    self.source.note(
                        f"Each row of {self.key} is a stack of {count // size} frames, of which the newest is "
                        "imported. Give the controller single frames."
                    )
                    return
        if count not in _CHANNELS:
            raise HijpError(
                f"The rows of {self.key} have shape {self.source.columns[self.key].shape}, and are neither pictures "
                "nor stacks of the latest frames. Choose another --camera, or store each view as a column."
            )
        if count == 4 and np.ptp(first[..., 3]):
            self.source.note(f"{self.key} has four channels, read as RGBA. If it is a stack of frames, store only one.")

    def _find_white(self, first: np.ndarray) -> float:
        pictures = (picture[..., self._channels] for picture in chain.from_iterable(self._samples()))
        is_float, is_depth = first.dtype.kind == "f", _is_depth(self.key)
        if is_float and first.shape[-1] == 3:
            lit = next((picture for picture in pictures if picture.max() > 0), first)
            return 1 if lit.max() <= 1 or (lit.max() < 16 and (lit % 1).any()) else 255
        known = (picture[picture < _WHITES[-1]] for picture in pictures)  # In depth, the largest value means unknown.
        top = max((np.percentile(part, 99) if is_depth else part.max() for part in known if part.size), default=0)
        if is_depth or (is_float and not 16 <= top <= 255):
            white = 2 ** np.ceil(np.log2(max(float(top), 1)))
        else:
            white = next((limit for limit in _WHITES if top <= limit), _WHITES[-1])
        if is_depth or white not in (1, 255):
            self.source.note(
                f"{self.key} holds {first.dtype} values, of which 0 to {white:g} are scaled to 0 to 255. "
                "Scale the controller's pictures in the same way."
            )
        return float(white)

    def _to_bytes(self, picture: np.ndarray) -> np.ndarray:
        if _is_depth(self.key):
            picture = np.nan_to_num(picture)
        elif not (picture.min() >= 0 and picture[picture != _WHITES[-1]].max(initial=0) <= 1.01 * self._white):
            raise EpisodeFault(
                f"{self.key} has values from {picture.min():.4g} to {picture.max():.4g}, outside 0..{self._white:g}"
            )
        return np.rint(picture.astype(np.float32).clip(0, self._white) * (255 / self._white)).astype(np.uint8)


def _is_depth(key: str) -> bool:
    return "depth" in key.lower()
