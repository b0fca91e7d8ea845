"""The settings that methods share. A setting's type says which values it takes."""

import json
from dataclasses import asdict, dataclass
from typing import Annotated, Any, ClassVar, Literal, Self

from hijp.core.errors import HijpError, check_range
from hijp.core.settings import between, with_changes
from hijp.nets.dinov2 import PATCH_PX, PRETRAINED

MAX_STEPS = 1_000_000_000
Steps = Annotated[int, between(0, MAX_STEPS)]
BatchSize = Annotated[int, between(2, 1_000_000)]
Frames = Annotated[int, between(2, 256)]
Width = Annotated[int, between(1, 16_384)]
Blocks = Annotated[int, between(1, 64)]
Count = Annotated[int, between(1, 2048)]
Pixels = Annotated[int, between(2, 1024)]
Share = Annotated[float, between(0, 1)]


@dataclass(frozen=True)
class Config:
    """The schedule and the optimiser."""

    steps: Steps = 3000  # Steps of the first stage.
    optimiser: Literal["soap", "adamw"] = "soap"  # SOAP is AdamW in the eigenbasis of each weight matrix.
    learning_rate: float = 5e-3  # The peak of the first stage's schedule.
    weight_decay: float = 0.01  # As in AdamW.
    keep_best: bool = True  # Stop a stage that no longer improves on validation, and keep its best weights.

    planner_settings: ClassVar[tuple[str, ...]] = ()
    """Those that do not change training."""
    steps_between_bases: ClassVar[int] = 40
    """How often SOAP finds its eigenbases anew."""

    def __post_init__(self) -> None:
        """A subclass refuses here the settings that do not go together."""

    def as_json(self) -> dict[str, Any]:
        return json.loads(json.dumps(asdict(self)))

    def stage_steps(self) -> dict[str, int]:
        """The settings that count each stage's steps."""
        return {"steps": self.steps}

    def with_steps(self, steps: int) -> Self:
        """The same config, training for this many steps in all. Stages share them in the present proportion."""
        check_range("steps", steps, 1, MAX_STEPS)
        *earlier, last = (own := {name: count for name, count in self.stage_steps().items() if count})
        shares = {name: max(1, round(steps * own[name] / sum(own.values()))) for name in earlier}
        return with_changes(self, shares | {last: max(1, steps - sum(shares.values()))})


@dataclass(frozen=True)
class PixelConfig(Config):
    """For a method that trains its encoder on windows of frames. Its budget is steps × windows × frames."""

    window_frames: Frames = 16  # The frames in a window, which are a chunk apart.
    batch_windows: BatchSize = 16  # The windows in each step.
    encoder: Literal["compact", "vit", "dinov2"] = "compact"  # Colour moments and convolutions, or a transformer.
    encoder_width: Width = 128  # The width of the encoder's MLP.
    latent_size: Annotated[int, between(2, 4096)] = 16  # The latent's dimensions. Raise it for a busier scene.
    colour_maps: Annotated[int, between(0, 256)] = 6  # Learnt colour mixes, whose moments the compact encoder takes.
    map_thresholds: bool = False  # Let each of those maps ignore faint colour. It helps where objects are small.
    map_tiles: Annotated[int, between(1, 4)] = 1  # Tiles a side. Raise it where several objects share a colour.
    still_levels: Annotated[float, between(0, 255)] = 8.0  # The compact encoder ignores changes below this, of 255.
    encoder_channels: tuple[Count, ...] = (16, 32, 32)  # The channels of the compact encoder's convolutions.
    encoder_px: Pixels = 224  # The side that `vit` and `dinov2` resize frames to.
    vit_patch_px: Pixels = 14  # The side of a patch.
    vit_width: Annotated[int, between(8, 2048)] = 192  # The width of a token.
    vit_layers: Blocks = 12  # The transformer's depth.
    pretrained: str = PRETRAINED  # DINOv2's name on the Hub, or a folder.
    fine_tune: bool = False  # Train DINOv2's weights too.

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("The number of encoder_channels", len(self.encoder_channels), 0, 16)
        if self.encoder in ("vit", "dinov2"):
            require_whole_patches(self.encoder_px, self.vit_patch_px if self.encoder == "vit" else PATCH_PX)
        elif not (self.colour_maps or self.encoder_channels):
            raise HijpError("The encoder needs colour_maps, encoder_channels or both.")


def require_whole_patches(encoder_px: int, patch_px: int) -> None:
    if encoder_px % patch_px:
        raise HijpError(f"encoder_px must be a multiple of the patch size, {patch_px}, not {encoder_px}.")
