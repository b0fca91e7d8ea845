"""The paper's planner: one imagined rollout."""

from dataclasses import dataclass
from functools import cached_property

from torch import Tensor

from hijp.planning.base import HORIZON_CHUNKS, Bounds, Dynamics, GraphPlanner, Policy, Proposal, Query
from hijp.planning.graphs import Graphed
from hijp.planning.imagination import imagine, stacked


@dataclass(frozen=True)
class InversePlanner(GraphPlanner):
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
        def act(latent: Tensor, _: list[Tensor]) -> Tensor:
            return self.bounds.clip(self.head(latent, goal))

        return stacked(*imagine(act, self.predictor, latent, past, self.horizon_chunks))
