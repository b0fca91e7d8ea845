"""What the reader of a format provides."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np

from hijp.core.errors import HijpError

_LFS_POINTER = b"version https://git-lfs"


class EpisodeFault(HijpError):
    """A fault that spoils one episode and leaves the others usable. The message is the cause alone."""


class OtherFormat(Exception):
    """The path is named as this format's are, but holds something else."""


@dataclass(frozen=True)
class Column:
    """What a column holds, and the shape of one row."""

    kind: Literal["numbers", "pictures", "text"]
    shape: tuple[int, ...] = ()
    names: tuple[str, ...] = ()
    """One for each number of a row, such as its joint's, where the log has them."""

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

    def __init__(self, path: Path, resources: ExitStack) -> None:
        self.path = path
        self.notes: list[str] = []
        self.default_cameras: list[str] = []
        self.default_inputs: list[str] = []
        """The streams of a file that hijp exported."""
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

    def obtain(self, episodes: Sequence[int], cameras: Sequence[str]) -> list[int]:
        """Make these episodes' files available, and return the episodes that have all of theirs."""
        return list(episodes)

    def values(self, episode: int, key: str) -> np.ndarray:
        """An episode's numbers or text (rows, width), in the stored dtype."""
        with reading(self.path):
            blocks = [block.reshape(len(block), -1) for block in self.blocks(episode, key)]
            return np.concatenate(blocks) if blocks else np.empty((0, self.columns[key].width))


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn whatever a format's library raises on a bad file or folder into one message."""
    try:
        yield
    except (HijpError, OtherFormat, MemoryError):
        raise
    except Exception as error:
        if pointer := next(filter(_is_lfs_pointer, path.rglob("*") if path.is_dir() else [path]), None):
            raise HijpError(
                f"{pointer} is a Git LFS pointer, not the data. Run `git lfs pull` in its repository, or download it."
            ) from error
        detail = f"{type(error).__name__}: {str(error).partition(chr(10))[0]}"
        raise HijpError(f"Cannot read {path}: it may be truncated or damaged ({detail}). Copy it again.") from error


def _is_lfs_pointer(path: Path) -> bool:
    return path.is_file() and path.stat().st_size < 1024 and path.read_bytes().startswith(_LFS_POINTER)
