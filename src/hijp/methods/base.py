"""The outline that every method follows: its config, its training stages and its planners."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, ClassVar, Self

import torch
from torch import Tensor, nn

from hijp.core.errors import look_up
from hijp.core.settings import with_changes
from hijp.core.specs import DataSpec
from hijp.methods.batches import LatentPairs, Windows
from hijp.methods.config import Config, PixelConfig
from hijp.methods.presets import SHARED_PRESETS, Presets
from hijp.nets.ranks import gather
from hijp.planning.base import Bounds, Dynamics, Planner
from hijp.planning.floors import RandomPlanner, StillPlanner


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
    after_step: Callable[[], None] | None = None
    cached_frames: int | None = None
    """A stage on `LatentPairs` uses only as many of the dataset's first episodes as hold this many frames."""


class Method(nn.Module, ABC):
    """A way to learn from frames and actions, with the networks it learns."""

    name: str
    config_type: ClassVar[type[Config]]
    presets: ClassVar[Presets] = {}
    """Changes to the shared presets."""
    context_frames = 1
    """How many frames, the present one included, the planners' predictor reads."""

    def __init__(self, spec: DataSpec, config: Config) -> None:
        super().__init__()
        self.spec = spec
        self.config = config
        self.encoder = config.new_encoder(spec.image_size)

    @classmethod
    def configure(cls, preset: str, task: str | None, changes: Mapping[str, Any], steps: int | None = None) -> Config:
        """The preset's config for this task's data, with the user's changes."""
        look_up({name: None for name in SHARED_PRESETS | cls.presets if "/" not in name}, preset, "preset")
        own_names = {field.name for field in fields(cls.config_type)}
        settings: dict[str, Any] = {}
        for presets in (SHARED_PRESETS, cls.presets):
            settings |= presets.get(preset, {}) | presets.get(f"{preset}/{task}", {})
        settings = {name: value for name, value in settings.items() if name in own_names}
        config = with_changes(cls.config_type(), settings | dict(changes))
        return config if steps is None else config.with_steps(steps)

    @classmethod
    def with_later_settings(cls, stored: Mapping[str, Any]) -> dict[str, Any]:
        """A config as JSON stored it, with the defaults of any settings that have been added since."""
        return json.loads(json.dumps(asdict(cls.config_type()))) | dict(stored)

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
        )
