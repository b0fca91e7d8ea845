"""The planner for far goals: choose what to head for, let the policy propose chunks, and score where each would lead.

It neither samples nor iterates. With one mixture component and no object state it would be `planning.paced`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from hijp.encoders.objects import IN_PLACE, gap, objects_of, settled
from hijp.planning.base import Bounds, Dynamics, GraphPlanner, Proposal, Query
from hijp.planning.paced import quantile
from hijp.recipe.config import HORIZON_CHUNKS
from hijp.recipe.policy import Mixture, Policy

_LOOKAHEAD_CHUNKS = 3
_FURTHER_CHUNKS = 25  # What a goal beyond the temporal distance's horizon counts as.
_CHUNKS_A_NAT, _LEAST_LOG_CHANCE = 0.3, -3.5  # A component that is less likely than that has hardly been learnt.
_DEADLINE_MARGIN, _SPARE_CHUNKS = 1.3, 3
_FAR_OFF, _UNCHANGED = 0.5, 0.04  # In standard deviations of the latent.


class Memory(NamedTuple):
    """What one plan leaves for the next, as columns (B, n). All is 0 at the start of an episode."""

    heads_for_picture: Tensor  # 1 if the target is the whole goal picture, and 0 if it is only its object state
    chunks_left: Tensor  # until that target is overdue
    misses: Tensor  # deadlines that have passed with the objects nearly in place
    stalls: Tensor  # plans in a row that found the picture as it was one or two plans before
    latent: Tensor
    latent_before: Tensor

    @property
    def tolerance(self) -> Tensor:
        """Each miss loosens what counts as in place, because a goal in other light never matches exactly."""
        return IN_PLACE * (1 + self.misses / 2)


@dataclass(frozen=True)
class LookaheadPlanner(GraphPlanner):
    """`arrival` gives the chances (N, n) that a goal is 0, 1, … chunks away, and last that it is further."""

    policy: Policy
    predictor: Dynamics
    arrival: Callable[[Tensor, Tensor], Tensor]
    bounds: Bounds
    pace: float
    latent_size: int
    object_size: int

    @property
    def memory_size(self) -> int:
        return sum(self._columns)

    @property
    def _columns(self) -> list[int]:
        return [1, 1, 1, 1, self.latent_size, self.latent_size]

    def __call__(self, query: Query) -> Proposal:
        assert query.arrival is not None
        state, latent = query.latent, query.latent[:, : self.latent_size]
        stored = latent.new_zeros(latent.shape[0], self.memory_size) if query.memory is None else query.memory
        last = Memory(*stored.split(self._columns, 1))
        before = last.latent.where(last.latent.abs().sum(1, keepdim=True) > 0, latent)
        memory, arrival = self._choose_target(last, latent, query.goal, query.arrival)
        memory = _count_stalls(memory, latent, arrival)
        horizon, target = quantile(arrival[:, :-1], self.pace), partial(self._target, memory, query.goal)

        def propose(before: Tensor, state: Tensor, chunks_taken: int) -> Mixture:
            mixture = self.policy.next_chunk(state, target(state), (horizon - chunks_taken).clamp(min=1), before)
            return mixture._replace(actions=self.bounds.clip(mixture.actions))

        # Each component's chunk begins a rollout (K, B, S), which goes on as the policy likes best.
        proposed = propose(before, state, 0)
        first_chunks = proposed.actions.transpose(0, 1)
        before, ends = state, self.predictor(state.expand(self.policy.components, -1, -1), first_chunks)
        for chunks_taken in range(1, _LOOKAHEAD_CHUNKS):
            before, ends = ends, self.predictor(ends, propose(before, ends, chunks_taken).likeliest())
        chunks_to_go = _expected_chunks(self.arrival(ends[..., : self.latent_size], target(ends))).transpose(0, 1)
        is_unlearnt = proposed.log_chances < _LEAST_LOG_CHANCE
        costs = chunks_to_go - _CHUNKS_A_NAT * proposed.log_chances + _FURTHER_CHUNKS * is_unlearnt
        # Where the best chunk has changed nothing, the others are tried in turn.
        order = costs.topk(self.policy.components, largest=False).indices
        chunks = [proposed.chosen(order.gather(1, memory.stalls.long() % self.policy.components))]

        transitions, remembered = self.policy.components * _LOOKAHEAD_CHUNKS, torch.cat(memory, 1)
        if query.wanted_chunks == 1:
            return Proposal(chunks[0][:, None], 1, transitions, memory=remembered)
        states = [state, self.predictor(state, chunks[0])]
        for chunks_taken in range(1, query.wanted_chunks):
            chunks.append(propose(states[-2], states[-1], chunks_taken).likeliest())
            states.append(self.predictor(states[-1], chunks[-1]))
        return Proposal(torch.stack(chunks, 1), 1, transitions + len(chunks), torch.stack(states, 1), memory=remembered)

    def _choose_target(self, memory: Memory, latent: Tensor, goal: Tensor, arrival: Tensor) -> tuple[Memory, Tensor]:
        """Keep a target until it is reached or overdue. The tensor is the arrival at the target that it now has.

        The whole picture is the quicker way to a goal like the log's. Otherwise the objects go first, since the log
        seldom shows the robot where a user's goal happens to.
        """
        objects_gap = gap(latent[:, : self.object_size], goal[:, : self.object_size])
        had_picture, is_overdue = memory.heads_for_picture > 0, memory.chunks_left <= 0
        is_in_place = objects_gap < memory.tolerance
        chooses = is_overdue | (is_in_place & ~had_picture)
        takes_picture = is_in_place | ((arrival[:, -1:] < 0.5) & ~had_picture)
        has_picture = (chooses & takes_picture) | (~chooses & had_picture)
        memory = memory._replace(heads_for_picture=has_picture.float())
        arrival = self.arrival(latent, self._target(memory, goal, latent))
        deadline = _DEADLINE_MARGIN * _expected_chunks(arrival)[:, None] + _SPARE_CHUNKS
        misses = torch.where(objects_gap < _FAR_OFF, memory.misses + (is_overdue & ~is_in_place), 0.0)
        chunks_left = torch.where(chooses, deadline, memory.chunks_left) - 1
        return memory._replace(chunks_left=chunks_left, misses=misses), arrival

    def _target(self, memory: Memory, goal: Tensor, state: Tensor) -> Tensor:
        picture = settled(goal, state, self.object_size, memory.tolerance)
        return picture.where(memory.heads_for_picture > 0, objects_of(goal, state, self.object_size))


def _count_stalls(memory: Memory, latent: Tensor, arrival: Tensor) -> Memory:
    """Resting within a chunk of the target is no stall."""
    is_unchanged = torch.minimum(gap(latent, memory.latent), gap(latent, memory.latent_before)) < _UNCHANGED
    is_stalled = is_unchanged & (arrival[:, :2].sum(1, keepdim=True) < 0.5)
    stalls = torch.where(is_stalled, memory.stalls + 1, 0.0)
    return memory._replace(stalls=stalls, latent=latent, latent_before=memory.latent)


def _expected_chunks(arrival: Tensor) -> Tensor:
    return arrival @ arrival.new_tensor([*range(HORIZON_CHUNKS + 1), _FURTHER_CHUNKS])
