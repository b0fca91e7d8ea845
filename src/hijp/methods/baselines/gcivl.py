"""GCIVL (OGBench, arXiv 2410.20092): an expectile value function with no Q, and an advantage-weighted policy.

It differs from its paper in acting and counting rewards by chunks, in one encoder for every network, and in target
networks that cover the heads alone and trail faster, since runs are short.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from hijp.core.specs import DataSpec
from hijp.methods.baselines.values import ValueConfig, ValueMethod, value_goals
from hijp.methods.batches import Windows, hindsight_goals


@dataclass(frozen=True)
class GcivlConfig(ValueConfig):
    """GCIVL has no setting of its own."""


class Gcivl(ValueMethod):
    """Its `twins` estimate V(z, goal)."""

    name = "gcivl"
    config_type = GcivlConfig

    def __init__(self, spec: DataSpec, config: GcivlConfig) -> None:
        super().__init__(spec, config, twins_chunk_size=0)

    def latent_losses(self, latents: Tensor, batch: Windows, generator: torch.Generator) -> dict[str, Tensor]:
        z, z_next = latents[:, :-1], latents[:, 1:]
        goals, at_goal = value_goals(latents, batch, generator)
        policy_goals = hindsight_goals(latents, batch, generator)
        with torch.no_grad():
            returns = self.backed_up(self.targets(z_next, goals), at_goal)
            advantage = returns.amin(0) - self.targets(z, goals).mean(0)
            gain = (self.twins(z_next, policy_goals) - self.twins(z, policy_goals)).mean(0)
        return {
            "value": batch.mean(self.expectile_error(returns - self.twins(z, goals), advantage).movedim(0, -1)),
            "policy": self.policy_loss(latents, policy_goals, batch, self.advantage_weights(gain)),
        }
