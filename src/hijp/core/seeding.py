"""Random streams named by seed, purpose and position, so that resuming and parallelism change nothing."""

import hashlib

import numpy as np


def derive_seed(seed: int, *names: str | int) -> int:
    """A 63-bit seed for the stream with these names, such as `(seed, "batch", step)`."""
    text = "/".join(str(part) for part in (seed, *names))
    return int.from_bytes(hashlib.blake2b(text.encode(), digest_size=8).digest(), "little") >> 1


def stream(seed: int, *names: str | int) -> np.random.Generator:
    """The NumPy generator of the stream with these names."""
    return np.random.default_rng(derive_seed(seed, *names))
