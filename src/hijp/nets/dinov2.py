"""Encoders on the pretrained DINOv2-small (Oquab et al., arXiv 2304.07193), through the transformers library."""

import torch
from torch import Tensor, nn

from hijp.core.errors import HijpError, import_extra
from hijp.nets.base import FrameEncoder, in_slices, resized, spread_out
from hijp.nets.mlp import ResidualMlp

PRETRAINED = "facebook/dinov2-small"
PATCH_PX, WIDTH = 14, 384
_FEATURES_PER_PATCH = 8
_CALIBRATION_FRAMES = 32


class PatchFeatures(FrameEncoder):
    """The latent is every patch's features, end to end. The weights are fetched once, and stored with the model."""

    colour_mean: Tensor
    colour_deviation: Tensor

    def __init__(self, pretrained: str, side: int, *, frozen: bool = True) -> None:
        super().__init__()
        transformers = import_extra("transformers", "dino")
        self.pretrained, self.side, self.patches = pretrained, side, (side // PATCH_PX) ** 2
        self.latent_size = self.patches * WIDTH
        small = transformers.Dinov2Config(hidden_size=WIDTH, num_attention_heads=6, image_size=518)
        self.backbone = transformers.Dinov2Model(small).requires_grad_(not frozen)
        self.backbone.embeddings.mask_token.requires_grad_(False)
        self.register_buffer("colour_mean", 255 * torch.tensor([0.485, 0.456, 0.406]), persistent=False)
        self.register_buffer("colour_deviation", 255 * torch.tensor([0.229, 0.224, 0.225]), persistent=False)

    def calibrate(self, frames: Tensor) -> None:
        try:
            weights = type(self.backbone).from_pretrained(self.pretrained, use_safetensors=True).state_dict()
        except (OSError, ValueError) as error:
            raise HijpError(
                f"Cannot load {self.pretrained} ({str(error).splitlines()[0]}). "
                f"Connect to the Hugging Face Hub, or set pretrained to a folder that holds {PRETRAINED}."
            ) from error
        try:
            self.backbone.load_state_dict(weights)
        except RuntimeError as error:
            raise HijpError(f"{self.pretrained} does not have the layers and sizes of {PRETRAINED}.") from error

    def pretrained_weights(self) -> list[nn.Parameter]:
        return list(self.backbone.parameters())

    def forward(self, frames: Tensor) -> Tensor:
        return in_slices(self._encode, frames, self.patches)

    def _encode(self, frames: Tensor) -> Tensor:
        pixels = ((frames - self.colour_mean) / self.colour_deviation).permute(0, 3, 1, 2)
        return self.backbone(resized(pixels, self.side)).last_hidden_state[:, 1:].flatten(1).float()


class ProjectedFeatures(FrameEncoder):
    """A small latent from the patch features, which keeps where things are. It suits real cameras."""

    def __init__(self, features: PatchFeatures, width: int, latent_size: int) -> None:
        super().__init__()
        self.features, self.latent_size = features, latent_size
        self.narrow = nn.Linear(WIDTH, _FEATURES_PER_PATCH)
        self.project = ResidualMlp(features.patches * _FEATURES_PER_PATCH, width, 1, latent_size)

    @torch.no_grad()
    def calibrate(self, frames: Tensor) -> None:
        self.features.calibrate(frames)
        spread_out(self(frames[:: max(1, len(frames) // _CALIBRATION_FRAMES)]), self.project.last)

    def pretrained_weights(self) -> list[nn.Parameter]:
        return self.features.pretrained_weights()

    def forward(self, frames: Tensor) -> Tensor:
        return self.project(self.narrow(self.features(frames).unflatten(1, (-1, WIDTH))).flatten(1))
