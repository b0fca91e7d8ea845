"""One optimisation step. It reads nothing back from the device, and with a `Draw` it is one CUDA graph."""

import math
from contextlib import nullcontext

import torch
from torch import Tensor

from hijp.core.seeding import derive_seed
from hijp.methods.base import Method, Stage
from hijp.methods.batches import Batch
from hijp.nets.chance import Draw
from hijp.nets.ranks import average_over_ranks
from hijp.training.optimiser import Optimiser

_WARM_UP_SHARE = 0.03
_FINE_TUNING_WARM_UP_STEPS = 200  # Adam's first steps are as large as its rate, and would undo what a model knows.
_MAX_GRADIENT_NORM = 1.0
_STEPS_BEFORE_CAPTURE = 3  # They fill the caches, and let cuDNN and NCCL set themselves up.


def learning_rate_share(step: int, steps: int, is_fine_tuning: bool = False) -> float:
    """A short linear warm-up, then a linear fall to zero. It counts steps, never the clock."""
    warm_up_steps = max(math.ceil(_WARM_UP_SHARE * steps), _FINE_TUNING_WARM_UP_STEPS if is_fine_tuning else 0)
    return min((step + 1) / warm_up_steps, (steps - step) / ((1 - _WARM_UP_SHARE) * steps), 1.0)


class Stepper:
    """Trains one stage. A step's randomness comes from the seed, the stage and its number alone."""

    _batch: Batch

    def __init__(
        self,
        method: Method,
        stage: Stage,
        seed: int,
        bfloat16: bool,
        *,
        compiled: bool = False,
        is_fine_tuning: bool = False,
    ) -> None:
        self.stage, self._seed, self._is_fine_tuning = stage, seed, is_fine_tuning
        config, slow, device = method.config, method.encoder.pretrained_weights(), method.device
        self.optimiser = Optimiser(stage.trained, config.weight_decay, config.optimiser == "soap", bfloat16, slow)
        self._steps_between_bases = config.steps_between_bases
        self._losses = torch.compile(stage.losses) if compiled else stage.losses
        self._autocast = torch.autocast(device.type, torch.bfloat16) if bfloat16 else nullcontext()
        self._weights = [weight for weight in stage.trained.parameters() if weight.requires_grad]
        # All gradients lie in one tensor, so that averaging and clipping them are one operation each.
        sizes = [weight.numel() for weight in self._weights]
        self._gradient = torch.zeros(sum(sizes), device=device)
        self._slots = [
            part.as_strided(weight.shape, weight.stride())
            for part, weight in zip(self._gradient.split(sizes), self._weights, strict=True)
        ]
        self._learning_rate = torch.zeros((), device=device)
        self._names: list[str] = []
        self._sums: Tensor | None = None  # Of each loss, and last of the gradient's norm.
        self._summed_steps = self._steps = 0
        self._graph: torch.cuda.CUDAGraph | None = None

    def step(self, number: int, batch: Batch | Draw[Batch]) -> None:
        """Learn from a batch. A NaN shows only in `mean_losses`, so call that before saving the weights."""
        share = learning_rate_share(number, self.stage.steps, self._is_fine_tuning)
        self._learning_rate.fill_(self.stage.learning_rate * share)
        if isinstance(batch, Draw) and self._gradient.is_cuda and self._steps == _STEPS_BEFORE_CAPTURE:
            self._graph = torch.cuda.CUDAGraph()
            for generator in batch.chance.generators():
                self._graph.register_generator_state(generator)
            with torch.cuda.graph(self._graph, capture_error_mode="thread_local"):  # NCCL has a thread of its own.
                self._learn(number, batch)
        if self._graph:
            self._graph.replay()
        else:
            self._learn(number, batch)
        self.optimiser.adapt(number, self._steps_between_bases)
        self._steps, self._summed_steps = self._steps + 1, self._summed_steps + 1

    def gradients(self, number: int, batch: Batch | Draw[Batch]) -> dict[str, Tensor]:
        """Leave this step's gradients in the weights, and return its unweighted losses."""
        self._batch = batch() if isinstance(batch, Draw) else batch
        generator = torch.Generator().manual_seed(derive_seed(self._seed, self.stage.name, "losses", number))
        with self._autocast:
            losses = self._losses(self._batch, generator)
        total = torch.stack([self.stage.weights[name] * loss for name, loss in losses.items()]).sum()
        found = torch.autograd.grad(total, self._weights, allow_unused=True)
        for weight, slot, gradient in zip(self._weights, self._slots, found, strict=True):
            weight.grad = None if gradient is None else slot
        filled = [slot.zero_() if own is None else own for slot, own in zip(self._slots, found, strict=True)]
        torch._foreach_copy_(self._slots, filled)
        average_over_ranks(self._gradient)
        return {name: loss.detach() for name, loss in losses.items()}

    def _learn(self, number: int, batch: Batch | Draw[Batch]) -> None:
        losses = self.gradients(number, batch)
        norm = self._gradient.dot(self._gradient).sqrt()
        self._gradient.mul_((_MAX_GRADIENT_NORM / (norm + 1e-6)).clamp(max=1))
        self.optimiser.step(self._learning_rate)
        if self.stage.after_step:
            self.stage.after_step()
        values, self._names = torch.stack([*losses.values(), norm]), list(losses)
        self._sums = values if self._sums is None else self._sums.add_(values)

    def mean_losses(self) -> dict[str, float]:
        """Since the last call. Raises FloatingPointError if any loss or gradient was NaN or infinite."""
        assert self._sums is not None
        means = (self._sums / self._summed_steps).tolist()
        if not math.isfinite(sum(means)):
            raise FloatingPointError
        self._sums.zero_()
        self._summed_steps = 0
        return dict(zip(self._names, means, strict=False))

    @torch.no_grad()
    def is_sound(self) -> bool:
        """Whether no step has met a NaN, and the present weights give finite losses on the last batch."""
        with self._autocast:
            losses = self.stage.losses(self._batch, torch.Generator())
        return all(values.isfinite().all() for values in (self._sums, *losses.values()) if values is not None)
