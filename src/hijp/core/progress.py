"""Progress on standard error: a bar on a terminal, and an occasional line in a log."""

import logging
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

log = logging.getLogger("hijp")


@contextmanager
def quiet() -> Iterator[None]:
    """Hide progress and warnings, where the caller says the same in its own way."""
    level = log.level
    log.setLevel(logging.ERROR)
    try:
        yield
    finally:
        log.setLevel(level)


@contextmanager
def progress(label: str, total: int, done: int = 0) -> Iterator[Callable[..., None]]:
    """Yield `update(done, note="")`. Nothing shows unless the `hijp` logger is at level INFO."""
    started = shown = time.monotonic()
    terminal = sys.stderr.isatty()

    def update(now_done: int, note: str = "") -> None:
        nonlocal shown
        now = time.monotonic()
        if not log.isEnabledFor(logging.INFO) or (now_done < total and now - shown < (0.2 if terminal else 10)):
            return
        shown = now
        left = timedelta(seconds=round((now - started) * (total - now_done) / max(now_done - done, 1)))
        status = f"{now_done:,}/{total:,}, {left} left  {note}".rstrip()
        if terminal:
            filled = 20 * now_done // max(total, 1)
            sys.stderr.write(f"\x1b[K{label} {'━' * filled}{'╌' * (20 - filled)} {status}\r")
        else:
            log.info("%s %s", label, status)

    try:
        yield update
    finally:
        if terminal and shown > started:
            sys.stderr.write("\n")
