"""The outline that every method follows: its config, its training stages and its planners."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Generic, Self, TypeVar

import torch
from torch import Tensor, nn

from hijp.core.errors import look_up
from hijp.core.settings import with_changes
from hijp.core.specs import DataSpec
from hijp.data.dataset import Dataset
from hijp.methods.batches import Batch, Transitions, Windows
from hijp.methods.config import Config, PixelConfig
from hijp.methods.presets import SHARED_PRESETS, Presets
from hijp.nets.base import FrameEncoder
from hijp.nets.dinov2 import PatchFeatures, ProjectedFeatures
from hijp.nets.encoder import Encoder
from hijp.nets.ranks import gather
from hijp.nets.vit import VisionTransformer
from hijp.planning.base import Bounds, Dynamics, Planner
from hijp.planning.deciding import Decider
from hijp.planning.floors import RandomPlanner, StillPlanner

Trained = TypeVar("Trained", bound=Batch)


@dataclass(frozen=True)
class Stage(Generic[Trained]):
    """One run of the training loop."""

    name: str
    batches: type[Trained]
    """What its losses receive. This decides which sampler the loop opens."""
    batch_size: int
    window_frames: int
    steps: int
    learning_rate: float
    trained: nn.Module
    losses: Callable[[Trained, torch.Generator], dict[str, Tensor]]
    """A batch and a CPU random stream to each loss, unweighted."""
    weights: Mapping[str, float]
    after_step: Callable[[], None] | None = None
    cached_frames: int | None = None
    """A stage on `LatentPairs` uses only as many of the dataset's first episodes as hold this many frames."""
    watched: tuple[str, ...] = ()
    """The losses whose sum on validation chooses the weights to keep, and says when to stop."""
    calibrate: Callable[[Iterable[Any]], None] | None = None
    """Called at the stage's end, with validation batches."""

    @property
    def is_on_latents(self) -> bool:
        return self.batches not in (Windows, Transitions)

    @property
    def frames_a_step(self) -> int:
        frames: dict[type, int] = {Windows: self.window_frames, Transitions: 3}
        return self.batch_size * frames.get(self.batches, 0)


class Method(nn.Module, ABC):
    """A way to learn from frames and actions, with the networks it learns.

    A `Model` encodes with its `encoder`, decides with its `planners` and `decider`, and predicts with its `dynamics`.
    """

    name: str
    config_type: ClassVar[type[Config]]
    presets: ClassVar[Presets] = {}
    """Changes to the shared presets."""
    mends: ClassVar[bool] = False
    """Whether a run from one of its own models is short, and keeps the better of the two."""
    context_frames = 1
    """How many frames, the present one included, the planners' predictor reads."""
    typical_goal: Tensor | None = None
    """A typical last frame (V·H, W, 3) of the training episodes. Older models have none."""
    goals: Mapping[str, Tensor] = {}
    """Such a frame for each label."""

    def __init__(self, spec: DataSpec, config: Config) -> None:
        super().__init__()
        self.spec = spec
        self.config = config
        self.encoder = self.new_encoder()

    @abstractmethod
    def new_encoder(self) -> FrameEncoder:
        """An untrained encoder for `self.spec` and `self.config`."""

    @property
    def pictured_readings(self) -> int:
        """How many readings the encoder also learns to estimate, as the end of its latent."""
        return 0

    def state(self, latent: Tensor, readings: Tensor, past_actions: Tensor, known: Tensor) -> Tensor:
        """What planners start from, given readings (B, R), past actions (B, N, A) and the share (B, 1) known."""
        return latent

    def decider(self, planner: Planner) -> Decider:
        """One of its planners, with what comes before and after it in a controller."""
        return Decider(planner, self.spec, self.state)

    @classmethod
    def configure(cls, preset: str, changes: Mapping[str, Any], steps: int | None = None) -> Config:
        """The preset's config, with the user's changes."""
        look_up(SHARED_PRESETS | cls.presets, preset, "preset")
        settings = cls.known_settings(SHARED_PRESETS.get(preset, {}) | cls.presets.get(preset, {}))
        config = with_changes(cls.config_type(), settings | dict(changes))
        return config if steps is None else config.with_steps(steps)

    @classmethod
    def sized(cls, config: Config, dataset: Dataset) -> Config:
        """The config with every setting that is None, and so is left to the data, filled in."""
        return config

    @classmethod
    def known_settings(cls, settings: Mapping[str, Any]) -> dict[str, Any]:
        """Those of these settings that the method has."""
        return {own.name: settings[own.name] for own in fields(cls.config_type) if own.name in settings}

    def on(self, device: torch.device) -> Self:
        """Move to a device, with convolutions laid out channels-last as frames are."""
        return self.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    @property
    def device(self) -> torch.device:
        return next(self.encoder.parameters()).device

    @property
    def bounds(self) -> Bounds:
        return Bounds.of(self.spec.actions, self.device)

    @property
    def dynamics(self) -> Dynamics | None:
        """The predictor that the planners use, if the method has one."""
        return None

    def floors(self) -> dict[str, Planner]:
        """The planners that every model has, which ignore what it learnt."""
        zero = self.spec.actions.held([0.0] * self.spec.actions.size)
        return {"random": RandomPlanner(self.bounds), "still": StillPlanner(torch.from_numpy(zero))}

    @abstractmethod
    def stages(self) -> list[Stage]:
        """The training stages, in order."""

    @abstractmethod
    def planners(self) -> dict[str, Planner]:
        """The method's planners by name, with its default first."""


