"""A controller with a stopwatch, which also shows each plan. It serves `hijp play` and the report."""

import time
from collections import deque
from copy import copy
from typing import Any

import numpy as np

from hijp.model.model import Model
from hijp.planning.controller import Plan
from hijp.runtime.hijp_runtime import Pictures

_TIMED_PLANS = 12
_QUICK_S = 0.02


class TimedController:
    """A call that imagined only the chunk it needs is followed, off the clock, by a whole plan to show."""

    plan: Plan

    def __init__(self, model: Model, planner: str, goal: Pictures, seed: int, budget_steps: int | None = None) -> None:
        self.controller = model.controller(goal, planner, budget_steps=budget_steps, seed=seed)
        self.seconds = 0.0
        """The time that the controller has taken so far."""
        self._calls_s: deque[list[float]] = deque(maxlen=_TIMED_PLANS)

    def __call__(self, observation: Pictures, **readings: Any) -> np.ndarray:
        controller = self.controller
        if before := controller.will_replan and copy(controller):
            self._calls_s.append([])
        started = time.perf_counter()
        action = controller(observation, **readings)
        self._calls_s[-1].append(time.perf_counter() - started)
        self.seconds += self._calls_s[-1][-1]
        if before and (not before.steps or not controller.hold_reason):  # Each new plan would log the hold again.
            self.plan = controller.last_plan or before.plan(observation, **readings)
        return action

    @property
    def is_quick(self) -> bool:
        """Whether it can plan again for every frame of a drag."""
        return any(calls[0] < _QUICK_S for calls in self._calls_s if calls)

    def signals(self) -> dict[str, Any]:
        """As of the last call. The present plan's time is shared among all the actions that it will give."""
        controller, plans = self.controller, self._calls_s
        actions = sum(map(len, plans)) - len(plans[-1]) + self.plan.execute_steps
        return {
            "action_ms": 1e3 * sum(map(sum, plans)) / actions,
            "execute_steps": self.plan.execute_steps,
            "steps_to_go": controller.steps_to_go,
            "reached": controller.reached,
            "unfamiliar": controller.unfamiliar,
            "hold_reason": controller.hold_reason,
        }
