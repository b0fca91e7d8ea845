"""Running out of memory, as an error that the user can act on."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from hijp.core.errors import HijpError

# On a CPU and on MPS torch raises a plain RuntimeError, and only its text tells.
_OUT_OF_MEMORY = re.compile(r"out of memory|can(?:'t|not) allocate memory|not enough memory|bad_alloc", re.IGNORECASE)


def is_out_of_memory(error: Exception) -> bool:
    return isinstance(error, MemoryError) or bool(_OUT_OF_MEMORY.search(str(error)))


@contextmanager
def enough_memory(work: str, remedy: str) -> Iterator[None]:
    try:
        yield
    except (MemoryError, RuntimeError, OSError) as error:
        if not is_out_of_memory(error):
            raise
        raise HijpError(f"There is not enough memory to {work}. {remedy}") from error