class PixelMethod(Method):
    """A method that trains its encoder on windows. A subclass gives `latent_losses` and their `loss_weights`."""

    config: PixelConfig

    def new_encoder(self) -> FrameEncoder:
        config, shape = self.config, self.spec.frame_shape[:2]
        sizes = (config.encoder_width, config.latent_size)
        if config.encoder == "vit":
            layers = (config.vit_patch_px, config.vit_width, config.vit_layers)
            return VisionTransformer(shape, config.encoder_px, *layers, *sizes)
        if config.encoder == "dinov2":
            features = PatchFeatures(config.pretrained, config.encoder_px, frozen=not config.fine_tune)
            return ProjectedFeatures(features, *sizes)
        branches = (config.colour_maps, config.still_levels, config.encoder_channels)
        return Encoder(shape, *branches, *sizes, self.spec.camera_count, config.map_thresholds, config.map_tiles)

    @abstractmethod
    def latent_losses(self, latents: Tensor, batch: Windows, generator: torch.Generator) -> dict[str, Tensor]:
        """Each loss, unweighted, from the whole batch's latents (B, W, D). One whose weight is 0 may be left out."""

    def loss_weights(self) -> dict[str, float]:
        """By default the config's settings that are named `LOSS_weight`."""
        settings = vars(self.config)
        return {name.removesuffix("_weight"): value for name, value in settings.items() if name.endswith("_weight")}

    def losses(self, batch: Windows, generator: torch.Generator) -> dict[str, Tensor]:
        latents = self.encoder(batch.frames.flatten(0, 1)).unflatten(0, batch.frames.shape[:2])
        return self.latent_losses(gather(latents, len(batch.lengths)), batch, generator)

    def stages(self) -> list[Stage]:
        return [self.joint_stage(*self.children())]

    def joint_stage(self, *trained: nn.Module) -> Stage:
        config = self.config
        return Stage(
            name="joint",
            batches=Windows,
            batch_size=config.batch_windows,
            window_frames=config.window_frames,
            steps=config.steps,
            learning_rate=config.learning_rate,
            trained=nn.ModuleList(trained),
            losses=self.losses,
            weights=self.loss_weights(),
            watched=("inverse", "policy"),
        )
