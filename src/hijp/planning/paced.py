"""The default planner: read the horizon off the learnt time to the goal, and imagine one rollout."""

from dataclasses import dataclass

from torch import Tensor

from hijp.planning.base import Bounds, Dynamics, GraphPlanner, Proposal, Query, TimedPolicy
from hijp.planning.imagination import imagine, stacked


def quantile(shares: Tensor, level: float) -> Tensor:
    """The first index (B,) at which the running sum of `shares` (B, n) passes this part of their total."""
    running = shares.cumsum(-1)
    return (running < level * running[:, -1:]).sum(-1)


@dataclass(frozen=True)
class PacedPlanner(GraphPlanner):
    """Asks the head to arrive as soon as the quickest `pace` of the log's ways did, and executes one chunk.

    With a pace of 0 the head is not told a horizon, and acts as the log typically does.
    """

    head: TimedPolicy
    predictor: Dynamics
    bounds: Bounds
    pace: float

    def __call__(self, query: Query) -> Proposal:
        assert query.arrival is not None
        horizon = (quantile(query.arrival[:, :-1], self.pace)) if self.pace else None

        def act(latent: Tensor, taken: list[Tensor]) -> Tensor:
            to_go = None if horizon is None else (horizon - len(taken)).clamp(min=1)
            return self.bounds.clip(self.head(latent, query.goal, to_go))

        if query.wanted_chunks == 1:  # Nothing depends on where the chunk leads.
            return Proposal(act(query.latent, [])[:, None], 1, 0)
        chunks, latents = stacked(*imagine(act, self.predictor, query.latent, query.past, query.wanted_chunks))
        return Proposal(chunks, 1, query.wanted_chunks, latents)
