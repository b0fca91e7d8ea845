"""What the reader of a format provides."""

import hashlib
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np

from hijp.core.errors import HijpError

_LFS_POINTER = b"version https://git-lfs"
MAX_EPISODE_VALUES = 2**26
"""The most numbers in one column of an episode, or in a list of episodes."""

Parts = Sequence[tuple[str, range]]
"""Columns of numbers, each with the dimensions taken from it."""
Shrink = Callable[[np.ndarray], np.ndarray]


class EpisodeFault(HijpError):
    """A fault that spoils one episode and leaves the others usable. The message is the cause alone."""


def fault_in(episode: int, error: HijpError) -> str:
    """A sentence on what is wrong with an episode."""
    text = str(error).removesuffix(".")
    return f"In episode {episode}{':' if str(error).endswith('.') else ','} {text}."


class OtherFormat(Exception):
    """The path is named as this format's are, but holds something else."""


@dataclass(frozen=True)
class Column:
    """What a column holds, and the shape of one row."""

    kind: Literal["numbers", "pictures", "text"]
    shape: tuple[int, ...] = ()
    names: tuple[str, ...] = ()
    """One for each number of a row, such as its joint's, where the log has them."""
    is_video: bool = False
    is_depth: bool = False
    """Whether the log marks it as a depth map."""

    @property
    def width(self) -> int:
        return math.prod(self.shape)


class Source(ABC):
    """Numbered episodes of named columns. Row t of the actions is taken from row t of every other column."""

    name: ClassVar[str]
    starts_mark_siblings: ClassVar[bool] = False
    """Whether episodes with the same first state are variations of one another."""

    columns: dict[str, Column]
    lengths: dict[int, int]
    """The observations, T + 1, in each episode, by its number."""
    has_last_action = True
    """Whether the last observation has a row of actions too, with no observation after it."""
    fps: float | None = None
    chunk_steps: int | None = None
    render_quality = "reference"
    encodes_bgr = False
    """Whether OpenCV compressed RGB pictures as if they were BGR, so that other decoders swap red and blue."""

    def __init__(self, path: Path, resources: ExitStack) -> None:
        self.path = path
        self.notes: list[str] = []
        self.default_cameras: list[str] = []
        self.default_inputs: list[str] = []
        """The streams of a file that hijp exported."""
        self.subsets: dict[str, list[int]] = {}
        """The episodes of each subset that the log names."""
        self.discarded: set[int] = set()
        """The episodes that the log marks as thrown away."""
        self.places = [path]
        """The files and folders that hold the log."""
        self._open(resources)

    @staticmethod
    @abstractmethod
    def resembles(path: Path) -> bool:
        """Whether the names of the files suggest this format. It reads none of them."""

    @abstractmethod
    def _open(self, resources: ExitStack) -> None:
        """Set `columns` and `lengths`, or raise `OtherFormat`. `resources` closes what this opens."""

    @abstractmethod
    def blocks(self, episode: int, key: str) -> Iterator[np.ndarray]:
        """An episode's rows of a column, as stored, a few at a time. Encoded pictures are rows of bytes."""

    @abstractmethod
    def count_rows(self, episode: int, key: str) -> int:
        """How many rows `blocks` will give, without decoding them."""

    def pictures(self, episode: int, key: str, rows: range) -> Iterator[Any]:
        """These rows of a column of pictures, one at a time and as stored."""
        return islice(chain.from_iterable(self.blocks(episode, key)), rows.start, rows.stop, rows.step)

    def use(self, cameras: Sequence[str], actions: Parts, readings: Parts) -> None:  # noqa: B027
        """Learn which columns will be imported, in case that changes `lengths`."""

    def shrink_early(self, cameras: Sequence[str], shrink: Shrink, folder: Path) -> None:  # noqa: B027
        """Learn how these cameras' frames are shrunk, and where they may wait, if they come with the numbers."""

    def shrunk(self, episode: int, key: str) -> Iterator[np.ndarray] | None:
        """An episode's frames, if they were shrunk early."""
        return None

    def obtain(self, episodes: Sequence[int], cameras: Sequence[str]) -> dict[int, str]:
        """Make these episodes' files available. Returns those that lack one, each with its name."""
        return {}

    def times_s(self, episode: int) -> np.ndarray | None:
        """When each row was logged, if that is known."""
        return None

    def task_texts(self, episode: int, read: Callable[[str], np.ndarray]) -> Sequence[str | None]:
        """The task at each row, or one for them all, where the log says. `read` gives the episode's `values`."""
        return ()

    def values(self, episode: int, key: str) -> np.ndarray:
        """An episode's numbers or text (rows, width), in the stored dtype."""
        blocks, size = [], self.lengths[episode] * self.columns[key].width
        with reading(self.path):
            for block in self.blocks(episode, key) if size <= MAX_EPISODE_VALUES else ():
                blocks.append(block.reshape(len(block), -1))
                if len(blocks) * block.size > 2 * MAX_EPISODE_VALUES:  # It is far longer than its episode.
                    size = len(blocks) * block.size
                    break
            if size > MAX_EPISODE_VALUES:
                raise EpisodeFault(f"{key} has {size:,} values, over the limit of {MAX_EPISODE_VALUES:,} an episode")
            return np.concatenate(blocks) if blocks else np.empty((0, self.columns[key].width))

    @property
    def is_exported(self) -> bool:
        """Whether hijp wrote it from a dataset, which needs no second mending."""
        return "hijp_group" in self.columns

    def note(self, *texts: str) -> None:
        """Say once what the import assumes or changes."""
        self.notes += [text for text in texts if text not in self.notes]

    def stamp(self, output: Path) -> bytes:
        """A hash of the sizes and times of the log's files, which any change to them alters."""
        digest, files = hashlib.sha256(), [place for place in self.places if place.is_file()]
        for place in self.places:
            for folder, below, names in os.walk(place.absolute(), followlinks=True):
                below[:] = [child for child in below if child[0] != "." and Path(folder, child) != output.absolute()]
                files += [Path(folder, name) for name in names]
        for file in sorted(files):
            with suppress(OSError):
                status = file.stat()
                digest.update(ascii((file.name, status.st_size, status.st_mtime_ns, status.st_ctime_ns)).encode())
        return digest.hexdigest().encode()


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a format's library raises on a bad file or folder into one message."""
    try:
        yield
    except (HijpError, OtherFormat):
        raise
    except MemoryError as error:
        raise HijpError(f"{path} claims more data than fits in memory. Write it in smaller chunks.") from error
    except PermissionError as error:
        raise HijpError(f"You may not read {error.filename or path}. Change its permissions.") from error
    except Exception as error:
        if pointer := next(filter(_is_lfs_pointer, path.rglob("*") if path.is_dir() else [path]), None):
            raise HijpError(
                f"{pointer} is a Git LFS pointer, not the data. Run `git lfs pull` in its repository, or download it."
            ) from error
        detail = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
        remedy = "Correct it, or copy it again" if path.suffix in (".json", ".jsonl") else "Copy it again"
        raise HijpError(f"Cannot read {path}: it may be truncated or damaged ({detail}). {remedy}.") from error


def _is_lfs_pointer(path: Path) -> bool:
    return path.is_file() and path.stat().st_size < 1024 and path.read_bytes().startswith(_LFS_POINTER)
