"""GCIQL (OGBench, arXiv 2410.20092): twin critics Q, an expectile value function, and an advantage-weighted policy.

It differs from its paper in acting and counting rewards by chunks, in one encoder for every network, in target networks
that cover the heads alone and trail faster, and in weighting the policy where the paper prefers DDPG+BC.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from hijp.core.specs import DataSpec
from hijp.methods.baselines.values import ValueConfig, ValueMethod, Values, value_goals
from hijp.methods.batches import Windows, hindsight_goals


@dataclass(frozen=True)
class GciqlConfig(ValueConfig):
    critic_weight: float = 0.1


class Gciql(ValueMethod):
    """Its `twins` estimate Q(z, goal, chunk)."""

    name = "gciql"
    config_type = GciqlConfig

    def __init__(self, spec: DataSpec, config: GciqlConfig) -> None:
        super().__init__(spec, config, twins_chunk_size=spec.actions.chunk_size)
        self.value = Values(config, 1)

    def latent_losses(self, latents: Tensor, batch: Windows, generator: torch.Generator) -> dict[str, Tensor]:
        z, z_next, a = latents[:, :-1], latents[:, 1:], batch.chunks
        goals, at_goal = value_goals(latents, batch, generator)
        policy_goals = hindsight_goals(latents, batch, generator)
        with torch.no_grad():
            q = self.targets(z, goals, a).amin(0)
            returns = self.backed_up(self.value(z_next, goals), at_goal)
            gain = self.twins(z, policy_goals, a).amin(0) - self.value(z, policy_goals)[0]
        advantage = q - self.value(z, goals)
        return {
            "value": batch.mean(self.expectile_error(advantage, advantage).movedim(0, -1)),
            "critic": batch.mean((returns - self.twins(z, goals, a)).square().movedim(0, -1)),
            "policy": self.policy_loss(latents, policy_goals, batch, self.advantage_weights(gain)),
        }
