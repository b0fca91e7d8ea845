"""The cross-entropy method: the search that HIJP does without."""

from dataclasses import dataclass

import torch
from torch import Tensor

from hijp.planning.base import HORIZON_CHUNKS, Bounds, Dynamics, Proposal, Query, row_generators

_CPU_ROWS = 1200  # Sequences rolled out at once on a CPU. More spill out of its cache and run slower.


@dataclass(frozen=True)
class CemPlanner:
    """Refits a Gaussian over chunk sequences to those that end nearest the goal, and executes its mean."""

    predictor: Dynamics
    bounds: Bounds
    samples: int = 300
    iterations: int = 30
    elites: int = 30
    horizon_chunks: int = HORIZON_CHUNKS

    def __call__(self, query: Query) -> Proposal:
        generators = row_generators(query)
        size = max(1, _CPU_ROWS // self.samples) if query.latent.is_cpu else len(generators)
        slices = [slice(start, start + size) for start in range(0, len(generators), size)]
        chunks = torch.cat([self._search(query.latent[rows], query.goal[rows], generators[rows]) for rows in slices])
        latents = [query.latent]
        for chunk in chunks.unbind(1):
            latents.append(self.predictor(latents[-1], chunk))
        transitions = self.samples * self.iterations * self.horizon_chunks
        return Proposal(chunks, self.horizon_chunks, transitions, torch.stack(latents, 1))

    def _search(self, latent: Tensor, goal: Tensor, generators: list[torch.Generator]) -> Tensor:
        """Latents (B, D) to the final means (B, H, C)."""
        shape = (self.samples, self.horizon_chunks, len(self.bounds.low))
        mean = latent.new_zeros(len(latent), 1, *shape[1:])
        deviation = torch.ones_like(mean)
        start = latent.repeat_interleave(self.samples, 0)
        for _ in range(self.iterations):
            noise = torch.stack([torch.randn(shape, generator=each) for each in generators]).to(latent.device)
            candidates = self.bounds.clip(torch.addcmul(mean, deviation, noise))  # (B, N, H, C)
            end = start
            for chunk in candidates.flatten(0, 1).unbind(1):
                end = self.predictor(end, chunk)
            cost = (end.unflatten(0, (len(latent), self.samples)) - goal[:, None]).square().sum(-1)
            best = cost.topk(self.elites, largest=False).indices
            deviation, mean = torch.std_mean(candidates.take_along_dim(best[..., None, None], 1), 1, keepdim=True)
        return mean[:, 0]
