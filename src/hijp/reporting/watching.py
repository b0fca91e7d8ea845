"""Looking on while a model plans."""

import copy
import time
from dataclasses import dataclass, field
from typing import NamedTuple

from hijp.model.model import Model
from hijp.planning.base import Planner, Proposal, Query


class Noted(NamedTuple):
    query: Query
    proposal: Proposal
    seconds: float


@dataclass
class _Watch:
    planner: Planner
    plans: list[Noted] = field(default_factory=list)

    def __call__(self, query: Query) -> Proposal:
        started = time.perf_counter()
        proposal = self.planner(query)
        self.plans.append(Noted(query, proposal, time.perf_counter() - started))
        return proposal


def watched(model: Model, planner: str) -> tuple[Model, list[Noted]]:
    """A copy of the model with this planner alone, in plain torch, and the list in which its plans are noted."""
    own, watch = copy.copy(model), _Watch(model.planners[planner])
    own.planners, own.default_planner = {planner: watch}, planner
    return own, watch.plans
