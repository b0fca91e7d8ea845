"""A small model of undisturbed pictures, which reads only their colour maps. A `Projection` distils its latents."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hijp.nets.base import spread_out
from hijp.nets.mlp import InverseHead, Predictor, ResidualMlp
from hijp.nets.moments import FEATURES_PER_MAP, shape_features

CELLS = (16, 16)
_LAYOUT_SIDE, _LAYOUT_GAIN, _LEAST_LAYOUT_DEVIATION = 8, 0.5, 0.03
_WIDTH, _PREDICTOR_WIDTH, _DECODER_WIDTH = 128, 96, 64
_FAINTEST_SHARE, _CLEAR_SHARE, _EMPTY_MASS = 0.02, 0.1, 1e-5  # The first two are shares of a cell.
_LEAST_DEVIATION_SHARE = 0.05
_LIMIT = 100.0  # Deviations of a summary, which keeps it finite in float16.


class Teacher(nn.Module):
    """It reads a *summary* of each map: moments, which follow what moves to a fraction of a pixel, and a coarse layout,
    which keeps things of one colour apart.

    Summaries can be cached, so this learns from many times the frames that a stage on pictures can afford. Only
    training needs it, so the camera may still move afterwards.
    """

    background: Tensor
    peaks: Tensor
    summary_mean: Tensor
    summary_scale: Tensor

    def __init__(self, maps: int, size: int, object_size: int, chunk_size: int) -> None:
        super().__init__()
        inputs = maps * (FEATURES_PER_MAP + _LAYOUT_SIDE**2)
        self.mlp = ResidualMlp(inputs, _WIDTH, 1, size)
        self.objects = ResidualMlp(size, _WIDTH, 2, object_size)
        self.head = InverseHead(size, chunk_size, _WIDTH, 2)
        self.predictor = Predictor(size, chunk_size, _PREDICTOR_WIDTH, 2)
        self.decoder = ResidualMlp(size, _DECODER_WIDTH, 1, inputs)
        self.register_buffer("background", torch.zeros(maps, *CELLS))
        self.register_buffer("peaks", torch.ones(maps))
        self.register_buffer("summary_mean", torch.zeros(inputs))
        self.register_buffer("summary_scale", torch.ones(inputs))

    @torch.no_grad()
    def calibrate(self, colours: Tensor) -> None:
        """From some frames' colour maps (N, maps, h, w)."""
        self.background.copy_(colours.median(0).values + _FAINTEST_SHARE)
        self.peaks.copy_((colours - self.background).relu().amax((2, 3)).mean(0))
        moments, layout = self._moments(colours), _layout(colours)
        moment_scale = moments.std(0) + _LEAST_DEVIATION_SHARE * moments.std(0).mean() + 1e-6
        self.summary_scale.copy_(torch.cat([moment_scale, (layout.std(0) + _LEAST_LAYOUT_DEVIATION) / _LAYOUT_GAIN]))
        self.summary_mean.copy_(torch.cat([moments, layout], 1).mean(0))
        spread_out(self.mlp(self.summaries(colours).float()), self.mlp.last)

    def summaries(self, colours: Tensor) -> Tensor:
        """Colour maps (N, maps, h, w) to standardised summaries (N, M), in float16."""
        with torch.autocast(colours.device.type, enabled=False):  # Central moments are small differences.
            summaries = torch.cat([self._moments(colours), _layout(colours)], 1)
            return ((summaries - self.summary_mean) / self.summary_scale).clamp(-_LIMIT, _LIMIT).half()

    def _moments(self, colours: Tensor) -> Tensor:
        """They leave out the colours that are always there. A faint one counts for little, as it is mostly aliasing."""
        places = torch.linspace(-1, 1, side := CELLS[0], device=colours.device)
        powers = torch.stack([places**power for power in range(4)]) / side
        moving = sharpened((colours - self.background).relu(), self.peaks[:, None, None])
        sums = (powers @ moving @ powers.T).flatten(2)
        mass = sums[..., :1] + _EMPTY_MASS
        moments = torch.cat([shape_features(sums / mass, (2 / side) ** 2), side * mass.sqrt()], -1)
        return (moments * (self.peaks[:, None] / _CLEAR_SHARE).clamp(max=1).square()).flatten(1)

    def forward(self, summaries: Tensor) -> Tensor:
        """Summaries (N, M) to the object states and then the latents that they are read from."""
        latents = self.mlp(summaries.float())
        return torch.cat([self.objects(latents), latents], 1)


def _layout(colours: Tensor) -> Tensor:
    return F.avg_pool2d(colours, CELLS[0] // _LAYOUT_SIDE).flatten(1)


def sharpened(colours: Tensor, peaks: Tensor) -> Tensor:
    """Colour maps squared, so that another object's edge, which has the colour by blending, hardly counts."""
    return colours.square() / peaks.clamp(min=_CLEAR_SHARE)
