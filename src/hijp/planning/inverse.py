"""The paper's planner: one imagined rollout."""

from dataclasses import dataclass

import torch

from hijp.planning.base import HORIZON_CHUNKS, Bounds, Dynamics, Policy, Proposal, Query


@dataclass(frozen=True)
class InversePlanner:
    """Alternates â = h(z, z_goal) and z = g(z, â), and executes every chunk."""

    head: Policy
    predictor: Dynamics
    bounds: Bounds
    horizon_chunks: int = HORIZON_CHUNKS

    def __call__(self, query: Query) -> Proposal:
        latents, chunks = [query.latent], []
        for _ in range(self.horizon_chunks):
            chunks.append(self.bounds.clip(self.head(latents[-1], query.goal)))
            latents.append(self.predictor(latents[-1], chunks[-1]))
        return Proposal(torch.stack(chunks, 1), self.horizon_chunks, self.horizon_chunks, torch.stack(latents, 1))
