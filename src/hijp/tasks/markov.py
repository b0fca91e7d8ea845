"""A simulator for physics whose next state depends on the state and the action alone."""

from collections.abc import Callable

import numpy as np

from hijp.tasks.base import Simulator, Task


class MarkovSimulator(Simulator):
    """Each copy is one row of numbers, and all take turns on one engine: `advance(state (S,), action (A,))` → (S,)."""

    def __init__(self, task: Task, count: int, advance: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> None:
        super().__init__(task, count)
        self._advance = advance

    def _restore(self, states: np.ndarray) -> None:
        self._states = states.copy()

    def _step(self, actions: np.ndarray, rows: np.ndarray) -> None:
        for row in rows:
            self._states[row] = self._advance(self._states[row], actions[row])

    def _read(self) -> np.ndarray:
        return self._states.copy()
