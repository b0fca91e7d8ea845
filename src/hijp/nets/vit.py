"""The paper's encoder: a vision transformer trained from scratch."""

import torch
from torch import Tensor, nn

from hijp.core.images import ImageSize, shape_of
from hijp.nets.base import FrameEncoder, in_slices, resized, spread_out
from hijp.nets.transformer import Block, learnt_positions

_HEAD_SIZE = 64
_CALIBRATION_FRAMES = 64


class VisionTransformer(FrameEncoder):
    """The latent is a projection of the CLS token. Frames are scaled to `side` pixels, less their background."""

    background: Tensor
    contrast: Tensor

    def __init__(
        self,
        image_size: ImageSize,
        side: int,
        patch_px: int,
        width: int,
        layers: int,
        project_width: int,
        latent_size: int,
    ) -> None:
        super().__init__()
        self.side, self.latent_size = side, latent_size
        self.register_buffer("background", torch.full((*shape_of(image_size), 3), 128.0))
        self.register_buffer("contrast", torch.tensor(64.0))
        self.patches = nn.Conv2d(3, width, patch_px, patch_px)
        self.positions = learnt_positions(1 + (side // patch_px) ** 2, width)  # The first is the CLS token.
        self.positions.data.mul_(25)  # As strong as a patch, or the first steps cannot tell where things are.
        heads = max(1, width // _HEAD_SIZE)
        self.blocks = nn.ModuleList(Block(width, heads, width // heads, 4 * width) for _ in range(layers))
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, project_width), nn.GELU())
        self.last = nn.Linear(project_width, latent_size)

    @torch.no_grad()
    def calibrate(self, frames: Tensor) -> None:
        self.background.copy_(frames.median(0).values)
        self.contrast.copy_(2 * (frames - self.background).square().mean().sqrt().clamp(min=1))
        spread_out(self(frames[:: max(1, len(frames) // _CALIBRATION_FRAMES)]), self.last)

    def forward(self, frames: Tensor) -> Tensor:
        return in_slices(self._encode, frames, len(self.positions) - 1)

    def _encode(self, frames: Tensor) -> Tensor:
        pixels = (frames.float() - self.background).div_(self.contrast).permute(0, 3, 1, 2)
        patches = self.patches(resized(pixels, self.side)).flatten(2).mT
        tokens = nn.functional.pad(patches, (0, 0, 1, 0)) + self.positions
        for block in self.blocks:
            tokens = block(tokens)
        return self.last(self.project(tokens[:, 0])).float()
