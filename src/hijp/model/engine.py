"""Running a method's networks for its controllers: as traced graphs where onnxruntime is installed, else in torch."""

import math
from collections.abc import Callable, Hashable
from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from typing import Any, TypeVar

import numpy as np
import torch
from torch import Tensor

from hijp.core.errors import HijpError
from hijp.core.images import as_frames
from hijp.methods.base import Method
from hijp.model.facts import stream_facts
from hijp.model.tracing import TRACING, Function, to_onnx
from hijp.planning.base import HORIZON_CHUNKS, GraphPlanner, Planner, Query
from hijp.planning.cem import CemPlanner
from hijp.planning.controller import Traced
from hijp.planning.deciding import Decider
from hijp.runtime.hijp_runtime import Graph, Streams

Made = TypeVar("Made")
_VALUES_AT_ONCE = 32 * 64 * 64 * 3


@cache
def has_fast_path() -> bool:
    return all(map(find_spec, ("onnx", "onnxruntime")))


class Engine:
    """Graphs are traced on first use, with the weights as they are then."""

    def __init__(self, method: Method, fast: bool = True) -> None:
        self.method, self.device, goal = method, method.device, method.typical_goal
        self.facts = stream_facts(method)
        goals = {label: frame.numpy() for label, frame in method.goals.items()}
        self.streams = Streams(self.facts, HijpError, as_frames, None if goal is None else goal.numpy(), goals)
        self.is_fast = fast and self.device.type == "cpu" and method.context_frames == 1 and has_fast_path()
        self._frames_at_once = frames_at_once(method)
        self._made: dict[Any, Any] = {}
        self._last_goal = np.empty(0), (np.empty(0), np.empty(0))

    def __reduce__(self) -> tuple[Any, ...]:
        return Engine, (self.method, self.is_fast)  # A copy traces its own graphs.

    def look(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The latents (N, D) of frames (N, V·H, W, 3), and their strangeness (N,)."""
        if len(frames) > (count := self._frames_at_once):
            parts = zip(
                *(self.look(frames[start : start + count]) for start in range(0, len(frames), count)), strict=True
            )
            return tuple(map(np.concatenate, parts))  # type: ignore[return-value]
        if graph := self.look_graph():
            seen = graph(len(frames), frames=frames)
            return seen["latents"], seen["strangeness"]
        with torch.inference_mode():
            latents, strangeness = self.method.encoder.look(torch.from_numpy(frames).to(self.device))
        return latents.cpu().numpy(), strangeness.cpu().numpy()

    def look_at_goal(self, frames: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """A loop around `Model.plan` gives the same goal again and again."""
        last = self._last_goal
        if not (self.is_fast and np.array_equal(frames, last[0])):
            self._last_goal = last = frames, self.look(frames)
        return last[1]

    def look_graph(self) -> Graph | None:
        def look(frames: Tensor) -> dict[str, Tensor]:
            return dict(zip(("latents", "strangeness"), self.method.encoder.look(frames), strict=True))

        if not (self.is_fast and self.method.encoder.traceable):
            return None
        shape = (2, *self.method.spec.frame_shape)
        return self._once("look", lambda: self._trace(look, frames=torch.zeros(shape, dtype=torch.uint8)))

    def decider(self, planner: Planner) -> Decider:
        """CEM, which cannot be one graph, gets each of its iterations as one."""

        def make() -> tuple[Decider, Planner]:
            own = planner
            if self.is_fast and isinstance(planner, CemPlanner) and self.method.encoder.traceable:
                own = replace(planner, traced_refit=self._traced_refit(planner))
            return self.method.decider(own), planner  # It keeps the id in use.

        return self._once((id(planner), "decider"), make)[0]

    def traced(self, planner: Planner, wanted_chunks: int) -> Traced | None:
        if not (self.is_fast and isinstance(planner, GraphPlanner)):
            return None
        chunks = min(wanted_chunks, HORIZON_CHUNKS)
        return self._once((id(planner), chunks), lambda: self._trace_planner(self.decider(planner), chunks))

    def _once(self, key: Hashable, make: Callable[[], Made]) -> Made:
        if key not in self._made:
            with TRACING:
                self._made[key] = self._made.get(key) or make()
        return self._made[key]

    def _trace_planner(self, decider: Decider, wanted_chunks: int) -> Traced:
        examples, proposals = self._examples(), []
        if isinstance(decider.planner, GraphPlanner) and (size := decider.planner.memory_size):
            examples["memory"] = torch.zeros(2, size)

        def decide(latent: Tensor, goal: Tensor, turn: Tensor | None = None, **own: Tensor) -> dict[str, Tensor]:
            query = Query(latent, goal, (), schedule=turn, wanted_chunks=wanted_chunks, memory=own.pop("memory", None))
            fields, proposal = decider(query, **own)
            proposals.append(proposal)
            unused = ["schedule"] * (turn is not None) + ["latents"] * (wanted_chunks < HORIZON_CHUNKS)
            return {name: each for name, each in fields.items() if name not in unused and each.numel()}

        graphs = {"plan": self._trace(decide, **examples)}
        first = proposals[0]
        if first.schedule is not None and first.schedule.numel():
            graphs["follow"] = self._trace(decide, **examples, turn=first.schedule[:, :1])
        return Traced(graphs, first.chunks.shape[1], first.execute_chunks, first.transitions)

    def _traced_refit(self, planner: CemPlanner) -> Callable[..., tuple[Tensor, ...]]:
        def refit(state: Tensor, goal: Tensor, draws: Tensor) -> dict[str, Tensor]:
            return dict(zip(("deviation", "mean"), planner.refit(state, goal, None, draws), strict=True))

        def run(state: Tensor, goal: Tensor, _: None, draws: Tensor) -> tuple[Tensor, ...]:
            found = graph(len(state) * planner.samples, state=state.numpy(), goal=goal.numpy(), draws=draws.numpy())
            return tuple(map(torch.from_numpy, found.values()))

        latent, goal, *own = self._examples().values()
        draws = torch.zeros(2, planner.samples, planner.horizon_chunks, self.method.spec.actions.chunk_size)
        graph = self._trace(refit, state=self.method.decider(planner).state(latent, *own), goal=goal, draws=draws)
        return run

    def _examples(self) -> dict[str, Tensor]:
        spec, size = self.method.spec, self.method.encoder.latent_size
        shapes = {"latent": [size], "goal": [size], "readings": [spec.reading_size]}
        shapes |= {"past_actions": [spec.past_steps, spec.actions.size], "known": [1]}
        return {name: torch.zeros(2, *shape) for name, shape in shapes.items()}

    def _trace(self, function: Function, **examples: Tensor) -> Graph:
        return Graph(to_onnx(self.method, function, examples), torch.get_num_threads())


def frames_at_once(method: Method) -> int:
    """As many as keep a CPU's activations in its cache."""
    return max(1, _VALUES_AT_ONCE // math.prod(method.spec.frame_shape)) if method.device.type == "cpu" else 256


@torch.no_grad()
def encode_frames(method: Method, frames: np.ndarray) -> Tensor:
    """Encode any number of frames (N, V·H, W, 3) of the model's size in torch, a slice at a time."""
    count = frames_at_once(method)
    slices = (frames[start : start + count] for start in range(0, len(frames), count))
    return torch.cat([method.encoder(torch.from_numpy(part.copy()).to(method.device)) for part in slices])
