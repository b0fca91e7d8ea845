"""Trunks, which turn pictures into feature maps. A pretrained one is frozen, and is stored with the model."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional as F

from hijp.core.errors import HijpError
from hijp.nets.dinov2 import PATCH_PX, WIDTH, PatchFeatures

SMALL = "small"
_WEIGHTS = "model.safetensors"
_WITHOUT = f"To train with no pretrained weights, pass --set trunk={SMALL}."
_USUAL_BRIGHTNESS, _USUAL_DEVIATION, _DARK = 0.45, 0.226, 0.02  # The first two are ImageNet's.


class Trunk(nn.Module):
    """Pixels (N, 3, H, W) from 0 to 1, to feature maps (N, C, h, w) with these `channels`, the finest first."""

    channels: tuple[int, ...]
    is_frozen = True

    def load(self, name: str) -> None:
        """Fetch the pretrained weights, if it has any."""


class SmallTrunk(Trunk):
    """Two convolutions, trained from nothing."""

    channels, is_frozen = (32,), False

    def __init__(self) -> None:
        super().__init__()
        self.fine, self.coarse = nn.Conv2d(3, 16, 4, 2, 1), nn.Conv2d(16, 32, 4, 2, 1)
        for layer in (self.fine, self.coarse):
            nn.init.kaiming_normal_(layer.weight)

    def forward(self, pixels: Tensor) -> list[Tensor]:
        return [self.coarse(self.fine(_standardised(pixels)).relu_()).relu_()]


class _Block(nn.Module):
    """A residual block under timm's names, with its batch norms folded into the convolutions."""

    def __init__(self, inputs: int, width: int, stride: int, bottleneck: bool) -> None:
        super().__init__()
        self.outputs = 4 * width if bottleneck else width
        self.conv1 = nn.Conv2d(inputs, width, 1) if bottleneck else nn.Conv2d(inputs, width, 3, stride, 1)
        self.conv2 = nn.Conv2d(width, width, 3, stride if bottleneck else 1, 1)
        self.conv3 = nn.Conv2d(width, self.outputs, 1) if bottleneck else None
        changes_shape = stride > 1 or inputs != self.outputs
        self.downsample = nn.Sequential(*[nn.Conv2d(inputs, self.outputs, 1, stride)] * changes_shape)

    def forward(self, maps: Tensor) -> Tensor:
        change = self.conv2(self.conv1(maps).relu_())
        if self.conv3 is not None:
            change = self.conv3(change.relu_())
        return change.add_(self.downsample(maps)).relu_()


class ResNet(Trunk):
    """A ResNet's second and third stages, at strides of 8 and 16 px. The fourth is too coarse to place things."""

    def __init__(self, blocks: tuple[int, int, int], bottleneck: bool) -> None:
        super().__init__()
        self.conv1, channels = nn.Conv2d(3, 64, 7, 2, 3), [64]
        stages = []
        for number, count in enumerate(blocks):
            width = 64 * 2**number
            first = _Block(channels[-1], width, 2 if number else 1, bottleneck)
            stages.append(
                nn.Sequential(first, *(_Block(first.outputs, width, 1, bottleneck) for _ in range(count - 1)))
            )
            channels.append(first.outputs)
        self.layer1, self.layer2, self.layer3 = stages
        self.channels = tuple(channels[2:])
        self.requires_grad_(False)

    @torch.no_grad()
    def load(self, name: str) -> None:
        stored = _read_weights(name)
        for path, layer in self.named_modules():
            if isinstance(layer, nn.Conv2d):
                norm = path.replace("conv", "bn").replace("downsample.0", "downsample.1")
                gain = stored[f"{norm}.weight"] / (stored[f"{norm}.running_var"] + 1e-5).sqrt()
                weight = stored[f"{path}.weight"] * gain[:, None, None, None]
                bias = stored[f"{norm}.bias"] - stored[f"{norm}.running_mean"] * gain
                layer.load_state_dict({"weight": weight, "bias": bias})

    def forward(self, pixels: Tensor) -> list[Tensor]:
        fine = self.layer2(self.layer1(F.max_pool2d(self.conv1(_standardised(pixels)).relu_(), 3, 2, 1)))
        return [fine, self.layer3(fine)]


class Dinov2(Trunk):
    """DINOv2-small's patch features, on a picture resized to 12 patches a side."""

    channels = (WIDTH,)
    _PATCHES = 12

    def __init__(self) -> None:
        super().__init__()
        self.features = PatchFeatures("", self._PATCHES * PATCH_PX)

    def load(self, name: str) -> None:
        self.features.pretrained = name
        self.features.calibrate(torch.empty(0))  # transformers renames the stored weights.

    def forward(self, pixels: Tensor) -> list[Tensor]:
        features = self.features.backbone(F.interpolate(_standardised(pixels), self.features.side, mode="bilinear"))
        patches = features.last_hidden_state[:, 1:].reshape(-1, self._PATCHES, self._PATCHES, WIDTH)
        return [patches.permute(0, 3, 1, 2)]


ARCHITECTURES: dict[str, Callable[[], Trunk]] = {
    SMALL: SmallTrunk,
    "resnet18": partial(ResNet, (2, 2, 2), False),
    "resnet34": partial(ResNet, (3, 4, 6), False),
    "resnet50": partial(ResNet, (3, 4, 6), True),
    "dinov2-small": Dinov2,
}


def architecture_of(name: str) -> str:
    """Which of `ARCHITECTURES` the weights with this name on the Hub, or in this folder, are of."""
    if name == SMALL:
        return SMALL
    shapes = {key: tuple(weight.shape) for key, weight in _read_weights(name).items()}
    if shapes.get("embeddings.cls_token") == (1, 1, WIDTH):
        return "dinov2-small"
    blocks = sum(key.startswith("layer3.") and key.endswith(".conv1.weight") for key in shapes)
    known: dict[object, str]
    known = {
        (2, (64, 64, 3, 3)): "resnet18",
        (6, (64, 64, 3, 3)): "resnet34",
        (6, (64, 64, 1, 1)): "resnet50",
    }
    if shapes.get("conv1.weight") != (64, 3, 7, 7) or (blocks, shapes.get("layer1.0.conv1.weight")) not in known:
        raise HijpError(f"The trunk {name} is neither timm's ResNet-18, -34 or -50, nor DINOv2-small. {_WITHOUT}")
    return known[blocks, shapes["layer1.0.conv1.weight"]]


def _read_weights(name: str) -> Mapping[str, Tensor]:
    """Only `owner/name` goes to the Hub, and only if no folder here is called `owner`."""
    path = Path(name).expanduser()
    try:
        if len(path.parts) != 2 or name.startswith((".", "/", "~")) or path.parent.exists():
            return load_file(path / _WEIGHTS)
        from huggingface_hub import hf_hub_download  # It takes a second to import.

        return load_file(hf_hub_download(name, _WEIGHTS))
    except (OSError, ValueError, SafetensorError) as error:
        raise HijpError(
            f"Cannot load the trunk {name} ({str(error).splitlines()[0][:200]}). Connect to the Hugging Face Hub, or "
            f"set trunk to a folder that holds {_WEIGHTS}. {_WITHOUT}"
        ) from error


def _standardised(pixels: Tensor) -> Tensor:
    """At the same mean brightness whatever the exposure."""
    gain = _USUAL_BRIGHTNESS / _USUAL_DEVIATION / (pixels.mean((1, 2, 3), keepdim=True) + _DARK)
    return pixels * gain - _USUAL_BRIGHTNESS / _USUAL_DEVIATION
