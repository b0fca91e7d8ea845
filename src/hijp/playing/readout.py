"""Making latents visible. A model has no decoder, so they are compared with those of known examples."""

import time
from collections.abc import Iterable, Iterator
from functools import cache
from typing import TypeVar

import numpy as np

T = TypeVar("T")

EXAMPLES = 2000
_KERNEL_WIDTH, _RIDGE = 4.0, 1e-3


def while_there_is_time(items: Iterable[T], seconds: float) -> Iterator[T]:
    """At least one item, and more until they and the work on them have taken this much processor time."""
    started = time.thread_time()
    for item in items:
        yield item
        if time.thread_time() - started > seconds:
            return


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
