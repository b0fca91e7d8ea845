"""A short latent that light, clutter and a bumped camera leave unchanged. Learning it takes plenty of frames."""

import torch
from torch import Tensor, nn

from hijp.nets.mlp import ResidualMlp
from hijp.nets.moments import FEATURES_PER_MAP, shape_features

CELLS = (16, 16)
_WIDTH = 192
_LEAST_DEVIATION = 0.05  # A keypoint that hardly moves is not magnified to the size of one that does.
_FAINTEST_SHARE, _CLEAR_SHARE, _EMPTY_MASS = 0.02, 0.1, 1e-5  # The first two are shares of a cell.
_SHAPE_GAIN = 6.0


class Projection(nn.Module):
    """Keypoints to the principal components of the colour moments that the undisturbed picture has.

    Those moments leave out the colours that are always there, and so follow what moves to a fraction of a pixel. Only
    training needs them, so the camera may still move afterwards.
    """

    keypoint_mean: Tensor
    keypoint_scale: Tensor
    background: Tensor
    peaks: Tensor
    moment_mean: Tensor
    axes: Tensor

    def __init__(self, cameras: int, keypoint_size: int, colours: int, size: int) -> None:
        super().__init__()
        self.mlp = ResidualMlp(cameras * keypoint_size, _WIDTH, 2, size)
        self.register_buffer("keypoint_mean", torch.zeros(cameras, keypoint_size))
        self.register_buffer("keypoint_scale", torch.ones(cameras, keypoint_size))
        self.register_buffer("background", torch.zeros(cameras * colours, *CELLS))
        self.register_buffer("peaks", torch.ones(cameras * colours))
        self.register_buffer("moment_mean", torch.zeros(cameras * colours * FEATURES_PER_MAP))
        self.register_buffer("axes", torch.zeros(len(self.moment_mean), size))

    @torch.no_grad()
    def calibrate_targets(self, colours: Tensor) -> None:
        """From some frames' colour maps (N, V·C, h, w). The targets then have a mean variance of 1."""
        self.background.copy_(colours.median(0).values + _FAINTEST_SHARE)
        self.peaks.copy_((colours - self.background).relu().amax((2, 3)).mean(0))
        moments, size = self._moments(colours), self.axes.shape[1]
        variances, axes = (part.flip(-1)[..., :size] for part in torch.linalg.eigh(moments.T.cov()))
        self.moment_mean.copy_(moments.mean(0))
        self.axes[:, : len(variances)] = axes * (variances.sum() / size + _LEAST_DEVIATION**2).rsqrt()

    @torch.no_grad()
    def calibrate_inputs(self, keypoints: Tensor) -> None:
        self.keypoint_mean.copy_(keypoints.mean(0))
        self.keypoint_scale.copy_(keypoints.std(0) + _LEAST_DEVIATION)

    def forward(self, keypoints: Tensor, shown: Tensor | None) -> Tensor:
        """Keypoints (N, V, K) to latents (N, size), from the cameras that are `shown` (N, V)."""
        inputs = (keypoints - self.keypoint_mean) / self.keypoint_scale
        return self.mlp((inputs if shown is None else inputs * shown[..., None]).flatten(1))

    def targets(self, colours: Tensor) -> Tensor:
        """The latents (N, size) to learn, from undisturbed frames' colour maps (N, V·C, h, w)."""
        with torch.autocast(colours.device.type, enabled=False):  # Central moments are small differences.
            return (self._moments(colours) - self.moment_mean) @ self.axes

    def _moments(self, colours: Tensor) -> Tensor:
        """Only what fills whole cells has a shape worth following. That of a speck or an edge is mostly aliasing."""
        places = torch.linspace(-1, 1, side := CELLS[0], device=colours.device)
        powers = torch.stack([places**power for power in range(4)]) / side
        sums = (powers @ sharpened((colours - self.background).relu(), self.peaks[:, None, None]) @ powers.T).flatten(2)
        mass, peaks = sums[..., :1] + _EMPTY_MASS, self.peaks[:, None]
        centres, shapes = shape_features(sums / mass, (2 / side) ** 2).split([2, 7], -1)
        shapes = torch.cat([shapes, mass.sqrt()], -1) * _SHAPE_GAIN * peaks.square()
        return torch.cat([centres * (peaks / _CLEAR_SHARE).clamp(max=1), shapes], -1).flatten(1)


def sharpened(colours: Tensor, peaks: Tensor) -> Tensor:
    """Colour maps squared, so that another object's edge, which has the colour by blending, hardly counts."""
    return colours.square() / peaks.clamp(min=_CLEAR_SHARE)
