"""A policy for stable-worldmodel's `World.evaluate`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hijp.model.model import Model
from hijp.planning.controller import Controller


class SwmPolicy:
    """Drives each environment of a pool with a controller of its own, made anew whenever its goal picture changes.

    The options are those of `Model.controller`. `set_env` forgets every plan.
    """

    def __init__(self, model: Model, planner: str | None = None, **options: Any) -> None:
        self.model = model
        self._options = {"planner": planner, **options}
        self._running: dict[int, tuple[np.ndarray, Controller]] = {}

    def set_env(self, env: Any) -> None:
        self.env = env
        self._running.clear()

    def get_action(self, infos: Mapping[str, Any], **_: Any) -> np.ndarray:
        """Actions (n, A) from `infos["pixels"]` and `infos["goal"]`, both uint8 (n, 1, H, W, 3)."""
        frames, goals = (np.asarray(infos[name])[:, -1] for name in ("pixels", "goal"))
        for row, goal in enumerate(goals):
            if row not in self._running or not np.array_equal(self._running[row][0], goal):
                self._running[row] = goal.copy(), self.model.controller(goal, **self._options)
        return np.stack([self._running[row][1](frame) for row, frame in enumerate(frames)])
