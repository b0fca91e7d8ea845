"""The encoder f: colour moments and a small convolutional network, side by side."""

import torch
from torch import Tensor, nn

from hijp.nets.mlp import ResidualMlp
from hijp.nets.moments import FEATURES_PER_MAP, ColourMoments

_PATCH_PX = 4
_FEATURES_PER_CELL = 8


class Convolutions(nn.Module):
    """Pixels (N, 3, side, side) to features: a layer on 4 px patches, then 3×3 layers, the first of stride 2."""

    def __init__(self, side: int, channels: tuple[int, ...]) -> None:
        super().__init__()
        layers = [nn.Conv2d(3, channels[0], _PATCH_PX, _PATCH_PX)]
        layers += [nn.Conv2d(channels[i], size, 3, 1 if i else 2, 1) for i, size in enumerate(channels[1:])]
        for layer in layers:
            nn.init.kaiming_normal_(layer.weight)
            nn.init.zeros_(layer.bias)  # type: ignore[arg-type]
        self.layers = nn.ModuleList(layers)
        self.last = nn.Linear(channels[-1], _FEATURES_PER_CELL)
        cells = side // _PATCH_PX
        self.features = _FEATURES_PER_CELL * (-(-cells // 2) if channels[1:] else cells) ** 2

    def forward(self, pixels: Tensor) -> Tensor:
        for layer in self.layers:
            pixels = layer(pixels).relu_()
        return self.last(pixels.permute(0, 2, 3, 1)).flatten(1)


class Encoder(nn.Module):
    """Frames (N, H, W, 3) in 0..255 to latents (N, D). Either branch may be left out."""

    background: Tensor
    contrast: Tensor

    def __init__(self, image_size: int, colour_maps: int, channels: tuple[int, ...], width: int, latent_size: int) -> None:
        super().__init__()
        self.register_buffer("background", torch.full((image_size, image_size, 3), 128.0))
        self.register_buffer("contrast", torch.tensor(64.0))
        self.moments = ColourMoments(image_size // 2, colour_maps) if colour_maps else None
        self.convolutions = Convolutions(image_size, channels) if channels else None
        features = colour_maps * FEATURES_PER_MAP + (self.convolutions.features if self.convolutions else 0)
        self.project = ResidualMlp(features, width, 1, latent_size)

    @torch.no_grad()
    def calibrate(self, frames: Tensor) -> None:
        """From a sample of training frames: take the background and the input's scale, and spread the latents out.

        SIGReg has almost no gradient while the latents lie in one spot, so they must not start there.
        """
        self.background.copy_(frames.median(0).values)
        self.contrast.copy_(2 * (frames - self.background).square().mean().sqrt().clamp(min=1))
        if self.moments:
            self.moments.calibrate(self.halved(frames))
        latents, last = self(frames), self.project.last
        gain = 0.5 / latents.std(0).mean().clamp(min=1e-3)
        last.bias.sub_(latents.mean(0)).mul_(gain)
        last.weight.mul_(gain)

    def centred(self, frames: Tensor) -> Tensor:
        """Each frame's difference from the background, as (N, 3, H, W)."""
        return (frames.float() - self.background).div_(self.contrast).permute(0, 3, 1, 2)

    def halved(self, frames: Tensor) -> Tensor:
        """The same at half the size."""
        frames = frames if frames.is_floating_point() else frames.short()
        return (_block_sums(frames).float() - _block_sums(self.background[None])).div_(4 * self.contrast)

    def forward(self, frames: Tensor) -> Tensor:
        features = [self.moments(self.halved(frames))] if self.moments else []
        if self.convolutions:
            features.append(self.convolutions(self.centred(frames)))
        return self.project(torch.cat(features, -1))


def _block_sums(frames: Tensor) -> Tensor:
    """(N, H, W, 3) to the sums of its 2×2 blocks (N, 3, H / 2, W / 2). In integers this is much faster than pooling."""
    rows = frames[:, :-1:2] + frames[:, 1::2]
    planes = rows.permute(0, 3, 1, 2)
    return planes[..., :-1:2].contiguous().add_(planes[..., 1::2])
