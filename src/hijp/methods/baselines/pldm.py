"""PLDM (arXiv 2502.14819): prediction, kept from collapse by VICReg's terms, smoothness and inverse dynamics.

It differs from its paper in the shared encoder, predictor and optimiser, in predicting one chunk ahead with one
predictor where the paper unrolls an ensemble, and in planning by CEM where the paper uses MPPI.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from hijp.core.specs import DataSpec
from hijp.methods.batches import Windows
from hijp.methods.config import Width
from hijp.methods.world_model import PredictorConfig, WorldModel
from hijp.nets.mlp import InverseHead


@dataclass(frozen=True)
class PldmConfig(PredictorConfig):
    head_width: Width = 128
    variance_weight: float = 1.0
    covariance_weight: float = 0.1
    smoothness_weight: float = 0.1
    inverse_weight: float = 0.3


class Pldm(WorldModel):
    name = "pldm"
    config_type = PldmConfig
    config: PldmConfig

    def __init__(self, spec: DataSpec, config: PldmConfig) -> None:
        super().__init__(spec, config)
        self.head = InverseHead(config.latent_size, spec.actions.chunk_size, config.head_width, config.blocks)

    def latent_losses(self, latents: Tensor, batch: Windows, generator: torch.Generator) -> dict[str, Tensor]:
        z, z_next = latents[:, :-1], latents[:, 1:]
        with torch.autocast(latents.device.type, enabled=False):
            centred = (latents - latents.mean(0)).transpose(0, 1)  # (W, B, D)
            covariances = centred.mT @ centred / (len(latents) - 1)
        variances = covariances.diagonal(dim1=1, dim2=2)
        return {
            "prediction": self.prediction_loss(latents, batch, self.pasts(latents, batch, generator)),
            "variance": (1 - (variances + 1e-4).sqrt()).relu().mean(),
            "covariance": (covariances - variances.diag_embed()).square().sum(-1).mean(),
            "smoothness": batch.mean((z_next - z).square()),
            "inverse": batch.mean((self.head(z, z_next) - batch.chunks).square()),
        }
