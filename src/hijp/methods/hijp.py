"""HIJP (Du et al., arXiv 2610.23615): an encoder f, a predictor g and an inverse head h, trained together.

docs/method.md maps each equation to its line here, and lists where this differs from the paper.
"""

from dataclasses import dataclass
from typing import ClassVar, Literal

import torch
from torch import Tensor, nn
from torch.func import functional_call

from hijp.core.specs import DataSpec
from hijp.methods.base import Config, Method, Stage, Windows
from hijp.methods.presets import HIJP_PRESETS
from hijp.nets.mlp import InverseHead, Predictor
from hijp.nets.sigreg import random_directions, sigreg
from hijp.planning.base import Planner
from hijp.planning.cem import CemPlanner
from hijp.planning.inverse import InversePlanner


@dataclass(frozen=True)
class HijpConfig(Config):
    """The networks' sizes, the losses' weights, and the paper's ablation switches."""

    predictor_width: int = 96
    head_width: int = 128
    blocks: int = 2
    prediction_weight: float = 1.0
    sigreg_weight: float = 0.005
    inverse_weight: float = 1.0
    consistency_weight: float = 0.1
    sigreg_directions: int = 32
    sigreg_knots: int = 9
    inverse_loss: Literal["mae", "mse"] = "mae"
    goal: Literal["hindsight", "endpoint"] = "hindsight"
    detach_goal: bool = False
    consistency_updates_predictor: bool = True

    limits: ClassVar = Config.limits | {
        "predictor_width": (1, 16_384),
        "head_width": (1, 16_384),
        "blocks": (1, 64),
        "sigreg_directions": (1, 65_536),
        "sigreg_knots": (2, 256),
    }


class Hijp(Method):
    """The paper's objective and planner."""

    name = "hijp"
    config_type = HijpConfig
    presets = HIJP_PRESETS
    config: HijpConfig

    def __init__(self, spec: DataSpec, config: HijpConfig) -> None:
        super().__init__(spec, config)
        sizes = (config.latent_size, spec.actions.chunk_size)
        self.predictor = Predictor(*sizes, config.predictor_width, config.blocks)
        self.head = InverseHead(*sizes, config.head_width, config.blocks)

    def losses(self, batch: Windows, generator: torch.Generator) -> dict[str, Tensor]:
        """The four losses of a batch, unweighted. One whose weight is 0 may be left out."""
        latents = self.encoder(batch.frames.flatten(0, 1)).unflatten(0, batch.frames.shape[:2])  # (B, W, D)
        return self.latent_losses(latents, batch, generator)

    def latent_losses(self, latents: Tensor, batch: Windows, generator: torch.Generator) -> dict[str, Tensor]:
        """The same, from the batch's latents."""
        config = self.config
        z, z_next, a = latents[:, :-1], latents[:, 1:], batch.chunks
        real = torch.arange(a.shape[1], device=a.device) < batch.lengths[:, None] - 1  # (B, W - 1)

        def mean(errors: Tensor) -> Tensor:
            return (errors.mean(-1) * real).sum() / real.sum()

        directions = random_directions(config.latent_size, config.sigreg_directions, generator)
        losses = {
            "prediction": mean((self.predictor(z, a) - z_next).square()),
            "sigreg": sigreg(latents, directions, config.sigreg_knots),
        }
        if not config.inverse_weight:
            return losses

        goals = goal_frames(batch.lengths, latents.shape[1], generator, endpoint=config.goal == "endpoint")
        z_goal = latents.take_along_dim(goals[..., None], 1)
        a_hat = self.head(z, z_goal.detach() if config.detach_goal else z_goal)
        losses["inverse"] = mean((a_hat - a).abs() if config.inverse_loss == "mae" else (a_hat - a).square())

        if config.consistency_weight:
            predict = self.predictor if config.consistency_updates_predictor else self._predict_frozen
            losses["consistency"] = mean((predict(z, a_hat) - z_next.detach()).square())
        return losses

    def dynamics(self, latent: Tensor, chunk: Tensor) -> Tensor:
        return self.predictor(latent, chunk)

    def stages(self) -> list[Stage]:
        config = self.config
        joint = Stage(
            name="joint",
            batches=Windows,
            batch_size=config.batch_windows,
            window_frames=config.window_frames,
            steps=config.steps,
            learning_rate=config.learning_rate,
            trained=nn.ModuleList([self.encoder, self.predictor, self.head]),
            losses=self.losses,
            weights={
                "prediction": config.prediction_weight,
                "sigreg": config.sigreg_weight,
                "inverse": config.inverse_weight,
                "consistency": config.consistency_weight,
            },
        )
        return [joint]

    def planners(self) -> dict[str, Planner]:
        cem = CemPlanner(self.predictor, self.bounds)
        if not self.config.inverse_weight:
            return {"cem": cem}
        return {"inverse": InversePlanner(self.head, self.predictor, self.bounds), "cem": cem}

    def _predict_frozen(self, latent: Tensor, chunk: Tensor) -> Tensor:
        """g, passing gradients to its inputs but not to its weights."""
        weights = {name: weight.detach() for name, weight in self.predictor.named_parameters()}
        return functional_call(self.predictor, weights, (latent, chunk))


def goal_frames(lengths: Tensor, window_frames: int, generator: torch.Generator, *, endpoint: bool = False) -> Tensor:
    """For each anchor i of each window, its goal frame i + κ (B, W − 1), with κ uniform on 1 … length − 1 − i."""
    last = (lengths[:, None] - 1).expand(-1, window_frames - 1)
    if endpoint:
        return last
    anchors = torch.arange(window_frames - 1, device=lengths.device)
    shares = torch.rand(last.shape, generator=generator).to(lengths.device)
    return torch.minimum(anchors + 1 + (shares * (last - anchors).clamp(min=0)).long(), last)
