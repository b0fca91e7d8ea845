"""A short latent that light, clutter and a bumped camera leave unchanged. It is distilled from a `Teacher`."""

import torch
from torch import Tensor, nn

from hijp.nets.mlp import ResidualMlp

_WIDTH = 192
_LEAST_DEVIATION = 0.05  # A keypoint that hardly moves is not magnified to the size of one that does.


class Projection(nn.Module):
    """An MLP on standardised keypoints."""

    keypoint_mean: Tensor
    keypoint_scale: Tensor

    def __init__(self, cameras: int, keypoint_size: int, size: int) -> None:
        super().__init__()
        self.mlp = ResidualMlp(cameras * keypoint_size, _WIDTH, 2, size)
        self.register_buffer("keypoint_mean", torch.zeros(cameras, keypoint_size))
        self.register_buffer("keypoint_scale", torch.ones(cameras, keypoint_size))

    @torch.no_grad()
    def calibrate(self, keypoints: Tensor) -> None:
        self.keypoint_mean.copy_(keypoints.mean(0))
        self.keypoint_scale.copy_(keypoints.std(0) + _LEAST_DEVIATION)

    def forward(self, keypoints: Tensor, shown: Tensor | None) -> Tensor:
        """Keypoints (N, V, K) to latents (N, size), from the cameras that are `shown` (N, V)."""
        inputs = (keypoints - self.keypoint_mean) / self.keypoint_scale
        return self.mlp((inputs if shown is None else inputs * shown[..., None]).flatten(1))
