"""What a model knows about its data: picture size, chunk length and action units."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True)
class ActionSpace:
    """Per-dimension statistics and bounds in the dataset's units. Networks see flat, normalised chunks."""

    mean: list[float]
    scale: list[float]
    low: list[float]
    high: list[float]
    chunk_steps: int

    @property
    def size(self) -> int:
        return len(self.mean)

    @property
    def chunk_size(self) -> int:
        return self.chunk_steps * self.size

    @cached_property
    def _arrays(self) -> np.ndarray:
        return np.array([self.mean, self.scale, self.low, self.high], np.float32)

    def to_chunks(self, actions: np.ndarray) -> np.ndarray:
        """Actions (..., k, A) to normalised chunks (..., k·A)."""
        mean, scale, _, _ = self._arrays
        return ((actions - mean) / scale).reshape(*actions.shape[:-2], -1).astype(np.float32, copy=False)

    def to_actions(self, chunks: np.ndarray) -> np.ndarray:
        """Normalised chunks (B, H, k·A) to actions (B, H·k, A) within the bounds."""
        mean, scale, low, high = self._arrays
        return np.clip(chunks.reshape(len(chunks), -1, self.size) * scale + mean, low, high)

    def held(self, action: list[float]) -> np.ndarray:
        """The normalised chunk (k·A,) that repeats one action."""
        return self.to_chunks(np.tile(np.array(action, np.float32), (self.chunk_steps, 1)))


@dataclass(frozen=True)
class DataSpec:
    """Everything about the training data that inference needs."""

    image_size: int
    actions: ActionSpace
    task: str | None = None
    render_quality: str | None = None
