"""Groups: episodes that share a source, and so must share a split."""

import hashlib

import numpy as np


def group_of(source: np.ndarray | str) -> int:
    """The 64-bit group of an episode, from a name or from its source's actions (T, A) as they were logged.

    Actions are hashed as float32, so that one demonstration has one group in every file format that holds it.
    """
    content = source.encode() if isinstance(source, str) else np.asarray(source, "<f4").tobytes()
    return int.from_bytes(hashlib.sha256(content).digest()[:8], "little")
