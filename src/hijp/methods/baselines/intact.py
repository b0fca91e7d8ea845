"""INTACT (arXiv 2607.26056): LeWM with one Gaussian action head for two intents, the next latent's and the goal's.

It differs from its paper in the shared encoder, predictor and optimiser. A window longer than the paper's 8 frames is
cut into spans of 8. Planning takes the head's mean, and the first "previous chunk" is zero in normalised actions.
"""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from hijp.core.specs import DataSpec
from hijp.methods.batches import Windows
from hijp.methods.config import Frames, Width
from hijp.methods.world_model import SigregConfig, WorldModel
from hijp.nets.mlp import ResidualMlp
from hijp.planning.base import HORIZON_CHUNKS, Planner, Proposal, Query
from hijp.planning.imagination import imagine, stacked

_LOG_DEVIATIONS = (-5.0, 2.0)


@dataclass(frozen=True)
class IntactConfig(SigregConfig):
    sigreg_weight: float = 0.02
    head_width: Width = 128
    local_weight: float = 0.1
    goal_weight: float = 0.05
    span_frames: Frames = 8


class Intact(WorldModel):
    name = "intact"
    config_type = IntactConfig
    config: IntactConfig

    def __init__(self, spec: DataSpec, config: IntactConfig) -> None:
        super().__init__(spec, config)
        size = spec.actions.chunk_size
        self.head = ResidualMlp(3 * config.latent_size + size, config.head_width, config.blocks, 2 * size)

    def distribution(self, latent: Tensor, intent: Tensor, previous_chunk: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the log deviation of the chunk, from [z, m, z·m, previous chunk]."""
        mean, log_deviation = self.head(torch.cat([latent, intent, latent * intent, previous_chunk], -1)).chunk(2, -1)
        return mean, log_deviation.clamp(*_LOG_DEVIATIONS)

    def latent_losses(self, latents: Tensor, batch: Windows, generator: torch.Generator) -> dict[str, Tensor]:
        z, a, span = latents[:, :-1], batch.chunks, self.config.span_frames - 1
        anchors = torch.arange(a.shape[1], device=a.device)
        previous = F.pad(a[:, :-1], (0, 0, 1, 0)) * (anchors % span > 0)[:, None]
        ends = torch.minimum((anchors // span + 1) * span, batch.lengths[:, None] - 1)

        def surprise(intent: Tensor) -> Tensor:
            mean, log_deviation = self.distribution(z, intent, previous)
            return batch.mean(((a - mean) / log_deviation.exp()).square() / 2 + log_deviation)

        return {
            "prediction": self.prediction_loss(latents, batch, self.pasts(latents, batch, generator)),
            "sigreg": self.config.sigreg(latents, generator),
            "local": surprise(latents[:, 1:] - z),
            "goal": surprise(latents.take_along_dim(ends[..., None], 1).detach() - z),
        }

    def planners(self) -> dict[str, Planner]:
        bounds = self.bounds

        def direct(query: Query) -> Proposal:
            first = query.latent.new_zeros(len(query.latent), len(bounds.low))

            def act(latent: Tensor, taken: list[Tensor]) -> Tensor:
                previous = taken[-1] if taken else first if query.previous_chunk is None else query.previous_chunk
                return bounds.clip(self.distribution(latent, query.goal - latent, previous)[0])

            chunks, latents = stacked(*imagine(act, self.predictor, query.latent, query.past, HORIZON_CHUNKS))
            return Proposal(chunks, HORIZON_CHUNKS, HORIZON_CHUNKS, latents)

        return {"direct": direct, **super().planners()}
