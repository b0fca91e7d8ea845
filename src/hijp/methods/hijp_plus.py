"""HIJP+: HIJP, then a larger predictor and a head that is told its horizon, trained on the frozen encoder's latents."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hijp.core.errors import HijpError
from hijp.core.settings import with_changes
from hijp.core.specs import DataSpec
from hijp.methods.base import Stage
from hijp.methods.batches import LatentPairs, Windows, action_error
from hijp.methods.config import MAX_BLOCKS, MAX_STEPS, MAX_WIDTH, shared_steps
from hijp.methods.hijp import Hijp, HijpConfig
from hijp.methods.presets import HIJP_PLUS_PRESETS
from hijp.nets.mlp import TimedHead
from hijp.nets.ranks import gather, spread
from hijp.planning.base import Dynamics, Planner
from hijp.planning.cem import CemPlanner
from hijp.planning.horizon import HorizonPlanner
from hijp.planning.inverse import InversePlanner

_THUMBNAIL_PX = 16
_UNTIMED_SHARE = 0.15
_GUIDED_TRANSITIONS = 45_000 // 20


@dataclass(frozen=True)
class HijpPlusConfig(HijpConfig):
    """HIJP's settings for the first stage, and those of the second and of the planner."""

    thumbnail_weight: float = 0.2
    latent_steps: int = 3000
    latent_batch: int = 1024
    latent_learning_rate: float = 5e-3
    final_predictor_width: int = 128
    final_head_width: int = 192
    final_blocks: int = 2
    horizons: tuple[int, ...] = (1, 2, 3, 4, 6, 8, 11, 15)
    cost_per_chunk: float = 0.002
    choose_every: int = 3
    guided_noise: float = 0.5

    limits: ClassVar = {
        "latent_steps": (1, MAX_STEPS),
        "latent_batch": (1, 1_000_000),
        "final_predictor_width": (1, MAX_WIDTH),
        "final_head_width": (1, MAX_WIDTH),
        "final_blocks": (1, MAX_BLOCKS),
        "choose_every": (1, 50),
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.horizons or not all(1 <= each <= 50 for each in self.horizons):
            raise HijpError("horizons takes one or more numbers of chunks, each from 1 to 50.")

    def with_steps(self, steps: int) -> Self:
        """Both stages share the steps in the preset's proportion."""
        return with_changes(self, shared_steps(steps, self.steps, self.latent_steps))


class HijpPlus(Hijp):
    """The default recipe. The first stage's `predictor`, `head` and `decoder` only serve to shape the encoder."""

    name = "hijp-plus"
    config_type = HijpPlusConfig
    presets = HIJP_PLUS_PRESETS
    config: HijpPlusConfig

    def __init__(self, spec: DataSpec, config: HijpPlusConfig) -> None:
        super().__init__(spec, config)
        sizes = (config.latent_size, spec.actions.chunk_size)
        width = config.encoder_width
        hidden = nn.Linear(config.latent_size, width), nn.SiLU(), nn.Linear(width, width), nn.SiLU()
        self.decoder = nn.Sequential(*hidden, nn.Linear(width, 3 * _THUMBNAIL_PX**2))
        self.final_predictor = config.new_predictor(sizes[1], config.final_predictor_width, config.final_blocks)
        self.final_head = TimedHead(*sizes, config.final_head_width, config.final_blocks, max(config.horizons) + 1)

    def losses(self, batch: Windows, generator: torch.Generator) -> dict[str, Tensor]:
        """HIJP's losses, and the error of a thumbnail decoded from each latent, which keeps small things in it."""

        def whole(own: Tensor) -> Tensor:
            return gather(own.unflatten(0, batch.frames.shape[:2]), len(batch.lengths))

        own_latents, pixels = self.encoder.with_pixels(batch.frames.flatten(0, 1))
        losses = self.latent_losses(latents := whole(own_latents), batch, generator)
        if self.config.thumbnail_weight:
            shares = F.adaptive_avg_pool1d(torch.eye(pixels.shape[-1], device=pixels.device), _THUMBNAIL_PX)
            thumbnails = whole(((pixels @ shares).mT @ shares).flatten(1).float()).flatten(0, 1)
            variance = (thumbnails - thumbnails.mean(0)).square().mean()
            losses["thumbnail"] = F.mse_loss(self.decoder(latents.flatten(0, 1)).float(), thumbnails) / (
                variance + 1e-4
            )
        return losses

    def pair_losses(self, batch: LatentPairs, generator: torch.Generator) -> dict[str, Tensor]:
        """The second stage's losses. Some goals come without their offset, which the `inverse` planner lacks."""
        timed = (torch.rand(len(batch.latent), generator=generator) >= _UNTIMED_SHARE).to(self.device)
        guess = spread(self.final_head, batch.latent, batch.goal, batch.goal_offset_chunks * timed)
        imagined = spread(self.final_predictor, batch.latent, batch.chunk, batch.past)
        return {
            "prediction": (imagined - batch.next_latent).norm(dim=-1).mean(),
            "inverse": action_error(guess, batch.chunk, self.config.inverse_loss).mean(),
        }

    @property
    def dynamics(self) -> Dynamics:
        return self.final_predictor

    def stages(self) -> list[Stage]:
        config = self.config
        latent = Stage(
            name="latent",
            batches=LatentPairs,
            batch_size=config.latent_batch,
            window_frames=max(config.horizons) + 1,
            steps=config.latent_steps,
            learning_rate=config.latent_learning_rate,
            trained=nn.ModuleList([self.final_predictor, self.final_head]),
            losses=self.pair_losses,
            weights={"prediction": 1.0, "inverse": 1.0},
        )
        return [self.joint_stage(self.encoder, self.predictor, self.head, self.decoder), latent]

    def planners(self) -> dict[str, Planner]:
        config, networks = self.config, (self.final_head, self.final_predictor, self.bounds)
        horizons = tuple(sorted(set(config.horizons), reverse=True))
        horizon = HorizonPlanner(*networks, horizons, config.cost_per_chunk, config.choose_every)
        samples = max(1, _GUIDED_TRANSITIONS // sum(horizon.lengths))
        return {
            "horizon": horizon,
            "guided": replace(horizon, choose_every=1, samples=samples, noise=config.guided_noise),
            "inverse": InversePlanner(*networks),
            "cem": CemPlanner(self.final_predictor, self.bounds),
            "first-stage": InversePlanner(self.head, self.predictor, self.bounds),
        }
