"""One estimate of the time that a whole run still needs."""

import time
from collections.abc import Sequence

from hijp.methods.base import Stage

# Against a frame of the joint stage, on a CPU. Only the proportions matter.
_PAIR_COST_A_WEIGHT = 5e-7


class Forecast:
    """Call it after every step. Steps that are still to come are priced at the pace of those taken so far."""

    def __init__(self, stages: Sequence[Stage]) -> None:
        self._stages = [(stage.steps, _step_cost(stage)) for stage in stages]
        self._started, self._spent = 0.0, 0.0

    def __call__(self, steps_done: int) -> float:
        """The seconds left, if no stage stops early."""
        left = 0.0
        self._started = self._started or time.monotonic()
        for steps, cost in self._stages:
            self._spent += cost * (0 < steps_done <= steps)
            left += cost * min(steps, max(steps - steps_done, 0))
            steps_done -= steps
        return (time.monotonic() - self._started) * left / self._spent


def _step_cost(stage: Stage) -> float:
    if stage.is_on_latents:
        return stage.batch_size * _PAIR_COST_A_WEIGHT * sum(weight.numel() for weight in stage.trained.parameters())
    return stage.frames_a_step
