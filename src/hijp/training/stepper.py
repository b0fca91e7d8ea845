"""One optimisation step."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from hijp.core.seeding import derive_seed
from hijp.methods.base import Method, Stage
from hijp.methods.batches import Batch
from hijp.training.optimiser import Optimiser

_WARM_UP_SHARE = 0.03
_FINE_TUNING_WARM_UP_STEPS = 200  # Adam's first steps are as large as its rate, and would undo what a model knows.
_MAX_GRADIENT_NORM = 1.0


def learning_rate_share(step: int, steps: int, is_fine_tuning: bool = False) -> float:
    """A short linear warm-up, then a linear fall to zero. It counts steps, never the clock."""
    warm_up_steps = max(math.ceil(_WARM_UP_SHARE * steps), _FINE_TUNING_WARM_UP_STEPS if is_fine_tuning else 0)
    return min((step + 1) / warm_up_steps, (steps - step) / ((1 - _WARM_UP_SHARE) * steps), 1.0)


class _Objective(nn.Module):
    """A stage's weighted loss as a module, which is what DistributedDataParallel wraps."""

    def __init__(self, stage: Stage, compiled: bool) -> None:
        super().__init__()
        self.trained, self._weights = stage.trained, stage.weights
        self._losses = torch.compile(stage.losses) if compiled else stage.losses

    def forward(self, batch: Batch, generator: torch.Generator) -> tuple[Tensor, dict[str, Tensor]]:
        losses = self._losses(batch, generator)
        total = torch.stack([self._weights[name] * loss for name, loss in losses.items()]).sum()
        return total, {name: loss.detach() for name, loss in losses.items()}


class Stepper:
    """Trains one stage. A step's randomness comes from the seed, the stage and its number alone."""

    def __init__(
        self,
        method: Method,
        stage: Stage,
        seed: int,
        bfloat16: bool,
        *,
        compiled: bool = False,
        ranks: int = 1,
        is_fine_tuning: bool = False,
    ) -> None:
        self.stage = stage
        config, slow = method.config, method.encoder.pretrained_weights()
        self.optimiser = Optimiser(stage.trained, config.weight_decay, config.optimiser == "soap", bfloat16, slow)
        self._weights = list(stage.trained.parameters())
        self._seed, self._is_fine_tuning = seed, is_fine_tuning
        self._autocast = torch.autocast(method.device.type, torch.bfloat16, enabled=bfloat16)
        objective = _Objective(stage, compiled)
        self._objective: Callable[..., tuple[Tensor, dict[str, Tensor]]] = (
            objective if ranks == 1 else DistributedDataParallel(objective, find_unused_parameters=True)
        )

    def gradients(self, number: int, batch: Batch) -> tuple[Tensor, dict[str, Tensor]]:
        """Leave this step's gradients in the weights, and return the total loss and its unweighted parts."""
        generator = torch.Generator().manual_seed(derive_seed(self._seed, self.stage.name, "losses", number))
        for weight in self._weights:
            weight.grad = None
        with self._autocast:
            total, losses = self._objective(batch, generator)
        total.backward()
        return total.detach(), losses

    def step(self, number: int, batch: Batch) -> dict[str, float]:
        """Learn from a batch and return its losses. Raises FloatingPointError, with the weights untouched, on NaN."""
        stage = self.stage
        total, losses = self.gradients(number, batch)
        norm = torch.nn.utils.clip_grad_norm_(self._weights, _MAX_GRADIENT_NORM)
        *values, check = torch.stack([*losses.values(), total + norm]).tolist()
        if not math.isfinite(check):
            raise FloatingPointError
        self.optimiser.step(
            number, stage.learning_rate * learning_rate_share(number, stage.steps, self._is_fine_tuning)
        )
        if stage.after_step:
            stage.after_step()
        return dict(zip(losses, values, strict=True))

    @torch.no_grad()
    def is_sound(self, batch: Batch) -> bool:
        """Whether the present weights give finite losses on a batch."""
        with self._autocast:
            return all(loss.isfinite() for loss in self.stage.losses(batch, torch.Generator()).values())
