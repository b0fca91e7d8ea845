"""A few episodes' numbers, from which an import tells what its columns mean."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache, partial
from itertools import chain, islice

import numpy as np

from hijp.core.errors import HijpError
from hijp.data.numbering import spread
from hijp.importing.keys import Selection
from hijp.importing.source import Source

MOST_COMPARED_DIMENSIONS = 256
_EPISODES, _ROWS = 12, 2000

Pairs = list[tuple[np.ndarray, np.ndarray]]
"""For some episodes, the actions (T, A) and the same rows (T, width) of another column."""


class Sample:
    """Evenly spaced episodes. A fault is passed over here, and reported if that column is imported."""

    def __init__(self, source: Source, episodes: Sequence[int], actions: Selection) -> None:
        self.source, self.actions, self._episodes = source, actions, episodes

    def beside_actions(self, columns: Sequence[Selection]) -> dict[Selection, Pairs]:
        """For each of the columns that is narrow enough to compare, the episodes in which it is sound."""
        found: dict[Selection, Pairs] = {}
        columns = [column for column in columns if max(column.width, self.actions.width) <= MOST_COMPARED_DIMENSIONS]
        for actions, others in islice(self._read(columns), _EPISODES if columns else 0):
            for column, values in others.items():
                found.setdefault(column, []).append((actions, values))
        return found

    def _read(self, columns: Sequence[Selection]) -> Iterator[tuple[np.ndarray, dict[Selection, np.ndarray]]]:
        source, episodes = self.source, self._episodes
        for place in dict.fromkeys(chain(spread(len(episodes), _EPISODES), range(len(episodes)))):
            read, rows = cache(partial(source.values, episodes[place])), source.lengths[episodes[place]]
            taken = {}
            for column in (self.actions, *columns) if rows > 2 else ():
                with suppress(HijpError):
                    values = column.take(source, read, len(read(column.parts[0][0])))[: min(rows - 1, _ROWS)]
                    if len(values) == min(rows - 1, _ROWS) and np.isfinite(values).all():
                        taken[column] = values.astype(np.float64)
                if not taken:
                    break
            if taken:
                yield taken.pop(self.actions), taken
