"""What a model knows about its data: its named streams of pictures, readings and actions."""

from dataclasses import dataclass, field

import numpy as np

from hijp.core.images import ImageSize, shape_of
from hijp.core.recording import Crop, LoggedPosition, Wrap


@dataclass(frozen=True)
class Relative:
    """For absolute actions that the networks see as offsets from the robot's position at the chunk's start."""

    low: list[float]
    high: list[float]
    """The range (A,) of the absolute actions."""
    follow: list[list[float]]
    """(k + 1, A): the position's change over a chunk, as a weight on each of its offsets and then a constant."""


@dataclass(frozen=True)
class ActionSpace:
    """Per-dimension statistics and bounds of the actions, or of their offsets. Networks see flat, normalised chunks."""

    mean: list[float]
    scale: list[float]
    low: list[float]
    high: list[float]
    chunk_steps: int
    relative: Relative | None = None
    names: list[str] = field(default_factory=list)
    levels: list[list[float]] = field(default_factory=list)
    """For each dimension, the few values that it takes in the log, or none where it is continuous."""
    step_scale: list[float] = field(default_factory=list)
    """How much each dimension typically changes in one step."""
    held_at_rest: list[bool] = field(default_factory=list)
    """Whether a robot at rest repeats a dimension's last value, as for a position, or gives 0, as for a speed."""
    step_limit: list[float] = field(default_factory=list)
    """The most that each dimension changes in the log's ordinary steps."""
    lead_limit: list[float] = field(default_factory=list)
    """The furthest that an action may lie from the measured position. Empty where that is not measured."""
    rest_low: list[float] = field(default_factory=list)
    rest_high: list[float] = field(default_factory=list)
    """The range of that offset while a joint stands still, as it does under its own weight or when it grips."""

    @property
    def size(self) -> int:
        return len(self.mean)

    @property
    def chunk_size(self) -> int:
        return self.chunk_steps * self.size

    def to_chunks(self, actions: np.ndarray) -> np.ndarray:
        """Actions or offsets (..., k, A) to normalised chunks (..., k·A). A spike is cut short, to spare the losses."""
        mean, scale, low, high = (
            np.array(own * self.chunk_steps, np.float32) for own in (self.mean, self.scale, self.low, self.high)
        )
        flat = actions.reshape(*actions.shape[:-2], -1).astype(np.float32, copy=False)
        return (flat.clip(np.minimum(2 * low - high, 0), np.maximum(2 * high - low, 0)) - mean) / scale

    def held(self, action: list[float]) -> np.ndarray:
        """The normalised chunk (k·A,) that repeats one action or offset."""
        return self.to_chunks(np.tile(action, (self.chunk_steps, 1)))


@dataclass(frozen=True)
class Reading:
    """One of the robot's own readings, with each dimension's statistics in the training episodes."""

    name: str
    mean: list[float]
    scale: list[float]
    low: list[float]
    high: list[float]
    names: list[str] = field(default_factory=list)
    parked: list[bool] = field(default_factory=list)
    """Whether a value only jitters within the log's episodes, so that its range says little."""
    picture_error: list[float] = field(default_factory=list)
    """How far the encoder's estimate of each value may be off on held-out frames, if it makes one."""


@dataclass(frozen=True)
class DataSpec:
    """Everything about the training data that inference needs."""

    image_size: ImageSize
    actions: ActionSpace
    task: str | None = None
    render_quality: str | None = None
    cameras: list[str] = field(default_factory=list)
    """Empty for one unnamed camera. Networks see a frame: the cameras' pictures from top to bottom."""
    position: Reading | None = None
    inputs: list[Reading] = field(default_factory=list)
    past_steps: int = 0
    """How many of its own last actions the model reads."""
    rate_hz: float | None = None
    logged_position: LoggedPosition | None = None
    wraps: list[Wrap] = field(default_factory=list)
    crops: dict[str, Crop] = field(default_factory=dict)
    """These four are the dataset's. With them a controller takes and gives what the robot logged."""

    @property
    def picture_shape(self) -> tuple[int, int]:
        return shape_of(self.image_size)

    @property
    def camera_count(self) -> int:
        return max(len(self.cameras), 1)

    @property
    def frame_shape(self) -> tuple[int, int, int]:
        height, width = self.picture_shape
        return self.camera_count * height, width, 3

    @property
    def readings(self) -> list[Reading]:
        """In the order in which networks see them. A version 1 model knows its position's range from its actions'."""
        position, relative = self.position, self.actions.relative
        if position is None and relative is not None:
            size = self.actions.size
            position = Reading("position", [0.0] * size, [1.0] * size, relative.low, relative.high)
        return [position, *self.inputs] if position else self.inputs

    @property
    def reading_size(self) -> int:
        return sum(len(each.mean) for each in self.readings)
