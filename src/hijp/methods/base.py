"""The outline that every method follows: its config, its training stages and its planners."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import torch
from torch import Tensor, nn

from hijp.core.errors import HijpError, check_range, look_up
from hijp.core.settings import with_changes
from hijp.core.specs import DataSpec
from hijp.nets.encoder import Encoder
from hijp.planning.base import Bounds, Planner
from hijp.planning.floors import RandomPlanner, StillPlanner


@dataclass(frozen=True)
class Config:
    """The settings that every method has: the encoder, and the training that it gets from pixels."""

    colour_maps: int = 6
    still_levels: float = 8.0
    encoder_channels: tuple[int, ...] = (16, 32, 32)
    encoder_width: int = 128
    latent_size: int = 16
    window_frames: int = 16
    batch_windows: int = 16
    steps: int = 3000
    optimiser: Literal["soap", "adamw"] = "soap"
    learning_rate: float = 5e-3
    weight_decay: float = 0.01

    limits: ClassVar[dict[str, tuple[float, float]]] = {
        "colour_maps": (0, 256),
        "still_levels": (0, 255),
        "encoder_width": (1, 16_384),
        "latent_size": (2, 4096),
        "window_frames": (2, 256),
        "batch_windows": (2, 4096),
        "steps": (1, 1_000_000_000),
    }

    def __post_init__(self) -> None:
        for name, (low, high) in self.limits.items():
            check_range(name, getattr(self, name), low, high)
        if len(self.encoder_channels) > 16 or not all(1 <= each <= 2048 for each in self.encoder_channels):
            raise HijpError("encoder_channels takes up to 16 numbers, each from 1 to 2,048.")
        if not (self.colour_maps or self.encoder_channels):
            raise HijpError("The encoder needs colour_maps, encoder_channels or both.")

    def with_steps(self, steps: int) -> Self:
        """The same config, training for this many steps in all."""
        return with_changes(self, {"steps": steps})


@dataclass(frozen=True)
class Windows:
    """A batch of B windows. Chunk i leads from frame i to frame i + 1. Past its length a window is padding."""

    frames: Tensor  # (B, W, H, W, 3) uint8
    chunks: Tensor  # (B, W - 1, C) normalised
    lengths: Tensor  # (B,) real frames


@dataclass(frozen=True)
class LatentPairs:
    """A batch of N independent anchors with hindsight goals, as the frozen encoder sees them."""

    latent: Tensor  # (N, D)
    chunk: Tensor  # (N, C)
    next_latent: Tensor  # (N, D)
    goal: Tensor  # (N, D)
    goal_offset_chunks: Tensor  # (N,)


@dataclass(frozen=True)
class Stage:
    """One run of the training loop."""

    name: str
    batches: type[Windows] | type[LatentPairs]
    batch_size: int
    window_frames: int
    steps: int
    learning_rate: float
    trained: nn.Module
    losses: Callable[[Any, torch.Generator], dict[str, Tensor]]
    """A batch and a CPU random stream to each loss, unweighted."""
    weights: Mapping[str, float]


class Method(nn.Module, ABC):
    """A way to learn from frames and actions, with the networks it learns."""

    name: ClassVar[str]
    config_type: ClassVar[type[Config]]
    presets: ClassVar[Mapping[str, Mapping[str, Any]]]
    """Changes to the config's defaults by `preset`, and on top of those by `preset/task`."""

    def __init__(self, spec: DataSpec, config: Config) -> None:
        super().__init__()
        self.spec = spec
        self.config = config
        self.encoder = Encoder(
            spec.image_size, config.colour_maps, config.encoder_channels, config.encoder_width, config.latent_size
        )

    @classmethod
    def configure(cls, preset: str, task: str | None, changes: Mapping[str, Any], steps: int | None = None) -> Config:
        """The preset's config for this task's data, with the user's changes."""
        general = look_up({name: each for name, each in cls.presets.items() if "/" not in name}, preset, "preset")
        config = with_changes(cls.config_type(), {**general, **cls.presets.get(f"{preset}/{task}", {}), **changes})
        return config if steps is None else config.with_steps(steps)

    def on(self, device: torch.device) -> Self:
        """Move to a device, with convolutions laid out channels-last as frames are."""
        return self.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @property
    def device(self) -> torch.device:
        return self.encoder.background.device

    @property
    def bounds(self) -> Bounds:
        return Bounds.of(self.spec.actions, self.device)

    def floors(self) -> dict[str, Planner]:
        """The planners that every model has, which ignore what it learnt."""
        zero = self.spec.actions.held([0.0] * self.spec.actions.size)
        return {"random": RandomPlanner(self.bounds), "still": StillPlanner(torch.from_numpy(zero))}

    @abstractmethod
    def dynamics(self, latent: Tensor, chunk: Tensor) -> Tensor:
        """The next latent, by the predictor that the planners use."""

    @abstractmethod
    def stages(self) -> list[Stage]:
        """The training stages, in order."""

    @abstractmethod
    def planners(self) -> dict[str, Planner]:
        """The method's planners by name, with its default first."""
