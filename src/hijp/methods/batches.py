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


@dataclass(frozen=True)
class Transitions:
    """The recipe's batch: n frames, the n frames one chunk after them, and n goal frames.

    The first 2n frames are anchors, each with a hindsight goal among all 3n. V counts cameras, and R readings.
    """

    views: list[Tensor]  # (3n + spoilt, V, ...), in the form that the stage starts from; the last few are spoilt
    shown: Tensor  # (3n, V), false for a camera that is left out
    readings: Tensor  # (3n, R) standardised
    chunk: Tensor  # (n, C), which leads from each of the first n frames to the next n
    goals: Tensor  # (2n,), each anchor's goal among the frames
    shown_goals: Tensor  # (2n,), that frame, or the end of another demonstration that stands in for it
    chunks_to_go: Tensor  # (2n,), 0 for a goal that is under half a chunk on
    chunks_to_other_goal: Tensor  # (n,), from each of the second n frames to the goal frame of the row before
    is_timed: Tensor  # (2n,), whether the policy is told `chunks_to_go`
    actions: Tensor  # (2n, m·C): the logged actions of m chunks up to the goal, and rest from there on
    is_taught: Tensor  # (2n, m·C), which of those the policy is to imitate
    strays: Tensor  # (2n, R), added to the anchors' readings; `actions` lead back from there
    objects_only: Tensor  # (2n,), whether the goal asks for its object state alone
    jitter: Tensor  # (3n, n), added to the first n values of the latents
    goal_shares: Tensor  # (2n, 1): the goal lies this part of the way from the anchor's latent to its frame's
    directions: Tensor  # (D, M) random ones, for SIGReg
    targets: Tensor | None = None  # (3n, n), the teacher's latents, where the stage trains a projection


class SummarisedTransitions(Transitions):
    """Transitions whose only view is a teacher's summaries (3n, M) of the undisturbed pictures."""


class EncodedTransitions(Transitions):
    """Transitions whose only view is the frozen encoder's keypoints (3n, V, K)."""


@dataclass(frozen=True)
class Moves:
    """Object states (N, T): now, where they next come to rest, where they rest after that, and at a goal."""

    objects: Tensor
    next_rest: Tensor
    rest_after: Tensor
    goal: Tensor


@dataclass(frozen=True)
class Approach:
    """Keypoints (F, V, K) from a held-out episode's last quarter, and those (G, V, K) of other ends like its own."""

    keypoints: Tensor
    goals: Tensor


Batch = Windows | LatentPairs | Transitions | Moves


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
