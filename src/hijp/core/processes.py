"""Worker processes that use one thread each, and never outlive their parent."""

import os
import signal
import threading
import time

from loky import ProcessPoolExecutor

_ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}


def worker_pool(workers: int) -> ProcessPoolExecutor:
    """loky starts fresh processes, which a GL context needs, without running the user's script again in each."""
    return ProcessPoolExecutor(workers, initializer=_follow_parent, initargs=(os.getpid(),), env=_ONE_THREAD)


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and exit if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
