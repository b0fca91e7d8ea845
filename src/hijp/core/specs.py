"""What a model knows about its data: picture size, chunk length and action units."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np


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

    @property
    def size(self) -> int:
        return len(self.mean)

    @property
    def chunk_size(self) -> int:
        return self.chunk_steps * self.size

    def to_chunks(self, actions: np.ndarray) -> np.ndarray:
        """Actions or offsets (..., k, A) to normalised chunks (..., k·A)."""
        mean, scale = (np.array(each * self.chunk_steps, np.float32) for each in (self.mean, self.scale))
        return (actions.reshape(*actions.shape[:-2], -1).astype(np.float32, copy=False) - mean) / scale

    def held(self, action: list[float]) -> np.ndarray:
        """The normalised chunk (k·A,) that repeats one action or offset."""
        return self.to_chunks(np.tile(action, (self.chunk_steps, 1)))


@dataclass(frozen=True)
class DataSpec:
    """Everything about the training data that inference needs."""

    image_size: int
    actions: ActionSpace
    task: str | None = None
    render_quality: str | None = None

    @classmethod
    def from_json(cls, fields: dict[str, Any]) -> "DataSpec":
        relative = fields["actions"]["relative"]
        actions = ActionSpace(**fields["actions"] | {"relative": relative and Relative(**relative)})
        return replace(cls(**fields), actions=actions)
