"""The paper's planner: one imagined rollout."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from hijp.planning.base import HORIZON_CHUNKS, Bounds, Dynamics, Policy, Proposal, Query
from hijp.planning.context import advance
from hijp.planning.graphs import Graphed


@dataclass(frozen=True)
class InversePlanner:
    """Alternates â = h(z, z_goal) and z = g(z, â), and executes every chunk."""

    head: Policy
    predictor: Dynamics
    bounds: Bounds
    horizon_chunks: int = HORIZON_CHUNKS

    def __call__(self, query: Query) -> Proposal:
        chunks, latents = self._graphed(query.latent, query.goal, query.past)
        return Proposal(chunks, self.horizon_chunks, self.horizon_chunks, latents)

    @cached_property
    def _graphed(self) -> Graphed:
        return Graphed(self._imagine)

    def _imagine(self, latent: Tensor, goal: Tensor, past: Tensor | None) -> tuple[Tensor, Tensor]:
        latents, chunks = [latent], []
        for _ in range(self.horizon_chunks):
            chunks.append(self.bounds.clip(self.head(latent, goal)))
            latent, past = advance(self.predictor, latent, chunks[-1], past)
            latents.append(latent)
        return torch.stack(chunks, 1), torch.stack(latents, 1)
