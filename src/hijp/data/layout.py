"""The files of a dataset folder, as docs/formats.md describes them."""

import math
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np

from hijp.core.files import damaged, read_document, write_document
from hijp.core.images import ImageSize, parse_size, shape_of

VERSION = 2
METADATA = "dataset.json"
ARRAYS = ("episodes", "frames", "frame_ends", "actions", "states", "positions", "inputs")
EPISODE_ROW = np.dtype(
    [("group", "<u8"), ("steps", "<i4"), ("first_frame_step", "<i4"), ("frames", "<i4"), ("augmented", "<i4")]
)


@dataclass
class Metadata:
    """What `dataset.json` holds. A size of 0 means that the column is absent."""

    image_size: ImageSize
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
    cameras: list[str] = field(default_factory=list)
    """The log's names for them. Empty for one unnamed camera."""
    inputs: dict[str, int] = field(default_factory=dict)
    """The width of each of the robot's readings, in their stored order."""
    action_names: list[str] = field(default_factory=list)
    input_names: dict[str, list[str]] = field(default_factory=dict)

    @property
    def picture_shape(self) -> tuple[int, int]:
        """(H, W) of one camera's picture."""
        return shape_of(self.image_size)

    @property
    def frame_shape(self) -> tuple[int, int, int]:
        """(V·H, W, 3) of a stored frame, which is the V cameras' pictures from top to bottom."""
        height, width = self.picture_shape
        return max(len(self.cameras), 1) * height, width, 3

    def save(self, folder: Path) -> None:
        write_document(folder / METADATA, "dataset", VERSION, asdict(self))

    @classmethod
    def load(cls, folder: Path) -> "Metadata":
        names = [each.name for each in fields(cls)]
        document = read_document(folder / METADATA, "dataset", VERSION, names[: names.index("compression")])
        document["image_size"] = parse_size(document["image_size"])
        return cls(**{name: document[name] for name in names if name in document})


def array_path(folder: Path, name: str) -> Path:
    return folder / f"{name}.bin"


def array_layouts(folder: Path, metadata: Metadata, index: np.ndarray) -> dict[str, tuple[np.dtype, tuple[int, ...]]]:
    """The dtype and shape of each array beside the episode index."""
    steps = int(index["steps"].sum(dtype=np.int64))
    frames = int(index["frames"].sum(dtype=np.int64))
    ends = 0 if metadata.compression == "none" else frames
    shape: tuple[int, ...] = (frames, *metadata.frame_shape)
    if metadata.compression != "none":
        shape = (int(map_array(array_path(folder, "frame_ends"), np.dtype("<i8"), (ends,))[-1:].sum()),)
    return {
        "frames": (np.dtype("u1"), shape),
        "frame_ends": (np.dtype("<i8"), (ends,)),
        "actions": (np.dtype("<f4"), (steps, metadata.action_size)),
        "states": (np.dtype("<f8"), (steps + len(index), metadata.state_size)),
        "positions": (np.dtype("<f4"), (steps + len(index), metadata.position_size)),
        "inputs": (np.dtype("<f4"), (steps + len(index), sum(metadata.inputs.values()))),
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
