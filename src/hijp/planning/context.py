"""The past that a predictor with a context of T frames reads.

A past is (..., T − 1, D + C + 1), oldest first: each earlier latent, the chunk taken from it, and a 1. A step before
the episode's start is all zeros. With T = 1 the past is None.
"""

import torch
from torch import Tensor

from hijp.planning.base import Dynamics


def empty_past(latent: Tensor, chunk_size: int, context_frames: int) -> Tensor | None:
    """The past of latents (..., D) that nothing came before."""
    if context_frames == 1:
        return None
    return latent.new_zeros(*latent.shape[:-1], context_frames - 1, latent.shape[-1] + chunk_size + 1)


def remember(past: Tensor, latent: Tensor, chunk: Tensor) -> Tensor:
    """The past one chunk later."""
    step = torch.cat([latent, chunk, torch.ones_like(chunk[..., :1])], -1)
    return torch.cat([past[..., 1:, :], step[..., None, :]], -2)


def advance(predictor: Dynamics, latent: Tensor, chunk: Tensor, past: Tensor | None) -> tuple[Tensor, Tensor | None]:
    """One imagined transition: the next latent, and its past."""
    if past is None:
        return predictor(latent, chunk), None
    return predictor(latent, chunk, past), remember(past, latent, chunk)


def window_pasts(latents: Tensor, chunks: Tensor, context_frames: int, generator: torch.Generator) -> Tensor | None:
    """The past of each anchor (B, W − 1, D) of some windows, cut to a random length so that every length is learnt."""
    if (past := empty_past(latents[:, 0], chunks.shape[-1], context_frames)) is None:
        return None
    pasts = [past]
    for anchor in range(latents.shape[1] - 1):
        pasts.append(remember(pasts[-1], latents[:, anchor], chunks[:, anchor]))
    forgotten = torch.randint(context_frames, (*latents.shape[:2], 1), generator=generator)
    kept = torch.arange(context_frames - 1) >= forgotten
    return torch.stack(pasts, 1) * kept[..., None].to(latents.device)
