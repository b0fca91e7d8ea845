"""The files of a dataset folder, as docs/formats.md describes them."""

import math
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from hijp.core.files import damaged, read_document, write_document

VERSION = 1
METADATA = "dataset.json"
ARRAYS = ("episodes", "frames", "frame_ends", "actions", "states", "positions")
EPISODE_ROW = np.dtype(
    [("group", "<u8"), ("steps", "<i4"), ("first_frame_step", "<i4"), ("frames", "<i4"), ("augmented", "<i4")]
)


@dataclass
class Metadata:
    """What `dataset.json` holds. A size of 0 means that the column is absent."""

    image_size: int
    chunk_steps: int
    frame_stride_steps: int
    task: str | None
    render_quality: str | None
    action_limit: float | None
    state_names: list[str]
    angle_names: list[str]
    origin: dict[str, Any]
    action_size: int = 0
    state_size: int = 0
    position_size: int = 0
    episodes: int = 0
    complete: bool = False
    notes: list[str] = field(default_factory=list)
    compression: str = "none"

    def save(self, folder: Path) -> None:
        write_document(folder / METADATA, "dataset", VERSION, asdict(self))

    @classmethod
    def load(cls, folder: Path) -> "Metadata":
        names = [each.name for each in fields(cls)]
        document = read_document(folder / METADATA, "dataset", VERSION, set(names) - {"compression"})
        return cls(**{name: document[name] for name in names if name in document})


def array_path(folder: Path, name: str) -> Path:
    return folder / f"{name}.bin"


def array_layouts(folder: Path, metadata: Metadata, index: np.ndarray) -> dict[str, tuple[np.dtype, tuple[int, ...]]]:
    """The dtype and shape of each array beside the episode index."""
    steps = int(index["steps"].sum(dtype=np.int64))
    frames = int(index["frames"].sum(dtype=np.int64))
    ends = 0 if metadata.compression == "none" else frames
    shape: tuple[int, ...] = (frames, metadata.image_size, metadata.image_size, 3)
    if metadata.compression != "none":
        shape = (int(map_array(array_path(folder, "frame_ends"), np.dtype("<i8"), (ends,))[-1:].sum()),)
    return {
        "frames": (np.dtype("u1"), shape),
        "frame_ends": (np.dtype("<i8"), (ends,)),
        "actions": (np.dtype("<f4"), (steps, metadata.action_size)),
        "states": (np.dtype("<f8"), (steps + len(index), metadata.state_size)),
        "positions": (np.dtype("<f4"), (steps + len(index), metadata.position_size)),
    }


def map_array(path: Path, dtype: np.dtype, shape: tuple[int, ...]) -> np.ndarray:
    """Map the start of a raw file as a read-only array."""
    needed = math.prod(shape) * dtype.itemsize
    if needed == 0:
        return np.empty(shape, dtype)
    found = path.stat().st_size if path.exists() else 0
    if found < needed:
        raise damaged(path, f"it has {found:,} of {needed:,} bytes")
    return np.asarray(np.memmap(path, dtype, "r", shape=shape))
