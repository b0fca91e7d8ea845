"""Sets of episode numbers, as `1,2,10-19` spells them."""

import re
from collections.abc import Iterable
from itertools import groupby

from hijp.core.errors import HijpError
from hijp.importing.source import Source


def choose_episodes(source: Source, episodes: str | Iterable[int] | None) -> list[int]:
    """The numbers asked for, in order and once each. By default, all that the source lists."""
    if episodes is None:
        return list(source.lengths)
    chosen = set()
    for number in _parse(episodes) if isinstance(episodes, str) else episodes:
        if number not in source.lengths:
            raise HijpError(f"{source.path} has no episode {number}. Choose from: {brief(source.lengths)}.")
        chosen.add(int(number))
    if not chosen:
        raise HijpError("No episodes were chosen. Name some, as in --episodes 1,2,10-19, or leave that out for all.")
    return sorted(chosen)


def spell(numbers: Iterable[int]) -> str:
    runs = ([number for _, number in run] for _, run in groupby(enumerate(numbers), lambda pair: pair[1] - pair[0]))
    return ",".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


def brief(numbers: Iterable[int]) -> str:
    """For a message: the first few runs."""
    runs = spell(numbers).split(",")
    return ",".join(runs[:12]) + (",…" if len(runs) > 12 else "")


def _parse(text: str) -> Iterable[int]:
    for part in text.replace(",", " ").split():
        match = re.fullmatch(r"(\d+)(?:-(\d+))?", part)
        if not match or int(match[1]) > int(match[2] or match[1]):
            raise HijpError(f"--episodes takes numbers and rising ranges, as in 1,2,10-19, not {part!r}.")
        yield from range(int(match[1]), int(match[2] or match[1]) + 1)
