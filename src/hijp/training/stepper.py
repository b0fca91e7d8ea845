"""One optimisation step."""

import math

import torch

from hijp.core.seeding import derive_seed
from hijp.methods.base import LatentPairs, Method, Stage, Windows
from hijp.training.optimiser import Optimiser

_WARM_UP_SHARE = 0.03
_MAX_GRADIENT_NORM = 1.0


def learning_rate_share(step: int, steps: int) -> float:
    """A short linear warm-up, then a linear fall to zero. It counts steps, never the clock."""
    return min((step + 1) / math.ceil(_WARM_UP_SHARE * steps), (steps - step) / ((1 - _WARM_UP_SHARE) * steps), 1.0)


class Stepper:
    """Trains one stage. A step's randomness comes from the seed, the stage and its number alone."""

    def __init__(self, method: Method, stage: Stage, seed: int, bfloat16: bool) -> None:
        self.stage = stage
        rotate = method.config.optimiser == "soap"
        self.optimiser = Optimiser(stage.trained, method.config.weight_decay, rotate, bfloat16)
        self._weights = list(stage.trained.parameters())
        self._seed = seed
        self._autocast = torch.autocast(method.device.type, torch.bfloat16, enabled=bfloat16)

    def step(self, number: int, batch: Windows | LatentPairs) -> dict[str, float]:
        """Learn from a batch and return its losses. Raises FloatingPointError, with the weights untouched, on NaN."""
        stage = self.stage
        generator = torch.Generator().manual_seed(derive_seed(self._seed, stage.name, "losses", number))
        with self._autocast:
            losses = stage.losses(batch, generator)
        for weight in self._weights:
            weight.grad = None
        total = torch.stack([stage.weights[name] * loss for name, loss in losses.items()]).sum()
        total.backward()
        norm = torch.nn.utils.clip_grad_norm_(self._weights, _MAX_GRADIENT_NORM, foreach=True)
        *values, check = torch.stack([*losses.values(), total + norm]).tolist()
        if not math.isfinite(check):
            raise FloatingPointError
        self.optimiser.step(number, stage.learning_rate * learning_rate_share(number, stage.steps))
        return dict(zip(losses, values, strict=True))

    @torch.no_grad()
    def is_sound(self, batch: Windows | LatentPairs) -> bool:
        """Whether the present weights give finite losses on a batch."""
        return all(loss.isfinite() for loss in self.stage.losses(batch, torch.Generator()).values())
