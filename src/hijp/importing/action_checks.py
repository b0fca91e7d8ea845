"""Telling what kind of actions a source holds: discrete ones, or absolute positions."""

from collections import defaultdict
from contextlib import suppress

import numpy as np

from hijp.core.errors import HijpError
from hijp.importing.keys import Read, Selection, select
from hijp.importing.source import Source

_TRACKED_EPISODES = 8
_CLOSE_SHARE = 0.25
_MOST_CHOICES = 64


class Discreteness:
    """Watches for actions that are all whole numbers."""

    def __init__(self, actions: Selection) -> None:
        self._actions = actions
        self._integers = self._whole = True
        self._low, self._high = np.inf, -np.inf

    def add(self, actions: np.ndarray) -> None:
        """Take an episode's actions (T, A) in their stored dtype."""
        self._integers &= actions.dtype.kind != "f"
        self._whole &= bool(actions.dtype.kind != "f" or (actions % 1 == 0).all())
        self._low, self._high = min(self._low, float(actions.min())), max(self._high, float(actions.max()))

    def finish(self) -> list[str]:
        """Refuse integers that look like choices. A servo's ticks, or choices stored as floats, get a note."""
        found = f"{self._actions.text} holds only whole numbers, from {self._low:g} to {self._high:g}"
        few = self._high - self._low < _MOST_CHOICES
        if self._integers and few:
            raise HijpError(
                f"The actions are discrete: {found}, and hijp plans continuous ones. Pass --action-key a continuous "
                "column, or map each choice to a vector and use hijp.DatasetWriter."
            )
        if self._integers or (self._whole and few):
            return [f"{found}. They are treated as continuous, which is wrong for discrete choices."]
        return []


class Tracking:
    """Measures, on the first episodes, how closely columns of the actions' size follow the actions."""

    def __init__(self, source: Source, actions: Selection, positions: Selection | None) -> None:
        self._source, self._positions = source, positions
        own = {key for key, _ in actions.parts}
        self._candidates = [positions] if positions else []
        for key, column in source.columns.items() if positions is None else ():
            if column.kind == "numbers" and column.width >= actions.width and key not in own and "action" not in key:
                with suppress(HijpError):
                    self._candidates.append(select(source, f"{key}[0:{actions.width}]", "--position-key"))
        self._candidates.sort(key=lambda each: "[" in each.text)
        self._actions: list[np.ndarray] = []
        self._squared_gaps: dict[str, float] = defaultdict(float)

    def add(self, actions: np.ndarray, read: Read) -> None:
        """Take an episode's actions (T, A)."""
        if len(self._actions) == _TRACKED_EPISODES:
            return
        self._actions.append(actions)
        for candidate in self._candidates:
            try:
                gaps = candidate.take(self._source, read, len(actions) + 1)[:-1].astype(np.float64) - actions
                self._squared_gaps[candidate.text] += np.square(gaps).sum()
            except HijpError:  # A column that nobody asked for must not stop the import.
                self._squared_gaps[candidate.text] = np.nan

    def finish(self, wraps: bool) -> list[str]:
        """A warning if there is a position column that was not named, or if the one named does not fit."""
        actions = np.concatenate(self._actions, dtype=np.float64)
        spread = np.square(actions - actions.mean(axis=0)).sum()
        if self._positions:
            if wraps or self._squared_gaps[self._positions.text] <= spread:
                return []
            return [
                f"The actions are further from {self._positions.text} than from their own mean. "
                "Check that they are absolute positions, in the same units and order."
            ]
        if not (close := {text: gap for text, gap in self._squared_gaps.items() if gap < _CLOSE_SHARE * spread}):
            return []
        best = min(close, key=close.__getitem__)
        return [
            f"The actions look like absolute positions, since {best} follows them closely. To learn them relative to "
            f"it, import with --position-key {repr(best) if '[' in best else best}."
        ]
