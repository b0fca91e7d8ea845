"""Requests to end a run early, with its work saved."""

import math
import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class Stopped(Exception):
    """The run has saved what it can, and is to end now."""


@contextmanager
def stop_requests(max_minutes: float | None) -> Iterator[Callable[[], bool]]:
    """Yield a function that tells whether SIGTERM has come or the time is up."""
    deadline = math.inf if max_minutes is None else time.monotonic() + 60 * max_minutes

    def on_signal(*_: object) -> None:
        nonlocal deadline
        deadline = -math.inf

    may_listen = threading.current_thread() is threading.main_thread()
    before = signal.signal(signal.SIGTERM, on_signal) if may_listen else None
    try:
        yield lambda: time.monotonic() > deadline
    finally:
        if before is not None:
            signal.signal(signal.SIGTERM, before)
