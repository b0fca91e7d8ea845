"""CUDA graphs for the planners, whose small kernels take longer to launch than to run."""

import math
from collections import Counter
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

_CALLS_BEFORE_CAPTURE = 3
_MAX_GRAPHS = 32
_MAX_INPUT_NUMBERS = 1 << 22  # A graph keeps its memory, and on more than this its kernels outlast their launches.

Tensors = tuple[Tensor, ...]


class Graphed:
    """Calls a function from tensors, or None, to a tuple of tensors. It must not read any value back to the host.

    On CUDA, shapes that keep coming are captured once and replayed. Elsewhere the function is simply called.
    """

    def __init__(self, function: Callable[..., Tensors]) -> None:
        self._function = function
        self._calls: Counter[tuple] = Counter()
        self._graphs: dict[tuple, tuple[Any, list[Tensor | None], Tensors]] = {}

    def __call__(self, first: Tensor, *rest: Tensor | None) -> Tensors:
        inputs = (first, *rest)
        numbers = sum(each.numel() for each in inputs if each is not None) if first.is_cuda else math.inf
        if numbers > _MAX_INPUT_NUMBERS or not torch.is_inference_mode_enabled():
            return self._function(*inputs)
        shapes = tuple(None if each is None else each.shape for each in inputs)
        if shapes not in self._graphs:
            self._calls[shapes] += 1
            if self._calls[shapes] <= _CALLS_BEFORE_CAPTURE or len(self._graphs) >= _MAX_GRAPHS:
                return self._function(*inputs)
            self._graphs[shapes] = self._capture([None if each is None else each.clone() for each in inputs])
        graph, slots, outputs = self._graphs[shapes]
        for slot, each in zip(slots, inputs, strict=True):
            if slot is not None and each is not None:
                slot.copy_(each)
        graph.replay()
        return tuple(output.clone() for output in outputs)

    def _capture(self, slots: list[Tensor | None]) -> tuple[Any, list[Tensor | None], Tensors]:
        side = torch.cuda.Stream()  # torch asks for a warm-up on another stream.
        side.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(side):
            self._function(*slots)
        torch.cuda.current_stream().wait_stream(side)
        # The graphs can share their memory, since each one's outputs are copied before another runs.
        pool = next((earlier.pool() for earlier, _, _ in self._graphs.values()), None)
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph(), pool):
            outputs = self._function(*slots)
        return graph, slots, outputs
