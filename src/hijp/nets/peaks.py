"""A head with several answers, for choices whose mean is no choice at all: left or right, this cube or that."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from hijp.nets.mlp import ResidualMlp

_SOFTNESS = 0.05
_LEAST_CHANCE = 0.03


@dataclass(frozen=True)
class Answers:
    """K answers to each of N questions."""

    values: Tensor  # (N, K, C)
    log_chances: Tensor  # (N, K)

    def loss(self, errors: Tensor) -> Tensor:
        """From each answer's error (N, K): a mixture's negative log-likelihood, scaled to read as an error."""
        return -_SOFTNESS * (self.log_chances - errors / _SOFTNESS).logsumexp(-1).mean()

    def chosen(self, which: Tensor) -> Tensor:
        """The answers (N, C) with these numbers (N,)."""
        return self.values.gather(1, which[:, None, None].expand(-1, 1, self.values.shape[2]))[:, 0]

    def merits(self, costs: Tensor) -> Tensor:
        """(N, K): less for more cost, and far less for an answer too unlikely to have been learnt."""
        return -costs - 1e4 * (self.log_chances < math.log(_LEAST_CHANCE))

    def ranked(self, rank: Tensor, merits: Tensor | None = None) -> Tensor:
        """The best answer (N, C), by default the likeliest, where `rank` (N,) is 0; the next where it is 1."""
        order = (self.log_chances if merits is None else merits).topk(self.log_chances.shape[1]).indices
        return self.chosen(order.gather(1, rank[:, None])[:, 0])


class Peaks(nn.Module):
    """Inputs (N, n) to `Answers`."""

    def __init__(self, inputs: int, width: int, blocks: int, peaks: int, outputs: int) -> None:
        super().__init__()
        self.peaks, self._outputs = peaks, outputs
        self.mlp = ResidualMlp(inputs, width, blocks, peaks * (1 + outputs))
        with torch.no_grad():
            self.mlp.last.bias.normal_(0, 0.3)  # Answers that start alike would stay alike.

    def forward(self, inputs: Tensor) -> Answers:
        outputs = self.mlp(inputs).reshape(-1, self.peaks, 1 + self._outputs)
        return Answers(outputs[..., 1:], outputs[..., 0].log_softmax(-1))
