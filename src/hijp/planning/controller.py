"""Running a planner on pictures: once, or in a control loop."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import torch

from hijp.core.errors import HijpError, check_range
from hijp.core.images import as_frames, resize
from hijp.core.seeding import derive_seed
from hijp.core.specs import DataSpec
from hijp.planning.actions import ActionDecoder
from hijp.planning.base import Planner, Query
from hijp.planning.context import empty_past, remember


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


@dataclass
class _Memory:
    """What a controller carries from one plan to the next. Each tensor has a row for each episode."""

    schedule: torch.Tensor | None = None
    past: torch.Tensor | None = None
    chunks: torch.Tensor | None = None  # those of the present plan that the past does not hold yet
    last_chunk: torch.Tensor | None = None

    def observe(self, latents: torch.Tensor) -> None:
        """Note the latents from which the plan's next chunk is taken."""
        if self.past is not None and self.chunks is not None:
            self.past, self.chunks = remember(self.past, latents, self.chunks[:, 0]), self.chunks[:, 1:]


class Controller:
    """Returns one action a call, and replans when its last plan is used up. The goal is encoded once."""

    def __init__(
        self,
        encode: Callable[[np.ndarray], torch.Tensor],
        planner: Planner,
        spec: DataSpec,
        goal: np.ndarray,
        *,
        budget_steps: int | None = None,
        execute_chunks: int | None = None,
        seed: int = 0,
        context_frames: int = 1,
    ) -> None:
        for name, value in (("budget_steps", budget_steps), ("execute_chunks", execute_chunks)):
            if value is not None:
                check_range(name, value, 1, 1_000_000)
        goals = resize(as_frames(goal, "goal"), spec.image_size)
        self._encode, self._planner, self._spec = encode, planner, spec
        self._budget_steps, self._execute_chunks, self._seed = budget_steps, execute_chunks, seed
        self._decode = ActionDecoder(spec.actions)
        self._goal_is_batch = np.ndim(goal) == 4
        self._goal_latents = encode(goals)
        self._goal_hashes = np.array([zlib.crc32(each.tobytes()) for each in goals])
        self._pending = np.empty((len(goals), 0, spec.actions.size), np.float32)
        self._memory = _Memory(past=empty_past(self._goal_latents, spec.actions.chunk_size, context_frames))
        self.steps = 0
        self.replans = 0
        """Plans made so far, summed over the batch."""
        self.transitions = 0
        """Predictor calls so far, summed over the batch."""

    def __call__(self, observation: np.ndarray, position: np.ndarray | None = None) -> np.ndarray:
        """The action (A,) for this step's picture, or (B, A) for a batch.

        A model trained on actions relative to the robot's position needs that `position`, (A,) or (B, A).
        """
        frames, is_batch = self._check(observation)
        if self.will_replan:
            plan, self._memory = self._plan(frames, position, self._memory)
            self._pending = plan.actions[:, : plan.execute_steps]
        elif self._memory.past is not None and self.steps % self._spec.actions.chunk_steps == 0:
            self._memory.observe(self._encode(resize(frames, self._spec.image_size)))
        action, self._pending = self._pending[:, 0], self._pending[:, 1:]
        self.steps += 1
        return action if is_batch else action[0]

    @property
    def will_replan(self) -> bool:
        """Whether the next call plans. Otherwise it looks only if the model has a context and a chunk has ended."""
        return not self._pending.shape[1]

    def plan(self, observation: np.ndarray, position: np.ndarray | None = None) -> Plan:
        """Plan from this picture, without executing anything."""
        return self._plan(observation, position, replace(self._memory, schedule=None))[0]

    def _plan(self, observation: np.ndarray, position: np.ndarray | None, memory: _Memory) -> tuple[Plan, _Memory]:
        frames, is_batch = self._check(observation)
        positions = self._check_position(position)
        chunk_steps = self._spec.actions.chunk_steps
        seeds = [derive_seed(self._seed, "plan", int(each), self.steps) for each in self._goal_hashes]
        steps_left = None if self._budget_steps is None else max(1, self._budget_steps - self.steps)
        chunks_left = None if steps_left is None else -(-steps_left // chunk_steps)
        with torch.inference_mode():
            latents = self._encode(resize(frames, self._spec.image_size))
            known = memory.schedule, memory.past, memory.last_chunk
            proposal = self._planner(Query(latents, self._goal_latents, seeds, chunks_left, *known, steps_left))
        self.replans += len(frames)
        self.transitions += len(frames) * proposal.transitions
        execute_chunks = self._execute_chunks or proposal.execute_chunks
        if execute_chunks > proposal.chunks.shape[1]:
            raise HijpError(
                f"This planner plans {proposal.chunks.shape[1]} chunks, so it cannot execute {execute_chunks}."
            )
        rows = slice(None) if is_batch else 0
        plan = Plan(
            actions=self._decode(proposal.chunks.cpu(), positions).numpy()[rows, : proposal.steps],
            execute_steps=proposal.steps or execute_chunks * chunk_steps,
            latents=None if proposal.latents is None else proposal.latents.cpu().numpy()[rows],
            transitions=proposal.transitions,
        )
        chunks = proposal.chunks[:, :execute_chunks]
        memory = _Memory(proposal.schedule if execute_chunks == 1 else None, memory.past, chunks, chunks[:, -1])
        memory.observe(latents)
        return plan, memory

    def keep(self, rows: np.ndarray) -> None:
        """Narrow a batch to the episodes where `rows` (B,) is true, so that finished ones cost nothing."""
        self._goal_latents = self._goal_latents[torch.from_numpy(rows)]
        self._goal_hashes = self._goal_hashes[rows]
        self._pending = self._pending[rows]
        self._memory = _Memory(
            *(None if each is None else each[torch.from_numpy(rows)] for each in vars(self._memory).values())
        )

    def _check(self, observation: np.ndarray) -> tuple[np.ndarray, bool]:
        frames = as_frames(observation, "observation")
        if len(frames) != len(self._goal_hashes):
            raise HijpError(
                f"There are {len(frames)} observations for {len(self._goal_hashes)} goals. Pass one for each goal."
            )
        return frames, self._goal_is_batch or np.ndim(observation) == 4

    def _check_position(self, position: np.ndarray | None) -> torch.Tensor | None:
        shape = (len(self._goal_hashes), self._spec.actions.size)
        if self._spec.actions.relative is None:
            if position is not None:
                raise HijpError("This model's actions are not relative to a position. Leave the position out.")
            return None
        if position is None:
            raise HijpError(
                f"This model acts relative to the robot's position. Pass its {shape[1]} values as position."
            )
        rows = np.atleast_2d(np.array(position, np.float32))
        if rows.shape != shape or not np.isfinite(rows).all():
            raise HijpError(
                f"The position has shape {np.shape(position)}. Pass {shape[1]} finite numbers for each goal."
            )
        return torch.from_numpy(rows)
