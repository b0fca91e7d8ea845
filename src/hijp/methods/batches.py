"""What a method's losses receive, and the hindsight goals that they draw from it."""

from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class Windows:
    """A batch of B windows. Chunk i leads from frame i to frame i + 1. Past its length a window is padding."""

    frames: Tensor  # (B, W, H, W, 3) uint8; with several processes, only this one's rows
    chunks: Tensor  # (B, W - 1, C) normalised
    lengths: Tensor  # (B,) real frames

    def mean(self, errors: Tensor, weights: Tensor | float = 1.0) -> Tensor:
        """The mean of errors (B, W − 1, n) over the anchors that are not padding, each scaled by its weight."""
        real = torch.arange(self.chunks.shape[1], device=errors.device) < self.lengths[:, None] - 1
        return (errors.mean(-1) * (real * weights)).sum() / real.sum()


@dataclass(frozen=True)
class LatentPairs:
    """A batch of N independent anchors with hindsight goals, as the frozen encoder sees them."""

    latent: Tensor  # (N, D)
    chunk: Tensor  # (N, C)
    next_latent: Tensor  # (N, D)
    goal: Tensor  # (N, D)
    goal_offset_chunks: Tensor  # (N,)
    past: Tensor | None = None  # as in `planning.context`


def goal_frames(lengths: Tensor, window_frames: int, generator: torch.Generator, *, endpoint: bool = False) -> Tensor:
    """For each anchor i of each window, its goal frame i + κ (B, W − 1), with κ uniform on 1 … length − 1 − i."""
    last = (lengths[:, None] - 1).expand(-1, window_frames - 1)
    if endpoint:
        return last
    anchors = torch.arange(window_frames - 1, device=lengths.device)
    shares = torch.rand(last.shape, generator=generator).to(lengths.device)
    return torch.minimum(anchors + 1 + (shares * (last - anchors).clamp(min=0)).long(), last)


def hindsight_goals(latents: Tensor, batch: Windows, generator: torch.Generator, *, endpoint: bool = False) -> Tensor:
    """The latents (B, W − 1, D) of those goal frames, from the windows' latents (B, W, D)."""
    return latents.take_along_dim(
        goal_frames(batch.lengths, latents.shape[1], generator, endpoint=endpoint)[..., None], 1
    )


def action_error(guess: Tensor, chunk: Tensor, loss: str) -> Tensor:
    """Each dimension's absolute error for `mae`, and its square for `mse`."""
    return (guess - chunk).abs() if loss == "mae" else (guess - chunk).square()
