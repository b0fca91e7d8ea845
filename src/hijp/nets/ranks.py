"""Sharing one batch between the processes of a training run.

Each rank runs the costly networks on its own rows, and every rank then gets all the outputs. So a loss always sees the
whole batch: its statistics and its random draws are those of one process, for any method and any number of ranks.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor, distributed
from torch.nn import functional as F

_place: ContextVar[tuple[int, int]] = ContextVar("rank and number of ranks", default=(0, 1))


@contextmanager
def sharing_batches(rank: int, ranks: int) -> Iterator[None]:
    """Outside this block the functions below involve no other process."""
    token = _place.set((rank, ranks))
    try:
        yield
    finally:
        _place.reset(token)


def own_rows(total: int) -> slice:
    """This rank's part of a batch."""
    rank, ranks = _place.get()
    return slice(total * rank // ranks, total * (rank + 1) // ranks)


def gather(own: Tensor, total: int) -> Tensor:
    """Every rank's `own_rows` (n, ...) as one tensor (total, ...). Gradients flow back to the rank that made each."""
    if _place.get()[1] == 1:
        return own
    rows = own_rows(total)
    return _SumOverRanks.apply(F.pad(own.float(), (0, 0) * (own.ndim - 1) + (rows.start, total - rows.stop)))


def spread_rows(total: int) -> slice:
    """The rows that `spread` reads on this rank."""
    return own_rows(total) if total >= _place.get()[1] else slice(0, total)


def spread(network: Callable[..., Tensor], *inputs: Tensor | None) -> Tensor:
    """`network(*inputs)` for a network that treats rows separately, with the rows shared out between the ranks."""
    assert inputs[0] is not None
    rows = spread_rows(total := len(inputs[0]))
    if rows == slice(0, total):
        return network(*inputs)
    return gather(network(*(None if whole is None else whole[rows] for whole in inputs)), total)


def made_in_turns(
    make: Callable[[int], list[Tensor]], sizes: Sequence[int], on_progress: Callable[[int], None]
) -> list[Tensor]:
    """The tensors of `make(0)`, `make(1)`, … end to end, with `sizes` rows each. One rank makes each, for all."""
    (rank, ranks), starts, wholes = _place.get(), [0, *accumulate(sizes)], list[Tensor]()
    for first in range(0, len(sizes), ranks):
        turn = range(first, min(first + ranks, len(sizes)))
        parts = make(own := turn[rank % len(turn)])
        wholes = wholes or [part.new_empty(starts[-1], *part.shape[1:]) for part in parts]
        for whole, part in zip(wholes, parts, strict=True):
            whole[starts[own] : starts[own + 1]] = part
            for maker, number in enumerate(turn if ranks > 1 else ()):
                distributed.broadcast(whole[starts[number] : starts[number + 1]], maker)
        on_progress(starts[turn.stop])
    return wholes


def average_over_ranks(values: Tensor) -> None:
    if (ranks := _place.get()[1]) > 1:
        distributed.all_reduce(values.div_(ranks))


class _SumOverRanks(torch.autograd.Function):
    """Each rank's copy of the loss sends a gradient back, and `average_over_ranks` divides by their number."""

    @staticmethod
    def forward(context: Any, values: Tensor) -> Tensor:
        return _summed(values)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> Tensor:
        return _summed(gradient)


def _summed(values: Tensor) -> Tensor:
    distributed.all_reduce(total := values.clone(memory_format=torch.contiguous_format))
    return total
