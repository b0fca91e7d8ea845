"""The predictor g and the inverse head h, both residual MLPs."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F


class ResidualMlp(nn.Module):
    """A linear layer, pre-norm residual blocks, and a linear layer."""

    def __init__(self, inputs: int, width: int, blocks: int, outputs: int) -> None:
        super().__init__()
        self.first = nn.Linear(inputs, width)
        self.inner = nn.ModuleList(nn.Linear(width, width) for _ in range(blocks))
        self.outer = nn.ModuleList(nn.Linear(width, width) for _ in range(blocks))
        self.last = nn.Linear(width, outputs)
        with torch.no_grad():
            self.last.weight.mul_(0.1)

    def forward(self, inputs: Tensor) -> Tensor:
        hidden = self.first(inputs)
        for inner, outer in zip(self.inner, self.outer, strict=True):
            hidden = hidden + outer(F.silu(inner(F.layer_norm(hidden, hidden.shape[-1:]))))
        return self.last(hidden).float()


class Predictor(nn.Module):
    """g: a latent (..., D) and a chunk (..., C) to the next latent. It learns the change."""

    def __init__(self, latent_size: int, chunk_size: int, width: int, blocks: int) -> None:
        super().__init__()
        self.mlp = ResidualMlp(latent_size + chunk_size, width, blocks, latent_size)

    def forward(self, latent: Tensor, chunk: Tensor) -> Tensor:
        return latent + self.mlp(torch.cat([latent, chunk], -1))


class InverseHead(nn.Module):
    """h: a latent and a goal latent (..., D) to the first chunk (..., C) of the way there."""

    def __init__(self, latent_size: int, chunk_size: int, width: int, blocks: int) -> None:
        super().__init__()
        self.mlp = ResidualMlp(3 * latent_size, width, blocks, chunk_size)

    def forward(self, latent: Tensor, goal: Tensor) -> Tensor:
        return self.mlp(torch.cat([latent, goal, goal - latent], -1))
