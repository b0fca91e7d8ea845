"""A method that lives outside the package: HIJP whose predictor also learns two chunks ahead.

From this folder:
hijp train DATA --method two_step:TwoStep --out runs/two-step
hijp bench two_step.toml --out runs/compare
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from hijp.methods.batches import Windows
from hijp.methods.hijp import Hijp, HijpConfig


@dataclass(frozen=True)
class TwoStepConfig(HijpConfig):
    two_step_weight: float = 0.5


class TwoStep(Hijp):
    config_type = TwoStepConfig

    def latent_losses(self, latents: Tensor, batch: Windows, generator: torch.Generator) -> dict[str, Tensor]:
        """HIJP's losses, and MSE(g(g(zᵢ, aᵢ), aᵢ₊₁), zᵢ₊₂)."""
        imagined = self.predictor(self.predictor(latents[:, :-2], batch.chunks[:, :-1]), batch.chunks[:, 1:])
        one_shorter = Windows(batch.frames, batch.chunks[:, 1:], batch.lengths - 1)
        loss = one_shorter.mean((imagined - latents[:, 2:]).square())
        return super().latent_losses(latents, batch, generator) | {"two_step": loss}
