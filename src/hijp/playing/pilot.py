"""A controller with a stopwatch, which also shows each plan."""

import time
from collections import deque
from typing import Any

import numpy as np

from hijp.model.model import Model
from hijp.planning.controller import Plan
from hijp.playing.messages import Answer
from hijp.runtime.hijp_runtime import Pictures

_TIMED_PLANS = 12
_QUICK_S = 0.02


class Pilot:
    """A controller's call imagines no more than it needs, so each plan is made again in full, off the clock."""

    plan: Plan

    def __init__(self, model: Model, planner: str, goal: Pictures, seed: int) -> None:
        self.controller = model.controller(goal, planner, seed=seed)
        self._calls_s: deque[list[float]] = deque(maxlen=_TIMED_PLANS)

    def __call__(self, observation: Pictures, **own: Any) -> np.ndarray:
        if self.controller.will_replan:
            self.plan = self.controller.plan(observation, **own)
            self._calls_s.append([])
        started = time.perf_counter()
        action = self.controller(observation, **own)
        self._calls_s[-1].append(time.perf_counter() - started)
        return action

    @property
    def is_quick(self) -> bool:
        """Whether it can plan again for every frame of a drag."""
        return any(calls[0] < _QUICK_S for calls in self._calls_s if calls)

    def signals(self) -> Answer:
        """As of the last call. The present plan's time is shared among all the actions that it will give."""
        controller, plans = self.controller, self._calls_s
        actions = sum(map(len, plans)) - len(plans[-1]) + self.plan.execute_steps
        return {
            "action_ms": 1e3 * sum(map(sum, plans)) / actions,
            "execute_steps": self.plan.execute_steps,
            "steps_to_go": controller.steps_to_go,
            "reached": controller.reached,
            "unfamiliar": controller.unfamiliar,
        }
