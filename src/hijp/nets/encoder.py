"""The compact encoder: colour moments and a small convolutional network, side by side."""

from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hijp.core.images import ImageSize, shape_of
from hijp.nets.base import FrameEncoder, spread_out
from hijp.nets.mlp import ResidualMlp
from hijp.nets.moments import FEATURES_PER_MAP, ColourMoments

_PATCH_PX = 4
_FEATURES_PER_CELL = 8
_STILL_EDGE_SHARE = 0.125


class Convolutions(nn.Module):
    """Pixels (N, 3, H, W) to features: a layer on 4 px patches, then 3×3 layers, the first of stride 2."""

    def __init__(self, side: ImageSize, channels: tuple[int, ...]) -> None:
        super().__init__()
        layers = [nn.Conv2d(3, channels[0], _PATCH_PX, _PATCH_PX)]
        layers += [nn.Conv2d(channels[i], size, 3, 1 if i else 2, 1) for i, size in enumerate(channels[1:])]
        for layer in layers:
            nn.init.kaiming_normal_(layer.weight)
            nn.init.zeros_(layer.bias)  # type: ignore[arg-type]
        self.layers = nn.ModuleList(layers)
        self.last = nn.Linear(channels[-1], _FEATURES_PER_CELL)
        rows, columns = (-(-(count // _PATCH_PX) // (2 if channels[1:] else 1)) for count in shape_of(side))
        self.features = _FEATURES_PER_CELL * rows * columns

    def forward(self, pixels: Tensor) -> Tensor:
        for layer in self.layers:
            pixels = layer(pixels).relu_()
        return self.last(pixels.permute(0, 2, 3, 1)).flatten(1)


class Encoder(FrameEncoder):
    """Either branch may be left out. `image_size` is the whole frame's, and each camera has moments of its own."""

    background: Tensor
    contrast: Tensor
    stillness: Tensor
    traceable = True

    def __init__(
        self,
        image_size: ImageSize,
        colour_maps: int,
        still_levels: float,
        channels: tuple[int, ...],
        width: int,
        latent_size: int,
        cameras: int = 1,
        thresholds: bool = False,
        tiles: int = 1,
    ) -> None:
        super().__init__()
        self.still_levels, self.latent_size = still_levels, latent_size
        height_px, width_px = shape_of(image_size)
        self._rows = [
            slice(top := each * height_px // cameras // 2, top + height_px // cameras // 2) for each in range(cameras)
        ]
        self.register_buffer("background", torch.full((height_px, width_px, 3), 128.0))
        self.register_buffer("contrast", torch.tensor(64.0))
        self.register_buffer("stillness", torch.zeros(height_px // 2, width_px // 2))
        halved = (height_px // cameras // 2, width_px // 2)
        self.moments = ColourMoments(halved, colour_maps, thresholds, tiles) if colour_maps else None
        self.more_moments = nn.ModuleList(
            ColourMoments(halved, colour_maps, thresholds, tiles) for _ in self._rows[1:] if colour_maps
        )
        self.convolutions = Convolutions(image_size, channels) if channels else None
        features = cameras * colour_maps * tiles**2 * FEATURES_PER_MAP + (
            self.convolutions.features if self.convolutions else 0
        )
        self.project = ResidualMlp(features, width, 1, latent_size)

    @torch.no_grad()
    def calibrate(self, frames: Tensor) -> None:
        """Take the background and the input's scale, and spread the latents out."""
        self.background.copy_(frames.median(0).values)
        self.contrast.copy_(2 * (frames - self.background).square().mean().sqrt().clamp(min=1))
        planes = _block_sums(self.background[None])[0] / 4
        edges = (F.max_pool2d(planes, 3, 1, 1) + F.max_pool2d(-planes, 3, 1, 1)).norm(dim=0)
        self.stillness.copy_(self.still_levels + _STILL_EDGE_SHARE * edges)
        for moments, pixels in self.by_camera(self.halved(frames)):
            moments.calibrate(pixels)
        spread_out(self(frames), self.project.last)

    def centred(self, frames: Tensor) -> Tensor:
        """Each frame's difference from the background, as (N, 3, H, W)."""
        return (frames.float() - self.background).div_(self.contrast).permute(0, 3, 1, 2)

    def halved(self, frames: Tensor) -> Tensor:
        """The same at half the size, with differences smaller than `stillness` set to zero.

        Moments sum over every pixel, so faint noise on the background would outweigh a small object. The allowance is
        larger along the background's edges, which another resampling or a JPEG changes most.
        """
        sums = _block_sums(frames).sub_(_block_sums(self.background[None]))
        faintness = (4 * self.stillness).square() / sums.square().sum(1, keepdim=True).add_(1e-6)
        kept = (1 - faintness.square()).relu_()
        return sums.mul_(kept.div_(4 * self.contrast))

    def by_camera(self, halved: Tensor) -> list[tuple[ColourMoments, Tensor]]:
        """Each camera's `ColourMoments` with its part of the halved frames."""
        moments = [self.moments, *self.more_moments] if self.moments else []
        return [(cast(ColourMoments, own), halved[:, :, rows]) for own, rows in zip(moments, self._rows, strict=False)]

    def forward(self, frames: Tensor) -> Tensor:
        features = [moments(pixels) for moments, pixels in self.by_camera(self.halved(frames))]
        if self.convolutions:
            features.append(self.convolutions(self.centred(frames)))
        return self.project(torch.cat(features, -1))


def _block_sums(frames: Tensor) -> Tensor:
    """(N, H, W, 3) to the sums of its 2×2 blocks (N, 3, H / 2, W / 2). In integers this is much faster than pooling."""
    rows = frames[:, :-1:2].to(torch.promote_types(frames.dtype, torch.int16), copy=True).add_(frames[:, 1::2])
    neighbours = rows[:, :, :-1] + rows[:, :, 1:]  # Twice the additions, but contiguous, and so vectorised.
    return neighbours[:, :, ::2].permute(0, 3, 1, 2).to(torch.float32, memory_format=torch.contiguous_format)
