"""HIJP+'s planner: imagine reaching the goal in several numbers of chunks, and take the way that lands nearest."""

from dataclasses import dataclass
from functools import cached_property, partial

import torch
from torch import Tensor

from hijp.planning.base import HORIZON_CHUNKS, Bounds, Dynamics, GraphPlanner, Proposal, Query, TimedPolicy
from hijp.planning.graphs import Graphed
from hijp.planning.imagination import imagine, squared_distance, stacked


@dataclass(frozen=True)
class HorizonPlanner(GraphPlanner):
    """One rollout for each horizon, all in one batch. It executes one chunk and plans again.

    Only one replan in `choose_every` imagines. The others count the chosen horizon down, with one call of the head.
    If it `reads_budget`, it leaves out the horizons that no longer fit.
    """

    head: TimedPolicy
    predictor: Dynamics
    bounds: Bounds
    horizons: tuple[int, ...]  # in chunks, longest first
    cost_per_chunk: float
    choose_every: int = 1
    reads_budget: bool = True

    def _lengths(self, planned: int) -> list[int]:
        """Rollouts shorter than a plan go on at the goal, so that every plan has the same length."""
        return [max(horizon, planned) for horizon in self.horizons]

    def __call__(self, query: Query) -> Proposal:
        if query.schedule is None or not query.schedule.shape[1]:
            return self._choose(query)
        chunk = self.bounds.clip(self.head(query.latent, query.goal, query.schedule[:, 0]))
        return Proposal(chunk[:, None], 1, 0, schedule=query.schedule[:, 1:])

    def _choose(self, query: Query) -> Proposal:
        batch, device = query.latent.shape[0], query.latent.device
        horizons = torch.tensor(self.horizons, device=device)[:, None]
        planned = HORIZON_CHUNKS if self.reads_budget else query.wanted_chunks
        misses, chunks, latents = self._graphed[planned](query.latent, query.goal, query.past, horizons)
        cost = misses + self.cost_per_chunk * horizons
        if self.reads_budget and query.chunks_left is not None:
            cost = cost.masked_fill(horizons > max(query.chunks_left, self.horizons[-1]), torch.inf)
        best = cost.argmin(0), torch.arange(batch, device=device)
        best_chunks, best_latents, miss = chunks[best], latents[best], misses[best]
        turns = torch.arange(1, self.choose_every if self.reads_budget or planned == 1 else 1, device=device)
        schedule = (horizons[best[0]] - turns).clamp(min=1)
        return Proposal(best_chunks, 1, sum(self._lengths(planned)), best_latents, schedule, miss=miss)

    @cached_property
    def _graphed(self) -> dict[int, Graphed]:
        return {planned: Graphed(partial(self._imagine, planned)) for planned in range(1, HORIZON_CHUNKS + 1)}

    def _imagine(
        self, planned: int, latent: Tensor, goal: Tensor, past: Tensor | None, horizons: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """For each (horizon, row): the squared miss at the horizon, and the plan's chunks and latents."""
        latent = latent.expand(len(self.horizons), -1, -1)
        past = None if past is None else past.expand(len(self.horizons), -1, -1, -1)

        def act(latent: Tensor, taken: list[Tensor]) -> Tensor:
            to_go = (horizons[: latent.shape[0]] - len(taken)).clamp(min=1)
            return self.bounds.clip(self.head(latent, goal.expand(*latent.shape[:-1], -1), to_go))

        chunks, latents = imagine(act, self.predictor, latent, past, self._lengths(planned))
        ends = torch.stack([latents[horizon][row] for row, horizon in enumerate(self.horizons)])
        return squared_distance(ends, goal), *stacked(chunks[:planned], latents[: planned + 1])
