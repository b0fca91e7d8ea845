"""Timing for the benchmarks."""

import statistics
import time
from collections.abc import Callable, Mapping
from typing import TypeVar

Key = TypeVar("Key")


def in_turns(works: Mapping[Key, Callable[[], object]], rounds: int = 7) -> dict[Key, float]:
    """Seconds a call. The works take turns of at least 0.2 s, so that a machine's changing load falls on all alike."""
    turns: dict[Key, list[float]] = {name: [] for name in works}
    for _ in range(rounds):
        for name, work in works.items():
            calls, started = 0, time.perf_counter()
            while (seconds := time.perf_counter() - started) < 0.2:
                work()
                calls += 1
            turns[name].append(seconds / calls)
    return {name: statistics.median(own) for name, own in turns.items()}


def median_seconds(work: Callable[[], object]) -> float:
    return in_turns({0: work}, 3)[0]
