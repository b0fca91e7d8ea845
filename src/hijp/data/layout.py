"""A dataset is a folder with `dataset.json` and raw little-endian arrays, in which the episodes lie end to end.

An episode has T actions and T + 1 states. The last decimal digit of its `group` usually gives its split: 8 is
validation, and 9 is test.

| File | Contents |
|---|---|
| `episodes.bin` | For each episode: `group` uint64, and `steps`, `first_frame_step`, `frames`, `augmented` int32 |
| `frames.bin` | uint8 RGB (frames, V·H, W, 3), with the V cameras from top to bottom, or PNG or JPEG files end to end |
| `frame_ends.bin` | If the frames are compressed, int64 (frames,): where each file ends |
| `actions.bin` | float32 (steps, `action_size`) |
| `states.bin` | Optional, float64 (steps + episodes, `state_size`) |
| `positions.bin`, `inputs.bin` | Optional, float32 (steps + episodes, their width) |
| `labels.bin` | If there are labels, int32 (episodes,): an index into `labels`, or -1 |
| `actors.bin` | If it `has_interventions`, uint8 (steps,): 0 in a demonstration, 1 for a policy and 2 for a person |
| `source.stamp` | After an import, a hash of the source's file sizes and times |

| In `dataset.json` | Meaning |
|---|---|
| `image_size`, `compression` | [H, W] or one side, and `none`, `png` or `jpeg` |
| `cameras`, `inputs` | Their names, and each input's width |
| `action_names`, `input_names`, `state_names`, `angle_names` | Each dimension's name, and the periodic states |
| `chunk_steps`, `frame_stride_steps` | The steps in an action chunk, and between two stored frames |
| `rate_hz`, `speeds` | The control rate, and which actions the user said are speeds. Either may be null |
| `units_confirmed` | Set it to true if hijp wrongly refuses the dataset's units |
| `logged_position` | The position column's `key`, `width` and `names`, and the `order` of the actions in it |
| `wraps` | Each unwrapped angle's `dimensions`, `turn`, stored `centre` and `logged_centre` |
| `crops` | By camera: `left`, `top`, `width` and `height`, in a picture of `whole_width` by `whole_height` |
| `labels`, `has_interventions` | The episodes' labels, each once, and whether any episode has an intervention mask |
| `source_first_steps` | By episode number, the step of the log's episode at which it begins, where that is not 0 |
| `task`, `render_quality` | The simulator, or null |
| `action_limit` | Actions lie within ± this. If it is null, they keep to the range seen in training |
| `origin`, `notes`, `left_out` | The source, the import's remarks, and the source's faulty episodes |
| `episodes`, `complete` | How many are safely on disk, and whether that is all. Later rows are an interrupted write |

Version 1 has one square camera, and no inputs or joint names. Versions 1 and 2 keep the rate and the wraps only in
`origin` and `notes`.
"""

import math
import re
from contextlib import suppress
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from hijp.core.errors import HijpError, check_range, look_up
from hijp.core.files import Count, Positive, checked, damaged, is_document, read_document, write_document
from hijp.core.images import ImageSize, parse_size, shape_of
from hijp.core.labels import NO_LABEL, check_labels
from hijp.core.outputs import Layout
from hijp.core.recording import Crop, LoggedPosition, Wrap

