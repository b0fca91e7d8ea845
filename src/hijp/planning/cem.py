"""The cross-entropy method: the search that HIJP does without."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from hijp.planning.base import HORIZON_CHUNKS, Bounds, Dynamics, Proposal, Query, row_generators
from hijp.planning.graphs import Graphed
from hijp.planning.imagination import Cost, follow, squared_distance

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
    cpu_rows: int = _CPU_ROWS
    cost: Cost = squared_distance
    traced_refit: Callable[..., tuple[Tensor, ...]] | None = None
    """`refit` as an ONNX graph."""

    def __call__(self, query: Query) -> Proposal:
        generators = row_generators(query)
        size = max(1, self.cpu_rows // self.samples) if query.latent.is_cpu else len(generators)
        slices = [slice(start, start + size) for start in range(0, len(generators), size)]
        chunks = torch.cat([self._search(query, rows, generators[rows]) for rows in slices])
        latents = follow(self.predictor, query.latent, query.past, chunks)
        transitions = self.samples * self.iterations * self.horizon_chunks
        return Proposal(chunks, self.horizon_chunks, transitions, torch.stack(latents, 1))

    def _search(self, query: Query, rows: slice, generators: list[torch.Generator]) -> Tensor:
        """The final means (B, H, C) of these rows."""
        shape = (self.samples, self.horizon_chunks, len(self.bounds.low))
        start, goal, past = query.latent[rows], query.goal[rows], None if query.past is None else query.past[rows]
        mean = goal.new_zeros(len(goal), 1, *shape[1:])
        deviation = torch.ones_like(mean)
        for _ in range(self.iterations):
            noise = torch.stack([torch.randn(shape, generator=each) for each in generators]).to(goal.device)
            deviation, mean = self._graphed(start, goal, past, torch.addcmul(mean, deviation, noise))
        return mean[:, 0]

    @cached_property
    def _graphed(self) -> Graphed:
        return Graphed(self.traced_refit or self.refit)

    def refit(self, latent: Tensor, goal: Tensor, past: Tensor | None, draws: Tensor) -> tuple[Tensor, Tensor]:
        """The deviation and the mean of the elites among `draws` (B, N, H, C)."""
        candidates = self.bounds.clip(draws)
        past = None if past is None else past.repeat_interleave(self.samples, 0)
        ends = follow(self.predictor, latent.repeat_interleave(self.samples, 0), past, candidates.flatten(0, 1))[-1]
        cost = self.cost(ends.reshape(-1, self.samples, ends.shape[-1]), goal[:, None])
        best = cost.topk(self.elites, largest=False).indices[..., None, None]
        return torch.std_mean(candidates.gather(1, best.expand(-1, -1, *draws.shape[2:])), 1, keepdim=True)
