"""The runtime's controller, extended to every planner: those that sample, keep a budget or remember frames."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Protocol, Self

import numpy as np
import torch

from hijp.core.errors import HijpError, check_range
from hijp.core.seeding import derive_seed
from hijp.core.specs import DataSpec
from hijp.planning.base import HORIZON_CHUNKS, Planner, Query
from hijp.planning.context import empty_past, remember
from hijp.planning.deciding import Decider
from hijp.runtime import hijp_runtime
from hijp.runtime.hijp_runtime import Decision, Goal, Graph, Guard, Pictures, Streams


@dataclass(frozen=True)
class Plan:
    """Actions towards a goal. Arrays have a leading batch axis if the pictures had one."""

    actions: np.ndarray
    """(n, A), in the dataset's units."""
    execute_steps: int
    """How many of the actions to execute before planning again."""
    latents: np.ndarray | None
    """(H + 1, D): the observation's latent, then the imagined one after each chunk."""
    transitions: int
    """The predictor calls that this plan took, for one episode."""
    reached: Any = None
    hold_reason: Any = None
    """As a controller's. Where there is a reason, the actions only keep the robot still."""


@dataclass(frozen=True)
class Traced:
    """A `Decider` as graphs, with what is the same in all its proposals."""

    graphs: Mapping[str, Graph]
    chunks: int
    execute_chunks: int
    transitions: int


