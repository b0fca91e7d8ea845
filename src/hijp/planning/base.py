"""What a planner receives and returns. It works on latents alone, and knows nothing of states or tasks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from hijp.core.specs import ActionSpace

HORIZON_CHUNKS = 5

Dynamics = Callable[..., Tensor]
"""g: latents (N, D), chunks (N, C) and, if it has a context, a past as in `planning.context`, to the next latents."""
Policy = Callable[[Tensor, Tensor], Tensor]
"""h: latents and goal latents (N, D) to chunks (N, C)."""
TimedPolicy = Callable[[Tensor, Tensor, Tensor | None], Tensor]
"""h with a third input: the chunks (N,) in which to reach the goal."""


@dataclass(frozen=True)
class Query:
    """A batch of situations to plan for."""

    latent: Tensor  # (B, S): the picture's latent (B, D), then any readings and past actions
    goal: Tensor  # (B, D)
    seeds: Sequence[int]  # (B,), so that a row's noise does not depend on the rest of the batch
    chunks_left: int | None = None  # in the step budget, where there is one
    schedule: Tensor | None = None  # the last proposal's, if exactly its first chunk has been executed since
    past: Tensor | None = None  # as in `planning.context`, for a model with a context
    previous_chunk: Tensor | None = None  # (B, C), the last one executed
    steps_left: int | None = None  # in the step budget
    arrival: Tensor | None = None  # (B, n), the chances that the goal is 0, 1, … chunks away, or last, further
    wanted_chunks: int = HORIZON_CHUNKS  # A planner may give more.
    memory: Tensor | None = None  # the last proposal's


@dataclass(frozen=True)
class Proposal:
    """A planner's answer."""

    chunks: Tensor  # (B, H, C), normalised
    execute_chunks: int
    transitions: int  # calls of the predictor for one row
    latents: Tensor | None = None  # (B, H + 1, D), as imagined
    schedule: Tensor | None = None  # (B, n), the horizons that the next n replans may take without choosing
    steps: int | None = None  # where the plan is only this many steps of one chunk
    miss: Tensor | None = None  # (B,), the cost at the end of the chosen rollout, where one was taken to the goal
    memory: Tensor | None = None  # (B, M), for a planner with a `memory_size`, to which zeros mean a new episode
    revised_steps: Tensor | None = None  # (B,), the chunk's last steps that are to be planned again when they are due
    draws_nearer: Tensor | None = None  # (B,), whether the first chunk is imagined to bring the picture nearer its goal


Planner = Callable[[Query], Proposal]


class GraphPlanner(ABC):
    """A planner that draws no random numbers and reads no value back to the host, so that it exports as one graph."""

    reads_budget = False
    """Whether it must be told the budget afresh at every replan, which keeps a controller in torch."""

    @property
    def memory_size(self) -> int:
        """How many numbers of `memory` it carries from one replan to the next."""
        return 0

    @abstractmethod
    def __call__(self, query: Query) -> Proposal: ...


@dataclass(frozen=True)
class Bounds:
    """The action bounds, as normalised chunks (C,)."""

    low: Tensor
    high: Tensor

    @classmethod
    def of(cls, actions: ActionSpace, device: torch.device) -> "Bounds":
        return cls(*(torch.from_numpy(actions.held(edge)).to(device) for edge in (actions.low, actions.high)))

    def clip(self, chunks: Tensor) -> Tensor:
        return chunks.clamp(self.low, self.high)


def row_generators(query: Query) -> list[torch.Generator]:
    """One random stream for each row, on the CPU so that every device draws the same numbers."""
    return [torch.Generator().manual_seed(seed) for seed in query.seeds]
