"""Problems that a task draws itself, so that no episode has to show the way from start to goal."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

Test = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""Whether each state (B, S) counts as reaching its goal (B, S), as bool (B,)."""


@dataclass(frozen=True)
class GoalSet:
    """What `hijp eval --goals NAME` runs. Each draw is one state (S,), from the generator alone."""

    draw_start: Callable[[np.random.Generator], np.ndarray]
    draw_goal: Callable[[np.random.Generator], np.ndarray]
    success: Test
    stricter: Test | None = None
    """A second test, counted apart. An episode goes on until it has passed both."""
    stricter_words: str | None = None
    budget_steps: int = 300
