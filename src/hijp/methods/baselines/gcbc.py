"""GCBC (the learning rule of GCSL, arXiv 1912.06088): regress the action from a frame and a hindsight goal.

It differs from its paper in learning from fixed data, in giving a chunk of continuous actions, and in having no
horizon input. It is HIJP's encoder, head and inverse loss, with no predictor and no SIGReg.
"""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor

from hijp.core.specs import DataSpec
from hijp.methods.base import PixelMethod
from hijp.methods.batches import Windows, action_error, hindsight_goals
from hijp.methods.config import Blocks, PixelConfig, Width
from hijp.nets.mlp import InverseHead
from hijp.planning.base import Planner
from hijp.planning.policy import PolicyPlanner


@dataclass(frozen=True)
class GcbcConfig(PixelConfig):
    head_width: Width = 128
    blocks: Blocks = 2
    inverse_loss: Literal["mae", "mse"] = "mae"
    policy_weight: float = 1.0


class Gcbc(PixelMethod):
    name = "gcbc"
    config_type = GcbcConfig
    config: GcbcConfig

    def __init__(self, spec: DataSpec, config: GcbcConfig) -> None:
        super().__init__(spec, config)
        self.policy = InverseHead(config.latent_size, spec.actions.chunk_size, config.head_width, config.blocks)

    def latent_losses(self, latents: Tensor, batch: Windows, generator: torch.Generator) -> dict[str, Tensor]:
        return {"policy": self.policy_loss(latents, hindsight_goals(latents, batch, generator), batch)}

    def policy_loss(self, latents: Tensor, goals: Tensor, batch: Windows, weights: Tensor | float = 1.0) -> Tensor:
        """The error in each anchor's chunk, towards its goal (B, W − 1, D), scaled by its weight (B, W − 1)."""
        return batch.mean(
            action_error(self.policy(latents[:, :-1], goals), batch.chunks, self.config.inverse_loss), weights
        )

    def planners(self) -> dict[str, Planner]:
        return {"policy": PolicyPlanner(self.policy, self.bounds)}
