"""From latents and a robot's own numbers to actions, as one function that runs in torch or is traced into a graph."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

import torch
from torch import Tensor

from hijp.core.specs import DataSpec
from hijp.planning.actions import ActionDecoder
from hijp.planning.base import Planner, Proposal, Query
from hijp.planning.paced import quantile

_QUICKER_SHARE = 0.25


@dataclass(frozen=True)
class Decider:
    """A planner with what a model puts before and after it."""

    planner: Planner
    spec: DataSpec
    state: Callable[[Tensor, Tensor, Tensor, Tensor], Tensor] = lambda latent, *_: latent
    arrival: Callable[[Tensor, Tensor], Tensor | None] = lambda *_: None
    reached_chance: float = 0.5

    def __call__(
        self, query: Query, readings: Tensor, past_actions: Tensor, known: Tensor
    ) -> tuple[dict[str, Tensor], Proposal]:
        """The fields of a `Decision`, and the proposal behind them. `query.latent` is the picture's alone."""
        space, arrival = self.spec.actions, self.arrival(query.latent, query.goal)
        state = self.state(query.latent, readings, past_actions, known)
        proposal = self.planner(replace(query, latent=state, arrival=arrival))
        position = readings[:, : space.size].cpu() if space.relative else None
        fields = {"actions": self._decode(proposal.chunks.cpu(), position)[:, : proposal.steps]}
        if arrival is not None:
            fields["reached"] = arrival[:, 0] > self.reached_chance
            if proposal.draws_nearer is not None:
                fields["reached"] = fields["reached"] & ~proposal.draws_nearer
            chunks = torch.where(fields["reached"], 0, 1 + quantile(arrival[:, 1:], _QUICKER_SHARE))
            fields["steps_to_go"] = chunks * space.chunk_steps
        if proposal.latents is not None:
            fields["latents"] = proposal.latents[..., : query.goal.shape[-1]]
        if proposal.schedule is not None:
            fields["schedule"] = proposal.schedule
        if proposal.memory is not None:
            fields["next_memory"] = proposal.memory
        if proposal.revised_steps is not None:
            fields["revised_steps"] = proposal.revised_steps
        return fields, proposal

    @cached_property
    def _decode(self) -> ActionDecoder:
        return ActionDecoder(self.spec.actions)