VERSION = 3
METADATA = "dataset.json"
SOURCE_STAMP = "source.stamp"
MAX_CAMERAS = 32
ARRAYS = ("episodes", "frames", "frame_ends", "actions", "states", "positions", "inputs", "labels", "actors")
DEMONSTRATOR, POLICY, CORRECTOR = range(3)
"""Who acted at a step: anyone in an episode with no intervention mask, or else the policy or a person."""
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
    action_limit: Annotated[float, Field(ge=0, allow_inf_nan=True)] | None
    state_names: list[str]
    angle_names: list[str]
    origin: dict[str, Any]
    action_size: Count = 0
    state_size: Count = 0
    position_size: Count = 0
    episodes: Count = 0
    complete: bool = False
    notes: list[str] = field(default_factory=list)
    compression: str = "none"
    cameras: list[str] = field(default_factory=list)
    """The log's names for them. Empty for one unnamed camera."""
    inputs: dict[str, Positive] = field(default_factory=dict)
    """The width of each of the robot's readings, in their stored order."""
    action_names: list[str] = field(default_factory=list)
    input_names: dict[str, list[str]] = field(default_factory=dict)
    left_out: list[Count] = field(default_factory=list)
    """Those of an import's `origin["episodes"]` whose pictures turned out to be faulty."""
    rate_hz: float | None = None
    """The steps a second, where they are known."""
    logged_position: LoggedPosition | None = None
    """Where the log holds the position, if an import found it. With no stored positions, it names one of the inputs."""
    wraps: list[Wrap] = field(default_factory=list)
    crops: dict[str, Crop] = field(default_factory=dict)
    """By camera. The stored pictures are already cropped."""
    speeds: list[bool] | None = None
    """Whether each action dimension is a speed and not a position, if the user has said so."""
    units_confirmed: bool = False
    """A user sets this by hand to lift a mistaken refusal of the dataset's units."""
    labels: list[str] = field(default_factory=list)
    """The texts that the episodes' label numbers stand for."""
    has_interventions: bool = False
    """Whether any episode has an intervention mask."""
    source_first_steps: dict[str, Count] = field(default_factory=dict)
    """By episode number: the step of the imported log's episode at which it begins, where that is not 0."""

    def __post_init__(self) -> None:
        self.image_size = parse_size(self.image_size)
        check_range("The chunk length", self.chunk_steps, 1, 1000)
        if (stride := self.frame_stride_steps) < 1 or self.chunk_steps % stride:
            raise HijpError(f"The frame stride ({stride}) must divide the chunk length ({self.chunk_steps}).")
        check_range("The number of cameras", len(self.cameras), 0, MAX_CAMERAS)
        if len(set(self.cameras)) < len(self.cameras):
            raise HijpError(f"The cameras are {self.cameras}. Give each its own name.")
        check_labels(self.labels)
        look_up(dict.fromkeys(("none", "png", "jpeg")), self.compression, "compression")
        if self.rate_hz is not None:
            check_range("The control rate", self.rate_hz, 1e-3, 1e6)
        if unknown := set(self.crops) - set(self.cameras):
            raise HijpError(f"There is a crop for {min(unknown)}, but the cameras are {self.cameras}.")
        if self.episodes or self.complete:
            check_range("The number of episodes", self.episodes, 1, 2**63)
            check_range("The action size", self.action_size, 1, 2**31)
            self.check_widths()

    def check_widths(self) -> None:
        """Refuse positions or names that do not fit the columns."""
        if self.position_size not in (0, self.action_size):
            raise HijpError(
                f"The positions have {self.position_size} dimensions and actions {self.action_size}. They must match."
            )
        for column, width, names in (
            ("actions", self.action_size, self.action_names),
            ("states", self.state_size, self.state_names),
            *((f"inputs {key}", self.inputs.get(key, 0), names) for key, names in self.input_names.items()),
        ):
            if names and width != len(names):
                raise HijpError(f"The {column} have {width} dimensions but {len(names)} names. They must match.")
        if self.speeds is not None and len(self.speeds) != self.action_size:
            raise HijpError(f"The actions have {self.action_size} dimensions, but speeds has {len(self.speeds)}.")
        if not all(0 <= dimension < self.action_size for wrap in self.wraps for dimension in wrap.dimensions):
            raise HijpError(f"The actions have {self.action_size} dimensions, and a wrap names another.")
        if logged := self.logged_position:
            is_stored = self.position_size or self.inputs.get(logged.key) == logged.width
            if not is_stored or len(logged.order) != self.action_size:
                raise HijpError(f"The position {logged.key} does not fit the actions, the positions or the inputs.")

    @property
    def picture_shape(self) -> tuple[int, int]:
        """(H, W) of one camera's picture."""
        return shape_of(self.image_size)

    @property
    def camera_count(self) -> int:
        return max(len(self.cameras), 1)

    @property
    def frame_shape(self) -> tuple[int, int, int]:
        """(V·H, W, 3) of a stored frame, which is the V cameras' pictures from top to bottom."""
        height, width = self.picture_shape
        return self.camera_count * height, width, 3

    def save(self, folder: Path) -> None:
        write_document(folder / METADATA, "dataset", VERSION, asdict(self))

    @classmethod
    def load(cls, folder: Path) -> "Metadata":
        names = [entry.name for entry in fields(cls)]
        path, required = folder / METADATA, names[: names.index("compression")]
        document = read_document(path, "dataset", VERSION, required, keep_version=True)
        metadata = checked(cls, document, path)
        return metadata if document["version"] >= 3 else checked(cls, document | _migrated(metadata), path)


