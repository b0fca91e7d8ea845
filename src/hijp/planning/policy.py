"""Acting with no model of the world."""

from dataclasses import dataclass

from hijp.planning.base import Bounds, GraphPlanner, Policy, Proposal, Query


@dataclass(frozen=True)
class PolicyPlanner(GraphPlanner):
    """One chunk for each observation."""

    policy: Policy
    bounds: Bounds

    def __call__(self, query: Query) -> Proposal:
        return Proposal(self.bounds.clip(self.policy(query.latent, query.goal))[:, None], 1, 0)
