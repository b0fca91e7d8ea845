"""What GCIQL and GCIVL share: goals and rewards for learning values, target networks, and advantage weights."""

import copy
from dataclasses import dataclass, replace
from typing import Annotated

import torch
from torch import Tensor, nn

from hijp.core.settings import between
from hijp.core.specs import DataSpec
from hijp.methods.base import Stage
from hijp.methods.baselines.gcbc import Gcbc, GcbcConfig
from hijp.methods.batches import Windows, goal_frames
from hijp.methods.config import Share
from hijp.nets.mlp import ResidualMlp, goal_features

_PRESENT_SHARE, _RANDOM_SHARE = 0.2, 0.3
_MAX_WEIGHT = 100.0


@dataclass(frozen=True)
class ValueConfig(GcbcConfig):
    """Values count chunks, so `discount` and `sharpness` are per chunk."""

    discount: Share = 0.95
    expectile: Annotated[float, between(0.5, 1)] = 0.9
    sharpness: float = 1.0
    target_rate: Share = 0.05
    value_weight: float = 0.1


class Values(nn.Module):
    """Several estimates (count, ...) from a latent, a goal and, for a critic, a chunk."""

    def __init__(self, config: ValueConfig, count: int, chunk_size: int = 0) -> None:
        super().__init__()
        inputs = 4 * config.latent_size + chunk_size
        self.members = nn.ModuleList(ResidualMlp(inputs, config.head_width, config.blocks, 1) for _ in range(count))

    def forward(self, latent: Tensor, goal: Tensor, *chunk: Tensor) -> Tensor:
        inputs = torch.cat([goal_features(latent, goal), *chunk], -1)
        return torch.stack([member(inputs)[..., 0] for member in self.members])


class ValueMethod(Gcbc):
    """A policy cloned with advantage weights. `twins` are the two estimates that `targets` trail."""

    config: ValueConfig

    def __init__(self, spec: DataSpec, config: ValueConfig, twins_chunk_size: int) -> None:
        super().__init__(spec, config)
        self.twins = Values(config, 2, twins_chunk_size)
        self.targets = copy.deepcopy(self.twins).requires_grad_(False)

    def stages(self) -> list[Stage]:
        (joint,) = super().stages()  # Its losses rise while values spread, so none says when to stop.
        return [replace(joint, after_step=self.update_targets, watched=())]

    @torch.no_grad()
    def update_targets(self) -> None:
        for target, weight in zip(self.targets.parameters(), self.twins.parameters(), strict=True):
            target.lerp_(weight, self.config.target_rate)

    def backed_up(self, next_values: Tensor, at_goal: Tensor) -> Tensor:
        """The reward is 0 at the goal, where the episode ends, and −1 for every chunk before."""
        return (self.config.discount * next_values - 1) * ~at_goal

    def expectile_error(self, difference: Tensor, advantage: Tensor) -> Tensor:
        return torch.where(advantage >= 0, self.config.expectile, 1 - self.config.expectile) * difference.square()

    def advantage_weights(self, advantage: Tensor) -> Tensor:
        """exp(sharpness · advantage), capped, and scaled to a mean of 1 so that the losses keep their balance."""
        weights = (self.config.sharpness * advantage.detach()).exp().clamp(1e-20, _MAX_WEIGHT)
        return weights / weights.mean()


def value_goals(latents: Tensor, batch: Windows, generator: torch.Generator) -> tuple[Tensor, Tensor]:
    """For each anchor: itself, a later frame of its window or any frame of the batch, and whether it is the first."""
    count, window_frames = latents.shape[:2]
    shape, device = (count, window_frames - 1), latents.device
    own_row = window_frames * torch.arange(count, device=device)[:, None]
    present = own_row + torch.arange(window_frames - 1, device=device)
    later = own_row + goal_frames(batch.lengths, window_frames, generator)
    anywhere = torch.randint(count * window_frames, shape, generator=generator).to(device)
    kind = torch.rand(shape, generator=generator).to(device)
    goals = torch.where(kind < _PRESENT_SHARE, present, torch.where(kind > 1 - _RANDOM_SHARE, anywhere, later))
    return latents.flatten(0, 1)[goals], goals == present