def _migrated(old: Metadata) -> dict[str, Any]:
    """The fields of version 3, as far as an earlier import left them in its origin and its notes."""
    notes, fps = " ".join(old.notes), old.origin.get("fps")
    joints = old.action_names or list(map(str, range(old.action_size)))
    wrapped = re.findall(
        r"Joint (.+?) wraps by a full turn \((360|6.2832)\), so it is unwrapped, about (\S+)\. ", notes
    )
    found: dict[str, Any] = {
        "rate_hz": fps if type(fps) in (int, float) and fps and fps > 0 else None,
        "wraps": [
            asdict(Wrap([joints.index(joint)], 360.0 if turn == "360" else 2 * math.pi, [float(centre)], None))
            for joint, turn, centre in wrapped
            if joint in joints
        ],
    }
    for key, width in old.inputs.items():
        if f"absolute positions, since {key} follows them closely" in notes:
            order = list(range(old.action_size))
            found["logged_position"] = asdict(LoggedPosition(key, width, order, old.input_names.get(key, [])))
    return found


def _written(folder: Path) -> list[str]:
    if not is_document(folder / METADATA, "dataset"):
        return []
    used: dict[str, object] = {}
    with suppress(HijpError):
        if (metadata := Metadata.load(folder)).episodes:
            used = {"states": metadata.state_size, "positions": metadata.position_size, "inputs": metadata.inputs}
            used["frame_ends"] = metadata.compression != "none"
            used |= {"labels": metadata.labels, "actors": metadata.has_interventions}
    return [name for name in DATASET.names if used.get(name.removesuffix(".bin"), True)]


DATASET = Layout("dataset", (*(f"{name}.bin" for name in ARRAYS), SOURCE_STAMP, METADATA), _written)


def array_path(folder: Path, name: str) -> Path:
    return folder / f"{name}.bin"


def read_index(folder: Path, metadata: Metadata) -> np.ndarray:
    """A row of `EPISODE_ROW` for each episode."""
    index = np.array(map_array(path := array_path(folder, "episodes"), EPISODE_ROW, (metadata.episodes,)))
    steps, first = index["steps"].astype(np.int64), index["first_frame_step"]
    frames = np.maximum((steps - first) // metadata.frame_stride_steps + 1, 0)
    if len(wrong := np.flatnonzero((steps < 1) | (first < 0) | (index["frames"] != frames))):
        raise damaged(path, f"the frames of episode {wrong[0]} do not fit its steps and the stride in {METADATA}")
    return index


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
        "labels": (np.dtype("<i4"), (len(index) if metadata.labels else 0,)),
        "actors": (np.dtype("u1"), (steps if metadata.has_interventions else 0,)),
    }


def read_label_numbers(folder: Path, metadata: Metadata) -> np.ndarray:
    """(episodes,) places in `metadata.labels`, or `NO_LABEL`."""
    if not metadata.labels:
        return np.full(metadata.episodes, NO_LABEL, np.int32)
    numbers = np.array(map_array(path := array_path(folder, "labels"), np.dtype("<i4"), (metadata.episodes,)))
    if ((numbers < NO_LABEL) | (numbers >= len(metadata.labels))).any():
        raise damaged(path, f"it names a label that {METADATA} lacks")
    return numbers


def map_array(path: Path, dtype: np.dtype, shape: tuple[int, ...]) -> np.ndarray:
    """Map the start of a raw file as a read-only array."""
    needed = math.prod(shape) * dtype.itemsize
    if needed == 0:
        return np.empty(shape, dtype)
    found = path.stat().st_size if path.is_file() else 0
    if not 0 < needed <= found:
        raise damaged(path, f"it has {found:,} of {needed:,} bytes")
    return np.asarray(np.memmap(path, dtype, "r", shape=shape))