class Engine(Protocol):
    """What a model lends its controllers."""

    streams: Streams
    device: torch.device

    def look(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...

    def look_at_goal(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]: ...

    def decider(self, planner: Planner) -> Decider: ...

    def traced(self, planner: Planner, wanted_chunks: int) -> Traced | None: ...


@dataclass
class _Memory:
    """What planners in torch carry from one plan to the next. Each tensor has a row for each episode."""

    past: torch.Tensor | None = None
    chunks: torch.Tensor | None = None  # those of the present plan that the past does not hold yet
    last_chunk: torch.Tensor | None = None

    def observe(self, latents: torch.Tensor) -> None:
        """Note the latents from which the plan's next chunk is taken."""
        if self.past is not None and self.chunks is not None:
            self.past, self.chunks = remember(self.past, latents, self.chunks[:, 0]), self.chunks[:, 1:]


class Controller(hijp_runtime.Controller):
    """Returns one action a call, and replans when its last plan is used up. `Model.controller` makes one."""

    _goal_hashes: np.ndarray

    def __init__(
        self,
        engine: Engine,
        planner: Planner,
        spec: DataSpec,
        goal: Goal,
        *,
        budget_steps: int | None = None,
        execute_chunks: int | None = None,
        seed: int = 0,
        context_frames: int = 1,
    ) -> None:
        for name, value in (("budget_steps", budget_steps), ("execute_chunks", execute_chunks)):
            if value is not None:
                check_range(name, value, 1, 1_000_000)
        self._engine = engine
        self._planner, self._space, self._context_frames = planner, spec.actions, context_frames
        self._budget_steps, self._execute_chunks, self._seed = budget_steps, execute_chunks, seed
        self._wanted_chunks = execute_chunks or 1
        super().__init__(self._engine.streams, {}, 0, goal)

    def reset(self) -> None:
        with self._lock:
            super().reset()
            self._memory = _Memory(empty_past(self._tensor(self._goals), self._space.chunk_size, self._context_frames))
            self.transitions = 0
            """Predictor calls so far, summed over the batch, as `replans` are."""

    def plan(
        self,
        observation: Pictures,
        position: np.ndarray | None = None,
        *,
        inputs: Mapping[str, np.ndarray] | None = None,
        past_actions: np.ndarray | None = None,
        guarded: bool = True,
    ) -> Plan:
        """Plan from this picture, without executing anything. Unless it is `guarded`, the plan is not for a robot."""
        with self._lock:
            pictures, is_batch = self._observed(observation)
            streams, count, transitions = self._streams, len(self._goals), self.transitions
            reported = streams.readings(position, inputs, count)
            readings, frames = streams.unwrapped(reported), streams.frames(pictures)
            past = self._remembered() if past_actions is None else streams.past_actions(past_actions, readings)
            guard, (latents, strangeness) = Guard(streams, count), self._encode(frames)
            if guarded:
                guard.last, guard.strange_goals = past[:, -1] if past.size else guard.last, self._strange_goals
                guard.glance(pictures, readings)
                guard.judge(frames, latents, strangeness, readings)
            decision, execute_steps = self._decide_aside(latents, readings, past)
            self.replans += count
            actions = self._checked(decision.actions)
            if guarded:
                guard.stand(decision.reached)
                actions = np.stack([_as_if_followed(guard, planned) for planned in actions.swapaxes(0, 1)], 1)
            actions = streams.wrapped(actions, reported[:, None, streams.joints]) if streams.wraps else actions
            rows: Any = slice(None) if is_batch else 0
            arrived = None if decision.reached is None else decision.reached & self._is_at_last_goal
            imagined, reached = (None if own is None else own[rows] for own in (decision.latents, arrived))
            transitions = (self.transitions - transitions) // count
            return Plan(actions[rows], execute_steps, imagined, transitions, reached, guard.reasons[rows])

    @property
    def last_plan(self) -> Plan | None:
        """The first episode's present plan, before the guard. None unless the planner imagined it to its end."""
        if (decision := self._decision) is None or decision.latents is None:
            return None
        plan = Plan(decision.actions[0], self._execute_steps, decision.latents[0], self.transitions // self.replans)
        return plan if len(decision.latents[0]) > HORIZON_CHUNKS else None

    def keep(self, rows: np.ndarray) -> None:
        with self._lock:
            super().keep(rows)
            self._goal_hashes = self._goal_hashes[rows]
            self._memory = _Memory(
                *(None if own is None else own[torch.from_numpy(rows)] for own in vars(self._memory).values())
            )

    def _decide_aside(self, latents: np.ndarray, readings: np.ndarray, past: np.ndarray) -> tuple[Decision, int]:
        """A whole plan and the steps to execute of it, with the controller left as it was."""
        kept = self._decision, self._memory, self._execute_steps, self._wanted_chunks
        self._decision, self._wanted_chunks = None, HORIZON_CHUNKS
        try:
            return self._decide(latents, readings, *self._padded(past)), self._execute_steps
        finally:
            self._decision, self._memory, self._execute_steps, self._wanted_chunks = kept

    def _encode_goals(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self._goal_hashes = np.array([zlib.crc32(frame) for frame in frames])
        return self._engine.look_at_goal(frames)

    def _encode(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._engine.look(frames)

    @property
    def _wants_latents(self) -> bool:
        return self._memory.past is not None and self.steps % self._space.chunk_steps == 0

    def _look(self, frames: np.ndarray, readings: np.ndarray, replans: bool) -> np.ndarray:
        latents = super()._look(frames, readings, replans)
        if self._wants_latents and not replans:
            self._memory.observe(self._tensor(latents))
        return latents

    def _drop_plans(self, rows: np.ndarray, moved: np.ndarray) -> None:
        super()._drop_plans(rows, moved)
        if (past := self._memory.past) is not None:
            self._memory.past = past * self._tensor(~rows)[:, None, None]

    def _revise(self, latents: np.ndarray, readings: np.ndarray, resumed: np.ndarray) -> None:
        memory = self._memory
        super()._revise(latents, readings, resumed)
        self._memory = memory

    def _decide(self, latents: np.ndarray, readings: np.ndarray, past: np.ndarray, known: np.ndarray) -> Decision:
        if (traced := self._traced()) is None:
            return self._decide_in_torch(*map(self._tensor, (latents, readings, past, known)))
        self._graphs, self.transitions = traced.graphs, self.transitions + len(latents) * traced.transitions
        self._execute_steps = self._steps_in(self._execute_chunks or traced.execute_chunks, traced.chunks)
        return super()._decide(latents, readings, past, known)

    def _traced(self) -> Traced | None:
        """A planner that reads the budget is told it afresh at every replan, so it stays in torch."""
        reads_budget = getattr(self._planner, "reads_budget", False)
        return None if reads_budget else self._engine.traced(self._planner, self._wanted_chunks)

    def prepare(self) -> Self:
        """Trace and load the graphs now, so that the first call is as quick as the others."""
        for graph in traced.graphs.values() if (traced := self._traced()) else ():
            graph.session(len(self._goals))
        return self

    @torch.inference_mode()
    def _decide_in_torch(self, latents: torch.Tensor, *own: torch.Tensor) -> Decision:
        steps_left = None if self._budget_steps is None else max(1, self._budget_steps - self.steps)
        query = Query(
            latents,
            self._tensor(self._goals),
            seeds=[derive_seed(self._seed, "plan", int(each), self.steps) for each in self._goal_hashes],
            chunks_left=None if steps_left is None else -(-steps_left // self._space.chunk_steps),
            schedule=None if self._schedule is None else self._tensor(self._schedule),
            past=self._memory.past,
            previous_chunk=self._memory.last_chunk,
            steps_left=steps_left,
            memory=None if self._planner_memory is None else self._tensor(self._planner_memory),
            wanted_chunks=min(self._wanted_chunks, HORIZON_CHUNKS),
        )
        fields, proposal = self._engine.decider(self._planner)(query, *own)
        self.transitions += len(latents) * proposal.transitions
        execute_chunks = self._execute_chunks or proposal.execute_chunks
        whole_steps = self._steps_in(execute_chunks, proposal.chunks.shape[1])
        self._execute_steps, chunks = proposal.steps or whole_steps, proposal.chunks[:, :execute_chunks]
        self._memory = replace(self._memory, chunks=chunks, last_chunk=chunks[:, -1])
        self._memory.observe(latents)
        decision = Decision(**{name: each.cpu().numpy() for name, each in fields.items()})
        return decision if execute_chunks == 1 else decision._replace(schedule=None)

    def _steps_in(self, execute_chunks: int, planned_chunks: int) -> int:
        if execute_chunks > planned_chunks:
            raise HijpError(f"This planner plans {planned_chunks} chunks, so it cannot execute {execute_chunks}.")
        return execute_chunks * self._space.chunk_steps

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self._engine.device)


def _as_if_followed(guard: Guard, planned: np.ndarray) -> np.ndarray:
    """The limited action (B, A), which the robot is then taken to have reached."""
    action = guard.position = guard.limit(planned)
    return action
