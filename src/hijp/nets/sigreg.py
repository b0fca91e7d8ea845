"""SIGReg (LeJEPA, arXiv 2511.08544): keeps latents near a unit Gaussian, so that they cannot collapse."""

import torch
from torch import Tensor

DIRECTIONS, KNOTS = 32, 9


def sigreg(latents: Tensor, directions: Tensor, knots: int) -> Tensor:
    """The Epps-Pulley statistic of latents (B, W, D), averaged over time indices and Gaussian `directions` (D, M).

    It is B·∫|φ̂(t) − e^(−t²/2)|²·e^(−t²/2) dt by the trapezoid rule on [0, 3], doubled, in float32.
    """
    with torch.autocast(latents.device.type, enabled=False):
        t = torch.linspace(0, 3, knots, device=latents.device)
        gaussian = torch.exp(-t.square() / 2)
        directions = (directions / directions.norm(dim=0)).to(latents.device)
        phases = (latents.float() @ directions)[..., None] * t  # (B, W, M, knots)
        error = (phases.cos().mean(0) - gaussian).square() + phases.sin().mean(0).square()
        return 2 * len(latents) * torch.trapezoid(error * gaussian, t).mean()
