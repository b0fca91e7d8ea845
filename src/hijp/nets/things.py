"""The part of a scene that stays where it is put: a block, a drawer or a light, but not the arm that moves them."""

import torch
from torch import Tensor, nn

from hijp.nets.mlp import ResidualMlp

_FINE_SQUARED, _COARSE_SQUARED = 1e-3, 3e-2
_SPREAD_WEIGHT, _SMOOTH_WEIGHT, _GUIDED_UNREST_WEIGHT = 0.7, 0.3, 0.1


class Things(nn.Module):
    """Latents (..., D) to codes (..., T) of unit variance, which seldom change and yet tell scenes apart.

    A robot is always moving, and what it handles mostly rests, so no label is needed to separate them.
    """

    def __init__(self, latent_size: int, size: int, width: int) -> None:
        super().__init__()
        self.mlp = ResidualMlp(latent_size, width, 2, size)
        self.back = ResidualMlp(size, width // 2, 1, latent_size)

    def forward(self, latent: Tensor) -> Tensor:
        """Any estimated readings at the latent's end are left out."""
        return self.mlp(latent[..., : self.mlp.first.in_features])

    def loss(self, latents: Tensor) -> Tensor:
        """From the latents (B, W, D) of short windows.

        The logarithm of a change asks for no change at all where there is little, and forgives a real move. The
        distance to the nearest other window keeps scenes apart, and decoding the latent keeps the code smooth.
        """
        (codes, off_scale), latents = standardised(self(latents)), latents[..., : self.mlp.first.in_features]
        changes, each = _squared_changes(codes), codes.flatten(0, 1)
        with torch.no_grad():
            window = torch.arange(len(each), device=each.device) // codes.shape[1]
            nearest = torch.cdist(each, each).masked_fill(window[:, None] == window, torch.inf).argmin(1)
        gaps = (each - each[nearest]).square().mean(-1)
        unrest = ((changes + _FINE_SQUARED).log() + (changes + _COARSE_SQUARED).log()).mean() / 2
        spread = (gaps + _FINE_SQUARED).log().mean()
        decoding = (self.back(codes) - latents.detach()).square().mean()
        return (
            unrest
            + _SMOOTH_WEIGHT * (changes.mean() + _FINE_SQUARED).log()
            - _SPREAD_WEIGHT * spread
            + decoding
            + 0.1 * off_scale
        )

    def guided_loss(self, latents: Tensor, guide: Tensor) -> Tensor:
        """The same stillness, with scenes as far apart as in a `Guide`'s codes (B, W, T), which are less still."""
        codes = self(latents)
        unrest = (_squared_changes(codes) + _FINE_SQUARED).log().mean()
        return (codes - standardised(guide)[0]).square().mean() + _GUIDED_UNREST_WEIGHT * unrest


def standardised(raw: Tensor) -> tuple[Tensor, Tensor]:
    """Codes (n, m, T) with zero mean and a mean variance of 1, and a penalty for not being so already."""
    mean, variance = raw.mean((0, 1)), raw.var((0, 1)).mean()
    return (raw - mean) * variance.rsqrt(), variance.log().square() + mean.square().mean()


def _squared_changes(codes: Tensor) -> Tensor:
    """Between every two frames of each window (B, W, T)."""
    first, second = torch.triu_indices(codes.shape[1], codes.shape[1], 1, device=codes.device)
    return (codes[:, first] - codes[:, second]).square().mean(-1)


def apart(first: Tensor, second: Tensor) -> Tensor:
    """The root mean square difference (...) of codes or latents (..., n)."""
    return ((first - second).square().mean(-1) + 1e-12).sqrt()
