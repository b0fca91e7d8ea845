"""The paper's method on the colour moments of undisturbed pictures. Its latents are a `Projection`'s targets."""

import torch
from torch import Tensor, nn

from hijp.nets.base import spread_out
from hijp.nets.mlp import InverseHead, Predictor, ResidualMlp
from hijp.nets.moments import FEATURES_PER_MAP, shape_features

CELLS = (16, 16)
_WIDTH, _PREDICTOR_WIDTH = 128, 96
_FAINTEST_SHARE, _CLEAR_SHARE, _EMPTY_MASS = 0.02, 0.1, 1e-5  # The first two are shares of a cell.
_LEAST_DEVIATION_SHARE = 0.05


class Teacher(nn.Module):
    """The moments leave out the colours that are always there, and so follow what moves to a fraction of a pixel.

    They can be cached, so this learns from many times the frames that a stage on pictures can afford. Only training
    needs it, so the camera may still move afterwards.
    """

    background: Tensor
    peaks: Tensor
    moment_mean: Tensor
    moment_scale: Tensor

    def __init__(self, maps: int, size: int, chunk_size: int) -> None:
        super().__init__()
        self.mlp = ResidualMlp(maps * FEATURES_PER_MAP, _WIDTH, 1, size)
        self.head = InverseHead(size, chunk_size, _WIDTH, 2)
        self.predictor = Predictor(size, chunk_size, _PREDICTOR_WIDTH, 2)
        self.register_buffer("background", torch.zeros(maps, *CELLS))
        self.register_buffer("peaks", torch.ones(maps))
        self.register_buffer("moment_mean", torch.zeros(maps * FEATURES_PER_MAP))
        self.register_buffer("moment_scale", torch.ones(maps * FEATURES_PER_MAP))

    @torch.no_grad()
    def calibrate(self, colours: Tensor) -> None:
        """From some frames' colour maps (N, maps, h, w)."""
        self.background.copy_(colours.median(0).values + _FAINTEST_SHARE)
        self.peaks.copy_((colours - self.background).relu().amax((2, 3)).mean(0))
        deviations, means = torch.std_mean(moments := self.moments(colours), 0)
        self.moment_mean.copy_(means)
        self.moment_scale.copy_(deviations + _LEAST_DEVIATION_SHARE * deviations.mean() + 1e-6)
        spread_out(self(moments), self.mlp.last)

    def moments(self, colours: Tensor) -> Tensor:
        """Colour maps (N, maps, h, w) to (N, M). A faint colour counts for little, since it is mostly aliasing."""
        with torch.autocast(colours.device.type, enabled=False):  # Central moments are small differences.
            places = torch.linspace(-1, 1, side := CELLS[0], device=colours.device)
            powers = torch.stack([places**power for power in range(4)]) / side
            moving = sharpened((colours - self.background).relu(), self.peaks[:, None, None])
            sums = (powers @ moving @ powers.T).flatten(2)
            mass = sums[..., :1] + _EMPTY_MASS
            moments = torch.cat([shape_features(sums / mass, (2 / side) ** 2), side * mass.sqrt()], -1)
            return (moments * (self.peaks[:, None] / _CLEAR_SHARE).clamp(max=1).square()).flatten(1)

    def forward(self, moments: Tensor) -> Tensor:
        """Moments (N, M) to latents (N, size)."""
        return self.mlp((moments - self.moment_mean) / self.moment_scale)


def sharpened(colours: Tensor, peaks: Tensor) -> Tensor:
    """Colour maps squared, so that another object's edge, which has the colour by blending, hardly counts."""
    return colours.square() / peaks.clamp(min=_CLEAR_SHARE)
