"""The one loop that imagines, and the cost of where it ends."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from hijp.planning.base import Dynamics
from hijp.planning.context import advance

Cost = Callable[[Tensor, Tensor], Tensor]
"""States (..., S) and goal latents (..., D) to how far apart they are (...)."""


def squared_distance(state: Tensor, goal: Tensor) -> Tensor:
    """The mean squared difference in the part of a state that a goal picture fixes."""
    return (state[..., : goal.shape[-1]] - goal).square().mean(-1)


def imagine(
    act: Callable[[Tensor, list[Tensor]], Tensor],
    predictor: Dynamics,
    latent: Tensor,
    past: Tensor | None,
    steps: int | Sequence[int],
) -> tuple[list[Tensor], list[Tensor]]:
    """Alternate â = act(z, the chunks so far) and z = g(z, â). Returns the chunks, and the latents from the first on.

    `steps` may give each entry of the leading axis its own number, longest first. One that has ended is dropped.
    """
    chunks, latents = list[Tensor](), [latent]
    for step in range(steps if isinstance(steps, int) else steps[0]):
        if not isinstance(steps, int):
            running = sum(length > step for length in steps)
            latent, past = latent[:running], None if past is None else past[:running]
        chunks.append(act(latent, chunks))
        latent, past = advance(predictor, latent, chunks[-1], past)
        latents.append(latent)
    return chunks, latents


def follow(predictor: Dynamics, latent: Tensor, past: Tensor | None, chunks: Tensor) -> list[Tensor]:
    """The latents imagined under given chunks (N, H, C), from the first on."""
    return imagine(lambda _, taken: chunks[:, len(taken)], predictor, latent, past, int(chunks.shape[1]))[1]


def stacked(chunks: list[Tensor], latents: list[Tensor]) -> tuple[Tensor, Tensor]:
    """What `imagine` gave, as chunks (..., H, C) and latents (..., H + 1, D)."""
    return torch.stack(chunks, -2), torch.stack(latents, -2)
