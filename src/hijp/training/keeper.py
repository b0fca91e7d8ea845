"""Keeping the weights that do best on validation, and noticing when training has stopped improving."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

_CHECKS, _MIN_STEPS_BETWEEN_CHECKS = 20, 100
_PATIENCE_CHECKS = 4
_AVERAGE_EVERY = 4


class Keeper:
    """Judges a running average of the weights, which is about what they would settle at if the schedule ended here."""

    def __init__(self, module: nn.Module, steps: int) -> None:
        self.check_every = max(_MIN_STEPS_BETWEEN_CHECKS, -(-steps // _CHECKS))
        self._weights = [weight.data for weight in module.parameters() if weight.requires_grad]
        self._average, self._best = ([weight.clone() for weight in self._weights] for _ in range(2))
        self._record = torch.tensor([torch.inf, 0.0, 0.0], dtype=torch.float64)  # Best score, its step, checks since.

    def follow(self, done: int) -> None:
        if done % _AVERAGE_EVERY == 0:
            rate = min(1.0, 4 * _AVERAGE_EVERY / min(done, self.check_every))
            torch._foreach_lerp_(self._average, self._weights, rate)

    @contextmanager
    def averaged(self) -> Iterator[None]:
        """Put the average in the weights' place for a while."""
        own = [weight.clone() for weight in self._weights]
        torch._foreach_copy_(self._weights, self._average)
        yield
        torch._foreach_copy_(self._weights, own)

    def judge(self, score: float, done: int) -> None:
        """Take the validation score, lower being better, of the weights that are in place."""
        if score < self._record[0]:
            self._record.copy_(torch.tensor([score, done, 0], dtype=torch.float64))
            torch._foreach_copy_(self._best, self._weights)
        else:
            self._record[2] += 1

    @property
    def has_stalled(self) -> bool:
        return bool(self._record[2] >= _PATIENCE_CHECKS)

    def restore_best(self) -> int:
        """Put the best weights in place, and return their step."""
        torch._foreach_copy_(self._weights, self._best)
        return int(self._record[1])

    def tensors(self) -> dict[str, Tensor]:
        """The live state by name: save it, or copy a saved state into it."""
        lists = {"average": self._average, "best": self._best, "record": [self._record]}
        return {f"{name}.{i}": each for name, own in lists.items() for i, each in enumerate(own)}
