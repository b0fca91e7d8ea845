"""A short latent that light, clutter and a bumped camera leave unchanged. Learning it takes plenty of frames."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hijp.nets.mlp import ResidualMlp
from hijp.nets.moments import FEATURES_PER_MAP, shape_features

CELLS = (16, 16)
_WIDTH = 192
_LEAST_DEVIATION = 0.05  # What hardly varies is not magnified to the size of what does.
_FAINTEST_SHARE, _EMPTY_MASS = 0.02, 1e-5
_SCALE_WEIGHT = 0.02


class Projection(nn.Module):
    """Keypoints to a latent, from which one linear layer must give the colour moments of the undisturbed picture.

    Those moments leave out the colours that are always there, and so follow what moves to a fraction of a pixel. Only
    training needs them, so the camera may still move afterwards.
    """

    keypoint_mean: Tensor
    keypoint_scale: Tensor
    background: Tensor
    moment_mean: Tensor
    moment_scale: Tensor

    def __init__(self, cameras: int, keypoint_size: int, colours: int, size: int) -> None:
        super().__init__()
        self.mlp = ResidualMlp(cameras * keypoint_size, _WIDTH, 2, size)
        self.decoder = nn.Linear(size, moments := cameras * colours * FEATURES_PER_MAP)
        self.register_buffer("background", torch.zeros(cameras * colours, *CELLS))
        for name, shape in {"keypoint": (cameras, keypoint_size), "moment": (moments,)}.items():
            self.register_buffer(f"{name}_mean", torch.zeros(shape))
            self.register_buffer(f"{name}_scale", torch.ones(shape))

    @torch.no_grad()
    def calibrate(self, keypoints: Tensor, colours: Tensor) -> None:
        """From some frames' keypoints (N, V, K) and colour maps (N, V·C, h, w)."""
        self.background.copy_(colours.median(0).values + _FAINTEST_SHARE)
        for name, values in {"keypoint": keypoints, "moment": self._moments(colours)}.items():
            self.get_buffer(f"{name}_mean").copy_(values.mean(0))
            self.get_buffer(f"{name}_scale").copy_(values.std(0) + _LEAST_DEVIATION)

    def forward(self, keypoints: Tensor, shown: Tensor | None) -> Tensor:
        """Keypoints (N, V, K) to latents (N, size), from the cameras that are `shown` (N, V)."""
        inputs = (keypoints - self.keypoint_mean) / self.keypoint_scale
        return self.mlp((inputs if shown is None else inputs * shown[..., None]).flatten(1))

    def targets(self, colours: Tensor) -> Tensor:
        """The standardised moments (N, n) of undisturbed frames' colour maps (N, V·C, h, w)."""
        with torch.autocast(colours.device.type, enabled=False):  # Central moments are small differences.
            return (self._moments(colours) - self.moment_mean) / self.moment_scale

    def loss(self, latents: Tensor, targets: Tensor) -> Tensor:
        return F.l1_loss(self.decoder(latents).float(), targets) + _SCALE_WEIGHT * standardised(latents)[1]

    def _moments(self, colours: Tensor) -> Tensor:
        places = torch.linspace(-1, 1, side := CELLS[0], device=colours.device)
        powers = torch.stack([places**power for power in range(4)]) / side
        sums = (powers @ (colours - self.background).relu() @ powers.T).flatten(2)
        mass = sums[..., :1] + _EMPTY_MASS
        return torch.cat([shape_features(sums / mass, (2 / side) ** 2), mass.sqrt()], -1).flatten(1)


def standardised(values: Tensor) -> tuple[Tensor, Tensor]:
    """Rows (N, n) with zero mean and a mean variance of 1, and a penalty for not having those already."""
    mean, variance = values.mean(0), values.var(0).mean() + 1e-8
    return (values - mean) * variance.rsqrt(), variance.log().square() + mean.square().mean()
