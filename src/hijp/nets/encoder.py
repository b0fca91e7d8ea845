"""The encoder f: a small convolutional network."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_PATCH_PX = 4


class Encoder(nn.Module):
    """uint8 frames (N, H, W, 3) to latents (N, D)."""

    background: Tensor
    contrast: Tensor
    coordinates: Tensor

    def __init__(
        self,
        image_size: int,
        channels: tuple[int, ...],
        strides: tuple[int, ...],
        keypoints: int,
        width: int,
        latent_size: int,
        pixelwise: bool,
        values: int,
        flat: int,
    ) -> None:
        super().__init__()
        self.pixelwise = pixelwise
        self.register_buffer("background", torch.full((image_size, image_size, 3), 128.0))
        self.register_buffer("contrast", torch.tensor(64.0))
        layers: list[nn.Module] = [nn.Conv2d(3, channels[0], _PATCH_PX, _PATCH_PX), nn.ReLU(inplace=True)]
        side = image_size // _PATCH_PX
        for inputs, outputs, stride in zip(channels, channels[1:], strides, strict=False):
            layers += [nn.Conv2d(inputs, outputs, 3, stride, 1), nn.ReLU(inplace=True)]
            side = -(-side // stride)
        self.convolutions = nn.Sequential(*layers)
        self.keypoints, self.values, self.flat = keypoints, values, flat
        self.read = nn.Linear(channels[-1], keypoints * (1 + values) + flat)
        axis = torch.linspace(-2, 2, side)
        self.register_buffer("coordinates", torch.cartesian_prod(axis, axis), persistent=False)
        features = keypoints * (2 + values) + flat * side * side
        self.project = nn.Sequential(nn.Linear(features, width), nn.SiLU(), nn.Linear(width, latent_size))
        self.skip = nn.Linear(features, latent_size, bias=False)
        for layer in layers[::2]:
            nn.init.kaiming_normal_(layer.weight)
            nn.init.zeros_(layer.bias)

    @torch.no_grad()
    def calibrate(self, frames: Tensor) -> None:
        """Take the input's centre and scale from a sample of training frames."""
        pixels = frames.float()
        self.background.copy_(pixels.median(0).values if self.pixelwise else pixels.flatten(0, 2).median(0).values)
        self.contrast.copy_((pixels - self.background).square().mean().sqrt().clamp(min=1) * 2)
        cells = self._cells(frames)
        gain = 3 / (cells - cells.mean(1, keepdim=True)).abs().amax(1).mean().clamp(min=1e-3)
        self.read.weight.mul_(gain)
        latents = self(frames)
        gain = 0.5 / latents.std(0).mean().clamp(min=1e-2)
        self.project[-1].bias.sub_(latents.mean(0))
        for weight in (*self.project[-1].parameters(), self.skip.weight):
            weight.mul_(gain)

    def _cells(self, frames: Tensor) -> Tensor:
        pixels = frames.float().sub_(self.background).div_(self.contrast)
        return self.read(self.convolutions(pixels.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).flatten(1, 2))

    def forward(self, frames: Tensor) -> Tensor:
        cells = self._cells(frames)
        scores, values, flat = cells.split([self.keypoints, self.keypoints * self.values, self.flat], -1)
        weights = F.softmax(scores.transpose(1, 2).float(), -1)
        parts = [(weights @ self.coordinates).flatten(1), flat.flatten(1) * 0.25]
        if self.values:
            parts.append(
                (weights.transpose(1, 2)[..., None] * values.unflatten(-1, (self.keypoints, self.values)))
                .sum(1)
                .flatten(1)
            )
        features = torch.cat(parts, -1)
        return (self.project(features) + self.skip(features)).float()
