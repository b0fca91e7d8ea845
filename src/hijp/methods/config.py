"""The settings that methods share."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

from hijp.core.errors import HijpError, check_range
from hijp.core.images import ImageSize
from hijp.core.settings import with_changes
from hijp.nets.base import FrameEncoder
from hijp.nets.dinov2 import PATCH_PX, PRETRAINED, PatchFeatures, ProjectedFeatures
from hijp.nets.encoder import Encoder
from hijp.nets.vit import VisionTransformer

MAX_STEPS, MAX_WIDTH, MAX_BLOCKS = 1_000_000_000, 16_384, 64


@dataclass(frozen=True)
class Config:
    """The schedule and the optimiser. A setting added later must default to how stored models behave."""

    steps: int = 3000  # Of the first stage.
    optimiser: Literal["soap", "adamw"] = "soap"  # SOAP is AdamW in each matrix's eigenbasis.
    learning_rate: float = 5e-3  # The peak, in the first stage and the clock's.
    weight_decay: float = 0.01  # As in AdamW.
    keep_best: bool = False  # Stop a stage that no longer improves on validation, and keep its best weights.

    planner_settings: ClassVar[tuple[str, ...]] = ()
    """Those that do not change training."""

    limits: ClassVar[dict[str, tuple[float, float]]] = {"steps": (0, MAX_STEPS)}
    """Each class gives the range of its own settings."""

    def __post_init__(self) -> None:
        for kind in type(self).__mro__:
            for name, (low, high) in vars(kind).get("limits", {}).items():
                if (value := getattr(self, name)) is not None:
                    check_range(name, value, low, high)

    def stage_steps(self) -> dict[str, int]:
        """The settings that count each stage's steps."""
        return {"steps": self.steps}

    def with_steps(self, steps: int) -> Self:
        """The same config, training for this many steps in all. Stages share them in the present proportion."""
        check_range("steps", steps, 1, MAX_STEPS)
        *earlier, last = (own := {name: count for name, count in self.stage_steps().items() if count})
        shares = {name: max(1, round(steps * own[name] / sum(own.values()))) for name in earlier}
        return with_changes(self, shares | {last: max(1, steps - sum(shares.values()))})

    @property
    def remembered_steps(self) -> int:
        """How many past actions the networks read."""
        return 0

    def new_encoder(self, image_size: Any) -> FrameEncoder:
        """For frames of this `ImageSize`, with any cameras stacked."""
        raise NotImplementedError


@dataclass(frozen=True)
class PixelConfig(Config):
    """For a method that trains its encoder on windows of frames. Its budget is steps × windows × frames."""

    window_frames: int = 16  # Frames in a window, a chunk apart.
    batch_windows: int = 16  # Windows a step.
    encoder: Literal["compact", "robust", "vit", "dinov2"] = "compact"  # `robust` learns from `compact`.
    encoder_width: int = 128  # Of the encoder's MLP.
    latent_size: int = 16  # Raise it for a scene with more things.
    colour_maps: int = 6  # Learnt colour mixes whose moments the compact encoder takes. Raise it for more things.
    map_thresholds: bool = False  # Let each of those maps ignore faint colour. It helps where things are small.
    map_tiles: int = 1  # Tiles a side, each with its own moments. Raise it where several things share a colour.
    still_levels: float = 8.0  # The compact encoder ignores changes below this, of 255. Set it above the flicker.
    encoder_channels: tuple[int, ...] = (16, 32, 32)  # Of the compact encoder's convolutions.
    robust_steps: int = 5000  # Of the stage that trains the robust encoder.
    robust_batch: int = 48  # Frames a step in that stage.
    robust_learning_rate: float = 5e-3  # The peak in that stage.
    robust_width: int = 192  # Of the robust encoder's MLP.
    encoder_px: int = 224  # The side that `vit` and `dinov2` resize frames to.
    vit_patch_px: int = 14  # The side of a patch.
    vit_width: int = 192  # Of a token.
    vit_layers: int = 12  # The transformer's depth.
    pretrained: str = PRETRAINED  # DINOv2's name on the Hub, or a folder.
    fine_tune: bool = False  # Train DINOv2's weights too.

    limits: ClassVar = {
        "window_frames": (2, 256),
        "batch_windows": (2, 4096),
        "encoder_width": (1, MAX_WIDTH),
        "latent_size": (2, 4096),
        "colour_maps": (0, 256),
        "map_tiles": (1, 4),
        "still_levels": (0, 255),
        "robust_steps": (0, MAX_STEPS),
        "robust_batch": (4, 65_536),
        "robust_width": (1, MAX_WIDTH),
        "encoder_px": (8, 1024),
        "vit_patch_px": (2, 64),
        "vit_width": (8, 2048),
        "vit_layers": (1, MAX_BLOCKS),
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.encoder_channels) > 16 or not all(1 <= each <= 2048 for each in self.encoder_channels):
            raise HijpError("encoder_channels takes up to 16 numbers, each from 1 to 2,048.")
        if self.encoder in ("compact", "robust") and not (self.colour_maps or self.encoder_channels):
            raise HijpError("The encoder needs colour_maps, encoder_channels or both.")
        if self.encoder in ("vit", "dinov2"):
            require_whole_patches(self.encoder_px, self.vit_patch_px if self.encoder == "vit" else PATCH_PX)

    def stage_steps(self) -> dict[str, int]:
        return super().stage_steps() | ({"robust_steps": self.robust_steps} if self.encoder == "robust" else {})

    def new_encoder(self, image_size: ImageSize, cameras: int = 1) -> FrameEncoder:
        """The encoder that the joint stage trains. A robust one learns from it afterwards."""
        sizes = (self.encoder_width, self.latent_size)
        if self.encoder == "vit":
            return VisionTransformer(
                image_size, self.encoder_px, self.vit_patch_px, self.vit_width, self.vit_layers, *sizes
            )
        if self.encoder == "dinov2":
            return ProjectedFeatures(PatchFeatures(self.pretrained, self.encoder_px, frozen=not self.fine_tune), *sizes)
        branches = (self.colour_maps, self.still_levels, self.encoder_channels)
        return Encoder(image_size, *branches, *sizes, cameras, self.map_thresholds, self.map_tiles)


def require_whole_patches(encoder_px: int, patch_px: int) -> None:
    if encoder_px % patch_px:
        raise HijpError(f"encoder_px must be a multiple of the patch size, {patch_px}, not {encoder_px}.")


def shared_steps(steps: int, first: int, second: int) -> dict[str, int]:
    """The `steps` and `latent_steps` that share a total between two stages in the proportion `first` : `second`."""
    own = max(1, round(steps * first / (first + second)))
    return {"steps": min(own, steps), "latent_steps": max(1, steps - own)}
