"""Planners that ignore the goal, to show what doing nothing useful scores."""

from dataclasses import dataclass

import torch
from torch import Tensor

from hijp.planning.base import HORIZON_CHUNKS, Bounds, Proposal, Query, row_generators


@dataclass(frozen=True)
class RandomPlanner:
    """Draws every action uniformly within the bounds."""

    bounds: Bounds

    def __call__(self, query: Query) -> Proposal:
        low, high = self.bounds.low, self.bounds.high
        shares = torch.stack([torch.rand(HORIZON_CHUNKS, len(low), generator=each) for each in row_generators(query)])
        return Proposal(torch.lerp(low, high, shares.to(low.device)), HORIZON_CHUNKS, 0)


@dataclass(frozen=True)
class StillPlanner:
    """Repeats the zero action."""

    zero_chunk: Tensor

    def __call__(self, query: Query) -> Proposal:
        return Proposal(
            self.zero_chunk.to(query.latent.device).expand(len(query.latent), HORIZON_CHUNKS, -1), HORIZON_CHUNKS, 0
        )
