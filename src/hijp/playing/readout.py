"""Making latents visible. A model has no decoder, so they are compared with those of known examples."""

import time
from collections.abc import Callable
from functools import cache

import numpy as np

EXAMPLES, _BATCH = 2000, 64
_KERNEL_WIDTH, _RIDGE = 4.0, 1e-3


def encode_in_time(encode: Callable[[np.ndarray], np.ndarray], examples: np.ndarray, seconds: float) -> np.ndarray:
    """The latents of the first examples: one batch, and as many more as fit into this much processor time."""
    started, batches = time.thread_time(), []
    for first in range(0, len(examples), _BATCH):
        batches.append(encode(examples[first : first + _BATCH]))
        if time.thread_time() - started > seconds:
            break
    return np.concatenate(batches)


def nearest(examples: np.ndarray, latents: np.ndarray) -> np.ndarray:
    """The row of `examples` (N, D) for each latent (H, d). A planner may imagine only the first d dimensions."""
    return _squared_distances(latents, examples).argmin(1)


class StateReadout:
    """Kernel ridge regression from latents (N, D) to states (N, S). It serves the page alone, and no planner."""

    def __init__(self, latents: np.ndarray, states: np.ndarray, is_angle: np.ndarray) -> None:
        self._latents, self._is_angle = latents.astype(float), is_angle
        self._targets = np.hstack([np.where(is_angle, np.cos(states), states), np.sin(states[:, is_angle])])
        self._weights = cache(self._fit)

    def __call__(self, latents: np.ndarray) -> np.ndarray:
        read = self._kernel(latents.astype(float)) @ self._weights(latents.shape[1]) + self._targets.mean(0)
        states, sines = np.split(read, [len(self._is_angle)], axis=1)
        states[:, self._is_angle] = np.arctan2(sines, states[:, self._is_angle])
        return states

    def _fit(self, size: int) -> np.ndarray:
        kernel = self._kernel(self._latents[:, :size])
        return np.linalg.solve(kernel + _RIDGE * np.eye(len(kernel)), self._targets - self._targets.mean(0))

    def _kernel(self, latents: np.ndarray) -> np.ndarray:
        spread = max(self._latents[:, : latents.shape[1]].var(0).sum(), 1e-9)
        return np.exp(-_squared_distances(latents, self._latents) / (_KERNEL_WIDTH * spread))


def _squared_distances(latents: np.ndarray, examples: np.ndarray) -> np.ndarray:
    examples = examples[:, : latents.shape[1]]
    return (latents**2).sum(1)[:, None] + (examples**2).sum(1) - 2 * latents @ examples.T
