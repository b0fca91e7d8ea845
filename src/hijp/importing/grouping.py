"""Deciding which episodes are siblings, and so must share a split."""

from collections import Counter

import numpy as np

from hijp.core.errors import HijpError, check_range
from hijp.core.groups import group_of
from hijp.importing.keys import Read, find_column
from hijp.importing.source import EpisodeFault, Source

_EXPORTED = "hijp_group"
_MASK_DIGITS = {"mask/valid": 8, "mask/test": 9}


class Grouping:
    """Collects a group for each episode: by a column, by runs of episodes, or else by its own actions."""

    def __init__(self, source: Source, key: str | None, size: int | None) -> None:
        if key is not None and size is not None:
            raise HijpError("--group-key and --group-size both decide the groups. Pass one of them.")
        if size is not None:
            check_range("The group size", size, 1, 10**9)
        elif key is None and _EXPORTED in source.columns:
            key = _EXPORTED
        self.key = None if key is None else find_column(source, key, "--group-key", ("numbers", "text"))
        self.size, self._source = size, source
        self._by_start = source.starts_mark_siblings and key is None and size is None
        masks = {name: set(source.subsets[name]) for name in _MASK_DIGITS if source.subsets.get(name)}
        self._masks = masks if key is None and size is None else {}
        if self._masks:
            source.note(f"The split follows {' and '.join(masks)}: training never sees those episodes.")
        elif masks:
            source.note(f"The split follows the groups, and ignores {' and '.join(masks)}.")
        if others := sorted(set(source.subsets) - {*_MASK_DIGITS, "mask/train"}):
            source.note(f"To import one of the log's subsets alone, pass --episodes one of: {', '.join(others)}.")
        self._groups: list[int] = []
        self._starts: list[int | None] = []

    def add(self, episode: int, read: Read, logged_actions: np.ndarray, start: np.ndarray | None) -> None:
        """Take the next episode, with all the rows of its actions and its first state."""
        if self.key is not None:
            if not len(values := read(self.key)):
                raise EpisodeFault(f"{self.key} has no rows")
            first = [cell.decode(errors="replace") if isinstance(cell, bytes) else cell for cell in values[0].tolist()]
            group = int(first[0]) % 2**64 if self.key == _EXPORTED else group_of(repr(first))
        elif self.size is not None:
            group = group_of(f"run {episode // self.size}")
        else:
            group = group_of(logged_actions if np.isfinite(logged_actions[-1]).all() else logged_actions[:-1])
        self._groups.append(self._masked(episode, group))
        self._starts.append(group_of(start) if self._by_start and start is not None else None)

    def _masked(self, episode: int, group: int) -> int:
        """The group with the last digit, and so the split, that the log's masks ask for."""
        digit = wanted = group % 10
        for name, episodes in self._masks.items():
            if episode in episodes:
                wanted = _MASK_DIGITS[name]
                break
            if digit == _MASK_DIGITS[name]:
                wanted = 0
        return group if wanted == digit else group // 100 * 10 + wanted

    def finish(self) -> list[int]:
        """The groups in the order added."""
        counts = Counter(start for start in self._starts if start is not None)
        shared = {start: count for start, count in counts.items() if count > 1}
        if shared and len(counts) == 1:
            self._source.note(
                "Every episode has the same start state, which is therefore not taken to mark siblings. "
                "If some are variations of one another, pass --group-key or --group-size."
            )
            return self._groups
        if shared:
            self._source.note(
                f"{sum(shared.values()):,} episodes share {len(shared):,} start states, and those that share one are "
                "kept in the same split. Pass --group-size 1 if they are unrelated."
            )
        return [start if start in shared else group for start, group in zip(self._starts, self._groups, strict=True)]
