"""LeWM (LeWorldModel, arXiv 2603.19312): prediction and SIGReg alone, with CEM to plan.

It differs from its paper in the shared encoder, predictor and optimiser, and in SIGReg's weight and size, which suit
our small latent. The preset `paper` has the paper's.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from hijp.methods.batches import Windows
from hijp.methods.world_model import SigregConfig, WorldModel


@dataclass(frozen=True)
class LewmConfig(SigregConfig):
    """LeWM has no setting of its own."""


class Lewm(WorldModel):
    name = "lewm"
    config_type = LewmConfig
    config: LewmConfig

    def latent_losses(self, latents: Tensor, batch: Windows, generator: torch.Generator) -> dict[str, Tensor]:
        return {
            "prediction": self.prediction_loss(latents, batch, self.pasts(latents, batch, generator)),
            "sigreg": self.config.sigreg(latents, generator),
        }
