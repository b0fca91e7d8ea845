"""The runtime's controller, extended to every planner: those that sample, keep a budget or remember frames."""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
import torch

from hijp.core.errors import HijpError, check_range
from hijp.core.seeding import derive_seed
from hijp.core.specs import DataSpec
from hijp.planning.base import HORIZON_CHUNKS, GraphPlanner, Planner, Query
from hijp.planning.context import empty_past, remember
from hijp.planning.deciding import Decider
from hijp.runtime import hijp_runtime
from hijp.runtime.hijp_runtime import Arrays, Decision, Goal, Graph, Guard, Pictures, Streams, split_state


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
            decision, execute_steps = self._decide_aside(self._observation(latents, readings, past))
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

    def _forget_plan(self) -> None:
        history = self._history if self.steps else {}
        super()._forget_plan()
        self._state = history

    @property
    def _history(self) -> Arrays:
        """The part of a torch planner's state that tells what has happened, and so outlasts a goal."""
        return {name: own for name, own in self._state.items() if name in ("past", "untaken", "previous_chunk")}

    def _decide_aside(self, observation: Arrays) -> tuple[Decision, int]:
        """A whole plan and the steps to execute of it, with the controller left as it was."""
        kept, self._wanted_chunks = (self._execute_steps, self._wanted_chunks), HORIZON_CHUNKS
        try:
            return self._step(self._history, observation)[0], self._execute_steps
        finally:
            self._execute_steps, self._wanted_chunks = kept

    def _encode_goals(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        self._goal_hashes = np.array([zlib.crc32(frame) for frame in frames])
        return self._engine.look_at_goal(frames)

    def _encode(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return self._engine.look(frames)

    @property
    def _wants_latents(self) -> bool:
        return "past" in self._state and self.steps % self._space.chunk_steps == 0

    def _look(self, frames: np.ndarray, readings: np.ndarray, replans: bool) -> np.ndarray:
        latents = super()._look(frames, readings, replans)
        if self._wants_latents and not replans:
            past, untaken = (self._tensor(self._state[name]) for name in ("past", "untaken"))
            self._state |= _numpy(_one_chunk_on(past, self._tensor(latents), untaken))
        return latents

    def _step(self, state: Arrays, observation: Arrays) -> tuple[Decision, Arrays]:
        if (traced := self._traced()) is None:
            return self._step_in_torch(**{name: self._tensor(own) for name, own in (state | observation).items()})
        self.transitions += len(self._goals) * traced.transitions
        self._execute_steps = self._steps_in(self._execute_chunks or traced.execute_chunks, traced.chunks)
        return hijp_runtime.step(traced.graphs, state, observation)

    def _traced(self) -> Traced | None:
        """A planner that reads the budget is told it afresh at every replan, so it stays in torch."""
        reads_budget = isinstance(self._planner, GraphPlanner) and self._planner.reads_budget
        return None if reads_budget else self._engine.traced(self._planner, self._wanted_chunks)

    def prepare(self) -> Self:
        """Trace and load the graphs now, so that the first call is as quick as the others."""
        for graph in traced.graphs.values() if (traced := self._traced()) else ():
            graph.session(len(self._goals))
        return self

    @torch.inference_mode()
    def _step_in_torch(
        self, latent: torch.Tensor, goal: torch.Tensor, **given: torch.Tensor
    ) -> tuple[Decision, Arrays]:
        steps_left = None if self._budget_steps is None else max(1, self._budget_steps - self.steps)
        query = Query(
            latent,
            goal,
            seeds=[derive_seed(self._seed, "plan", int(goal_hash), self.steps) for goal_hash in self._goal_hashes],
            chunks_left=None if steps_left is None else -(-steps_left // self._space.chunk_steps),
            schedule=given["schedule"] if "schedule" in given and given["schedule"].any() else None,
            past=given.get("past", empty_past(goal, self._space.chunk_size, self._context_frames)),
            previous_chunk=given.get("previous_chunk"),
            steps_left=steps_left,
            memory=given.get("memory"),
            wanted_chunks=min(self._wanted_chunks, HORIZON_CHUNKS),
        )
        decide = self._engine.decider(self._planner)
        fields, proposal = decide(query, given["readings"], given["past_actions"], given["known"])
        self.transitions += len(latent) * proposal.transitions
        execute_chunks = self._execute_chunks or proposal.execute_chunks
        whole_steps = self._steps_in(execute_chunks, proposal.chunks.shape[1])
        self._execute_steps, chunks = proposal.steps or whole_steps, proposal.chunks[:, :execute_chunks]
        fields["previous_chunk"] = chunks[:, -1]
        if query.past is not None:
            fields |= _one_chunk_on(query.past, latent, chunks)
        if execute_chunks > 1:
            fields.pop("schedule", None)
        return split_state(_numpy(fields))

    def _steps_in(self, execute_chunks: int, planned_chunks: int) -> int:
        if execute_chunks > planned_chunks:
            raise HijpError(f"This planner plans {planned_chunks} chunks, so it cannot execute {execute_chunks}.")
        return execute_chunks * self._space.chunk_steps

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self._engine.device)


def _one_chunk_on(past: torch.Tensor, latent: torch.Tensor, untaken: torch.Tensor) -> dict[str, torch.Tensor]:
    """The state once the first of the plan's `untaken` chunks (B, n, C) is taken from this latent."""
    return {"past": remember(past, latent, untaken[:, 0]), "untaken": untaken[:, 1:]}


def _numpy(tensors: Mapping[str, torch.Tensor]) -> Arrays:
    return {name: tensor.cpu().numpy() for name, tensor in tensors.items()}


def _as_if_followed(guard: Guard, planned: np.ndarray) -> np.ndarray:
    """The limited action (B, A), which the robot is then taken to have reached."""
    action = guard.position = guard.limit(planned)
    return action
