"""The predictor g and the inverse head h, both residual MLPs."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_NEAR_SQUARED = 0.03**2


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

    def forward(self, inputs: Tensor, shift: Tensor | None = None) -> Tensor:
        """On one episode, calling modules and reshaping cost as much as the products, so this does little of either."""
        hidden = _linear(self.first, inputs)
        if shift is not None:
            hidden = hidden + shift.to(hidden.dtype)
        width, shape, is_flat = self.first.out_features, hidden.shape, hidden.ndim == 2
        hidden = hidden if is_flat else hidden.reshape(-1, width)
        for inner, outer in zip(self.inner, self.outer, strict=True):
            hidden = hidden + _linear(outer, F.silu(_linear(inner, torch.layer_norm(hidden, (width,)))))
        outputs = _linear(self.last, hidden).float()
        return outputs if is_flat else outputs.reshape(*shape[:-1], -1)


class Predictor(nn.Module):
    """g: a latent (..., D) and a chunk (..., C) to the next latent. It learns the change."""

    def __init__(self, latent_size: int, chunk_size: int, width: int, blocks: int) -> None:
        super().__init__()
        self.mlp = ResidualMlp(latent_size + chunk_size, width, blocks, latent_size)

    def forward(self, latent: Tensor, chunk: Tensor, past: None = None) -> Tensor:
        return latent + self.mlp(torch.cat([latent, chunk], -1))


class InverseHead(nn.Module):
    """h: a latent and a goal latent (..., D) to the first chunk (..., C) of the way there."""

    def __init__(self, latent_size: int, chunk_size: int, width: int, blocks: int) -> None:
        super().__init__()
        self.mlp = ResidualMlp(4 * latent_size, width, blocks, chunk_size)

    def forward(self, latent: Tensor, goal: Tensor) -> Tensor:
        return self.mlp(goal_features(latent, goal))


class Clock(nn.Module):
    """Two latents (..., D) to the logits of how many chunks lie between them: 0, 1, …, and last, more than any."""

    def __init__(self, latent_size: int, width: int, window_frames: int) -> None:
        super().__init__()
        self.mlp = ResidualMlp(4 * latent_size + 1, width, 2, window_frames + 1)

    def forward(self, latent: Tensor, goal: Tensor) -> Tensor:
        return self.mlp(torch.cat([goal_features(latent, goal), log_distance(goal - latent, 1e-4)], -1))


def _linear(layer: nn.Module, inputs: Tensor) -> Tensor:
    return F.linear(inputs, layer.weight, layer.bias)  # type: ignore[arg-type]


def log_distance(difference: Tensor, least_squared: float) -> Tensor:
    """The logarithm (..., 1) of the root mean square of a difference (..., D). It tells small ones apart."""
    return (difference.square().mean(-1, keepdim=True) + least_squared).log() / 2


def goal_features(latent: Tensor, goal: Tensor) -> Tensor:
    """Both latents, their difference, and its direction, which stays legible when the goal is close."""
    difference = goal - latent
    return torch.cat([latent, goal, difference, direction_of(difference)], -1)


def direction_of(difference: Tensor) -> Tensor:
    """The difference (..., D) at a root mean square of 1, unless it is too small to have a clear direction."""
    return difference * (difference.square().mean(-1, keepdim=True) + _NEAR_SQUARED).rsqrt()
