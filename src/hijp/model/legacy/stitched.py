"""The planner for any goal: first put the things in place, a move at a time, and only then pose the robot."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import torch
from torch import Tensor

from hijp.model.legacy.stitching import Mover, Poser, Proposer, Retreat, Routes, Things
from hijp.planning.base import Bounds, Dynamics, GraphPlanner, Planner, Proposal, Query
from hijp.planning.imagination import imagine, stacked

_STILL_SHARE, _MOST_MISS = 0.15, 3.0  # Of a latent's usual change in a chunk, and of its square.
_IDLE_CHUNKS, _NEARLY_THERE_CHUNKS = 3, 2
_LINGER_CHUNKS, _RETREAT_CHUNKS = 4, 2
_REPEAT_COST = 100.0
_EXACT, _SLACK = 0.33, 1.6  # In tolerances: where the mover stops, and how much more it takes to start it.
_NEAR, _THROWN = 4, 12  # In tolerances too.


class Memory(NamedTuple):
    """What one replan leaves for the next, as columns (B, n). All is 0 at the start of an episode."""

    latent: Tensor
    latent_before: Tensor
    things: Tensor
    origin: Tensor  # The things when the subgoal was chosen.
    subgoal: Tensor
    age: Tensor  # Replans since then.
    stalls: Tensor  # Replans in a row that found the picture as it was one or two replans before.
    trial: Tensor  # Replans in a row with the things amiss.
    idles: Tensor  # Replans in a row in which `direct` left the things amiss and promised no more.
    tries: Tensor  # Replans that the mover has spent near the goal.
    moving: Tensor  # The mover has taken over.
    haunt: Tensor  # The latent near which the robot has been for the last `lingers` replans.
    lingers: Tensor
    origin_before: Tensor  # The things when the subgoal before was chosen.


@dataclass(frozen=True)
class StitchedPlanner(GraphPlanner):
    """Leaves a goal to `direct` at first. Then the mover places the things, and the poser, or else `direct`, the robot.

    The mover takes over when `direct` idles with the things amiss, imagines a wide miss, or has had `direct_chunks`
    replans. A subgoal is looked up in `routes`, and is the best of the proposer's components.
    """

    direct: Planner
    predictor: Dynamics
    bounds: Bounds
    things: Things
    mover: Mover
    proposer: Proposer | None
    routes: Routes | None
    poser: Poser | None
    retreat: Retreat | None
    sizes: tuple[int, int]  # Of a picture's latent, and of the things.
    tolerance: float
    direct_chunks: int
    move_chunks: int
    haste: float
    revised_steps: int  # So many of the last steps of the mover's chunks are planned again.
    patience_chunks: int

    @property
    def memory_size(self) -> int:
        return sum(self._columns)

    @property
    def _columns(self) -> list[int]:
        return [self.sizes[0]] * 2 + [self.sizes[1]] * 3 + [1] * 6 + [self.sizes[0], 1, self.sizes[1]]

    def __call__(self, query: Query) -> Proposal:
        latent = query.latent[:, : self.sizes[0]]
        stored = latent.new_zeros(latent.shape[0], self.memory_size) if query.memory is None else query.memory
        last = Memory(*stored.split(self._columns, 1))
        things, goal = self.things(torch.stack([latent, query.goal])).unbind()
        rests = _within(things, last.things, self.tolerance)
        stillness = _STILL_SHARE * self.mover.usual_change
        is_still = _within(latent, last.latent, stillness) | _within(latent, last.latent_before, stillness)
        now = last._replace(
            latent=latent, latent_before=last.latent, things=things, stalls=(last.stalls + 1) * is_still
        )
        proposal = self.direct(query)
        now, moves = self._take_turns(now, goal, rests, query.arrival, proposal.miss)
        now = self._aim(now, goal, rests)
        # Where the likeliest chunk has changed nothing twice, try the others in turn.
        rank = (now.stalls[:, 0].long() - 1).clamp(min=0) % self.mover.head.components
        seen = [latent - (latent - last.latent) * (last.age > 0), latent]
        if self.retreat:
            now, retreats = self._linger(now, moves)

        def act(state: Tensor, taken: list[Tensor]) -> Tensor:
            if taken:
                seen.append(state[:, : self.sizes[0]])
            components = self.mover(
                seen[-1], seen[-1] - seen[-2], self.things(seen[-1]) if taken else things, now.subgoal
            )
            chunk = self.mover.choose(components, 0 * rank if taken else rank, self.haste)
            if self.retreat and not taken:
                chunk = chunk.where(~retreats, self.retreat.chunk)
            return self.bounds.clip(chunk)

        def pose(state: Tensor, taken: list[Tensor]) -> Tensor:
            assert self.poser
            return self.bounds.clip(self.poser(state[:, : self.sizes[0]], query.goal).ranked(0 * rank))

        proposal = replace(proposal, memory=torch.cat([field.to(latent) for field in now], 1))
        if self.revised_steps and query.wanted_chunks == 1:
            proposal = replace(proposal, revised_steps=self.revised_steps * moves[:, 0].long())
        if self.poser:
            proposal = self._overrule(proposal, query, pose, ~moves & (now.tries > 0))
        return self._overrule(proposal, query, act, moves)

    def _overrule(
        self, proposal: Proposal, query: Query, act: Callable[[Tensor, list[Tensor]], Tensor], rows: Tensor
    ) -> Proposal:
        """The proposal, with another head's plan where `rows` (B, 1) is true."""
        if query.wanted_chunks == 1:  # Nothing depends on where the chunk leads.
            chunk = torch.where(rows, act(query.latent, []), proposal.chunks[:, 0])
            return replace(proposal, chunks=chunk[:, None], latents=None)
        assert proposal.latents is not None
        chunks, latents = stacked(*imagine(act, self.predictor, query.latent, query.past, query.wanted_chunks))
        return replace(
            proposal,
            chunks=torch.where(rows[:, None], chunks, proposal.chunks),
            latents=torch.where(rows[:, None], latents, proposal.latents),
            transitions=proposal.transitions + query.wanted_chunks,
        )

    def _take_turns(
        self, now: Memory, goal: Tensor, rests: Tensor, arrival: Tensor | None, miss: Tensor | None
    ) -> tuple[Memory, Tensor]:
        """Whether the mover acts (B, 1). It settles for less as it goes on, since other light never matches."""
        assert arrival is not None
        squared_gap = _squared_gap(now.things, goal)
        # A slight miss is not worth starting for, unless the way has been long already.
        slack = _SLACK * (1 - now.moving) * (now.trial <= self.direct_chunks / 2)
        allowed = self.tolerance * (_EXACT + (now.tries / self.patience_chunks).square() + slack)
        moves, idles = squared_gap > allowed.square(), now.idles
        trial = (now.trial + 1) * moves
        if self.direct_chunks:
            is_nearly_there = arrival[:, : _NEARLY_THERE_CHUNKS + 1].sum(1, keepdim=True) > 0.5
            idles = (idles + 1) * (moves & rests & (is_nearly_there | (now.stalls > 0)))
            has_failed = (now.moving > 0) | (idles >= _IDLE_CHUNKS) | (trial > self.direct_chunks)
            if miss is not None:
                has_failed = has_failed | (miss[:, None] > _MOST_MISS * self.mover.usual_change.square())
            moves = moves & has_failed
        tries = now.tries + (moves & (squared_gap < (_NEAR * self.tolerance) ** 2))
        tries = tries * ((now.moving > 0) | (squared_gap < (_THROWN * self.tolerance) ** 2))  # A new job starts afresh.
        return now._replace(trial=trial, idles=idles, tries=tries, moving=moves), moves

    def _linger(self, now: Memory, moves: Tensor) -> tuple[Memory, Tensor]:
        """Whether to retreat (B, 1), which follows a long stay within one chunk's usual change."""
        stays = _within(now.latent, now.haunt, self.mover.usual_change) | (now.lingers >= _LINGER_CHUNKS)
        stays = stays & moves & (now.lingers < _LINGER_CHUNKS + _RETREAT_CHUNKS - 1)
        now = now._replace(haunt=torch.where(stays, now.haunt, now.latent), lingers=(now.lingers + 1) * stays)
        return now, now.lingers >= _LINGER_CHUNKS

    def _aim(self, now: Memory, goal: Tensor, rests: Tensor) -> Memory:
        """Keep a subgoal until a move has ended, as training counts moves, or has taken too long."""
        if not (self.routes or self.proposer):
            return now._replace(subgoal=goal, age=now.age + 1)
        subgoal = self.routes(now.things, goal) if self.routes else goal
        if self.proposer:
            subgoal = self._next_move(now, subgoal)
        has_moved = ~_within(now.things, now.origin, 2 * self.tolerance)
        anew = (now.age == 0) | (now.age > self.move_chunks) | (has_moved & rests)
        return now._replace(
            origin_before=torch.where(anew, now.origin, now.origin_before),
            origin=torch.where(anew, now.things, now.origin),
            subgoal=torch.where(anew, subgoal, now.subgoal),
            age=1 + now.age * ~anew,
        )

    def _next_move(self, now: Memory, target: Tensor) -> Tensor:
        """The proposer's component nearest the target, or the target itself if that is no progress.

        It repeats neither a move that took too long, nor one that it has just undone.
        """
        assert self.proposer
        components, same = self.proposer(now.things, target), 2 * self.tolerance
        misses, from_last, from_undone = (
            (components.values - place[:, None]).square().mean(2) for place in (target, now.subgoal, now.origin)
        )
        repeats = (now.age > self.move_chunks) & (from_last < same**2)
        repeats = repeats | (_within(now.things, now.origin_before, same) & (from_undone < same**2))
        best = components.chosen(components.merits(misses + _REPEAT_COST * repeats).argmax(1))
        is_progress = _squared_gap(best, target) < _squared_gap(now.things, target)
        return torch.where(is_progress | (now.age > self.move_chunks), best, target)


def _within(first: Tensor, second: Tensor, distance: Tensor | float) -> Tensor:
    """Whether the root mean square difference of rows (B, n) is below this, as (B, 1)."""
    return _squared_gap(first, second) < distance * distance


def _squared_gap(first: Tensor, second: Tensor) -> Tensor:
    return (first - second).square().mean(1, keepdim=True)
