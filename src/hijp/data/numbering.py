"""Sets of episode numbers: spelt as in `1,2,10-19`, or evenly spaced."""

import re
from collections.abc import Iterable
from itertools import groupby

import numpy as np

from hijp.core.errors import HijpError


def spell(numbers: Iterable[int]) -> str:
    runs = ([number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def brief(numbers: Iterable[int]) -> str:
    """For a message: the first few runs."""
    runs = spell(numbers).split(",")
    return ",".join(runs[:12]) + (",…" if len(runs) > 12 else "")


def parse_numbers(text: str) -> Iterable[int]:
    for part in text.replace(",", " ").split():
        match = re.fullmatch(r"(\d+)(?:-(\d+))?", part)
        if not match or int(match[1]) > int(match[2] or match[1]):
            raise HijpError(f"--episodes takes numbers and rising ranges, as in 1,2,10-19, not {part!r}.")
        yield from range(int(match[1]), int(match[2] or match[1]) + 1)


def spread(count: int, most: int) -> list[int]:
    """Up to `most` evenly spaced numbers below `count`, the first and the last among them."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int).tolist()
