"""The planner for far goals: choose what to head for, let the policy propose chunks, and score where each would lead.

It neither samples nor iterates. With one mixture component and no object state it would be `planning.paced`.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from hijp.encoders.objects import IN_PLACE, MOVED, gap, objects_of, settled
from hijp.planning.base import Bounds, Dynamics, GraphPlanner, Proposal, Query
from hijp.planning.paced import quantile
from hijp.recipe.config import HORIZON_CHUNKS
from hijp.recipe.policy import Mixture, Policy

_LOOKAHEAD_CHUNKS = 3
_FURTHER_CHUNKS = 25  # What a goal beyond the temporal distance's horizon counts as.
_SURELY_FURTHER = 0.99  # Unrelated goals taught "further", so even a small chance of a way is worth a try.
_CHUNKS_A_NAT = 0.5
_DEADLINE_MARGIN, _SPARE_CHUNKS, _LONGEST_CHUNKS = 1.3, 3, 20
_ARRIVED_CHANCE, _ARRIVED_MISSES = 0.01, 2
_FAR_OFF, _UNCHANGED, _NO_PROGRESS = 0.5, 0.04, 0.005  # In standard deviations of the latent.
_DETOUR, _TRIES_A_WAYPOINT = 1.25, 2


class Memory(NamedTuple):
    """What one plan leaves for the next, as columns (B, n). All is 0 at the start of an episode."""

    heads_for_picture: Tensor  # 1 if the target is the whole goal picture, and 0 if it is only the waypoint
    chunks_left: Tensor  # until that target is overdue
    misses: Tensor  # deadlines that have passed with the objects nearly in place
    failures: Tensor  # deadlines that have passed since the objects last moved
    stalls: Tensor  # plans in a row that found the picture as it was one or two plans before
    latent: Tensor
    latent_before: Tensor
    origin: Tensor  # the object state when the target was chosen
    waypoint: Tensor  # an object state

    @property
    def tolerance(self) -> Tensor:
        """Each miss loosens what counts as in place, because a goal in other light never matches exactly."""
        return IN_PLACE * (1 + self.misses / 2)

    def is_on_detour(self, goal: Tensor) -> Tensor:
        """Whether the target is a proposed waypoint. None is exact, so the time to it cannot be trusted."""
        return (gap(self.waypoint, goal[:, : self.waypoint.shape[1]]) > 0) & (self.heads_for_picture == 0)

    def after_arrival(self, objects_gap: Tensor, arrival: Tensor) -> "Memory":
        """At the goal, objects that are nearly in place count as in place, or the robot would leave to perfect them."""
        lenient = self._replace(misses=self.misses.clamp(min=_ARRIVED_MISSES))
        has_arrived = (arrival[:, :1] > _ARRIVED_CHANCE) & (objects_gap < lenient.tolerance)
        return self._replace(misses=lenient.misses.where(has_arrived, self.misses))


@dataclass(frozen=True)
class LookaheadPlanner(GraphPlanner):
    """`arrival` gives the chances (N, n) that a goal is 0, 1, … chunks away, and last that it is further.

    `waypoints` is `Waypoints.forward`.
    """

    policy: Policy
    predictor: Dynamics
    arrival: Callable[[Tensor, Tensor], Tensor]
    waypoints: Callable[[Tensor, Tensor, Tensor], Tensor]
    bounds: Bounds
    pace: float
    latent_size: int
    object_size: int

    @property
    def memory_size(self) -> int:
        return sum(self._columns)

    @property
    def _columns(self) -> list[int]:
        return [1] * 5 + [self.latent_size] * 2 + [self.object_size] * 2

    def __call__(self, query: Query) -> Proposal:
        assert query.arrival is not None
        state, latent = query.latent, query.latent[:, : self.latent_size]
        stored = latent.new_zeros(latent.shape[0], self.memory_size) if query.memory is None else query.memory
        last = Memory(*stored.split(self._columns, 1))
        before = last.latent.where(last.latent.abs().sum(1, keepdim=True) > 0, latent)
        memory, arrival = self._choose_target(last, latent, query.goal, query.arrival)
        memory = _count_stalls(memory, latent, arrival)
        horizon, target = quantile(arrival[:, :-1], self.pace), partial(self._target, memory, query.goal)
        is_timed = ~memory.is_on_detour(query.goal)[:, 0]

        def propose(before: Tensor, state: Tensor, chunks_taken: int) -> Mixture:
            chunks_to_go = (horizon - chunks_taken).clamp(min=1).where(is_timed, 0)
            mixture = self.policy.next_chunk(state, target(state), chunks_to_go, before)
            return mixture._replace(values=self.bounds.clip(mixture.values))

        # Each component's chunk begins a rollout (K, B, S), which goes on as the policy likes best.
        proposed = propose(before, state, 0)
        first_chunks = proposed.values.transpose(0, 1)
        before, ends = state, self.predictor(state.expand(self.policy.components, -1, -1), first_chunks)
        for chunks_taken in range(1, _LOOKAHEAD_CHUNKS):
            before, ends = ends, self.predictor(ends, propose(before, ends, chunks_taken).likeliest())
        chunks_to_go = _expected_chunks(self.arrival(ends[..., : self.latent_size], target(ends))).transpose(0, 1)
        # Where the best chunk has changed nothing, the others are tried in turn.
        chunks = [proposed.cheapest(chunks_to_go - _CHUNKS_A_NAT * proposed.log_chances, memory.stalls)]

        states = [state, self.predictor(state, chunks[0])]
        progress = gap(latent, query.goal) - gap(states[1][:, : self.latent_size], query.goal)
        for chunks_taken in range(1, query.wanted_chunks):
            chunks.append(propose(states[-2], states[-1], chunks_taken).likeliest())
            states.append(self.predictor(states[-1], chunks[-1]))
        return Proposal(
            torch.stack(chunks, 1),
            execute_chunks=1,
            transitions=self.policy.components * _LOOKAHEAD_CHUNKS + len(chunks),
            latents=torch.stack(states, 1),
            memory=torch.cat(memory, 1),
            draws_nearer=progress[:, 0] > _NO_PROGRESS,
        )

    def _choose_target(self, memory: Memory, latent: Tensor, goal: Tensor, arrival: Tensor) -> tuple[Memory, Tensor]:
        """Keep a target until it is reached or overdue. The tensor is the arrival at the target that it now has.

        The whole picture is the quicker way to a goal like the log's. Otherwise the objects go first, since the log
        seldom shows the robot where a user's goal happens to.
        """
        objects, wanted, before = (each[:, : self.object_size] for each in (latent, goal, memory.latent))
        objects_gap, has_moved = gap(objects, wanted), gap(objects, memory.origin) > MOVED
        memory = memory.after_arrival(objects_gap, arrival)
        had_picture, is_overdue = memory.heads_for_picture > 0, memory.chunks_left <= 0
        is_in_place = objects_gap < memory.tolerance
        has_ended_move = has_moved & (gap(objects, before) < IN_PLACE) & memory.is_on_detour(goal)
        chooses = is_overdue | has_ended_move | (is_in_place & ~had_picture)
        failures = torch.where(has_moved, 0.0, memory.failures + is_overdue)
        waypoint = self._waypoint(latent, wanted, failures)
        may_be_near = (arrival[:, -1:] < _SURELY_FURTHER) & (gap(waypoint, wanted) == 0)
        takes_picture = is_in_place | (may_be_near & ~had_picture)
        memory = memory._replace(
            heads_for_picture=takes_picture.to(latent).where(chooses, memory.heads_for_picture),
            misses=torch.where(objects_gap < _FAR_OFF, memory.misses + (is_overdue & ~is_in_place), 0.0),
            failures=failures,
            origin=objects.where(chooses, memory.origin),
            waypoint=waypoint.where(chooses, memory.waypoint),
        )
        arrival = self.arrival(latent, self._target(memory, goal, latent))
        deadline = _DEADLINE_MARGIN * _expected_chunks(arrival)[:, None] + _SPARE_CHUNKS
        deadline = deadline.clamp(max=_LONGEST_CHUNKS).masked_fill(memory.is_on_detour(goal), _LONGEST_CHUNKS)
        return memory._replace(chunks_left=deadline.where(chooses, memory.chunks_left) - 1), arrival

    def _waypoint(self, latent: Tensor, wanted: Tensor, failures: Tensor) -> Tensor:
        """The best proposal that has not failed, if the goal needs a detour, and else the goal's own object state."""
        objects = latent[:, : self.object_size]
        proposal = self.waypoints(objects, wanted, failures / _TRIES_A_WAYPOINT)
        is_on_the_way = gap(objects, proposal) + gap(proposal, wanted) < _DETOUR * gap(objects, wanted)
        is_near = self.arrival(latent, objects_of(wanted, latent))[:, -1:] < 0.5
        return wanted.where(is_on_the_way | is_near, proposal)

    def _target(self, memory: Memory, goal: Tensor, state: Tensor) -> Tensor:
        picture = settled(goal, state, self.object_size, memory.tolerance)
        return picture.where(memory.heads_for_picture > 0, objects_of(memory.waypoint, state[..., : self.latent_size]))


def _count_stalls(memory: Memory, latent: Tensor, arrival: Tensor) -> Memory:
    """Resting within a chunk of the target is no stall."""
    is_unchanged = torch.minimum(gap(latent, memory.latent), gap(latent, memory.latent_before)) < _UNCHANGED
    is_stalled = is_unchanged & (arrival[:, :2].sum(1, keepdim=True) < 0.5)
    stalls = torch.where(is_stalled, memory.stalls + 1, 0.0)
    return memory._replace(stalls=stalls, latent=latent, latent_before=memory.latent)


def _expected_chunks(arrival: Tensor) -> Tensor:
    return arrival @ arrival.new_tensor([*range(HORIZON_CHUNKS + 1), _FURTHER_CHUNKS])
