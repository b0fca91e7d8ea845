"""HIJP (Du et al., arXiv 2610.23615): an encoder f, a predictor g and an inverse head h, trained together.

docs/method.md maps each equation to its line here, and lists where this differs from the paper.
"""

from dataclasses import dataclass
from typing import Literal

import torch
from torch import Tensor
from torch.func import functional_call

from hijp.core.specs import DataSpec
from hijp.methods.batches import Windows, action_error, hindsight_goals
from hijp.methods.config import Width
from hijp.methods.world_model import SigregConfig, WorldModel
from hijp.nets.mlp import InverseHead
from hijp.nets.ranks import spread
from hijp.planning.base import Planner
from hijp.planning.inverse import InversePlanner


@dataclass(frozen=True)
class HijpConfig(SigregConfig):
    """The head's size, its losses' weights, and the paper's ablation switches."""

    head_width: Width = 128  # The width of the inverse head.
    inverse_weight: float = 1.0  # The weight of the inverse head's error.
    consistency_weight: float = 0.1  # The weight of the predictor's error under the inverse head's actions.
    inverse_loss: Literal["mae", "mse"] = "mae"  # Learn the median action, or the mean.
    goal: Literal["hindsight", "endpoint"] = "hindsight"  # The goal is any later frame, or the window's last.
    detach_goal: bool = False  # Keep the inverse head's gradient from the goal's latent.
    consistency_updates_predictor: bool = True  # Let the consistency loss change the predictor.


class Hijp(WorldModel):
    """The paper's objective and planner."""

    name = "hijp"
    config_type = HijpConfig
    config: HijpConfig

    def __init__(self, spec: DataSpec, config: HijpConfig) -> None:
        super().__init__(spec, config)
        self.head = InverseHead(config.latent_size, spec.actions.chunk_size, config.head_width, config.blocks)

    def latent_losses(self, latents: Tensor, batch: Windows, generator: torch.Generator) -> dict[str, Tensor]:
        config = self.config
        z, z_next, a, pasts = latents[:, :-1], latents[:, 1:], batch.chunks, self.pasts(latents, batch, generator)
        losses = {
            "prediction": self.prediction_loss(latents, batch, pasts),
            "sigreg": config.sigreg(latents, generator),
        }
        if not config.inverse_weight:
            return losses

        z_goal = hindsight_goals(latents, batch, generator, endpoint=config.goal == "endpoint")
        a_hat = self.head(z, z_goal.detach() if config.detach_goal else z_goal)
        losses["inverse"] = batch.mean(action_error(a_hat, a, config.inverse_loss))

        if config.consistency_weight:
            g = self.predictor if config.consistency_updates_predictor else self._predict_frozen
            losses["consistency"] = batch.mean((spread(g, z, a_hat, pasts) - z_next.detach()).square())
        return losses

    def planners(self) -> dict[str, Planner]:
        if not self.config.inverse_weight:
            return super().planners()
        return {"inverse": InversePlanner(self.head, self.predictor, self.bounds), **super().planners()}

    def _predict_frozen(self, *inputs: Tensor | None) -> Tensor:
        """g, passing gradients to its inputs but not to its weights."""
        weights = {name: weight.detach() for name, weight in self.predictor.named_parameters()}
        return functional_call(self.predictor, weights, inputs)
