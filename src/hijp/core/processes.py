"""Worker processes that use one thread each, and never outlive their parent."""

import os
import signal
import threading
from contextlib import suppress
from functools import cache
from multiprocessing import Pipe
from typing import Any

from loky import ProcessPoolExecutor

_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}


def worker_pool(workers: int) -> ProcessPoolExecutor:
    """loky starts fresh processes, which a GL context needs, without running the user's script again in each."""
    return ProcessPoolExecutor(workers, initializer=_follow_parent, initargs=(_lifeline()[0],), env=_ONE_THREAD)


@cache
def _lifeline() -> tuple[Any, Any]:
    """A pipe that nothing writes to, and that closes when this process dies. On Windows `getppid` would not tell."""
    return Pipe(duplex=False)


def _follow_parent(lifeline: Any) -> None:
    """Leave Ctrl-C to the parent, and exit if it is killed."""

    def watch() -> None:
        with suppress(EOFError, OSError):
            lifeline.recv_bytes()
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
