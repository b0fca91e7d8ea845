"""Finding the column in which a robot reports the position that its actions are targets for, joint by joint."""

import os
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from hijp.core.errors import HijpError
from hijp.core.recording import LoggedPosition
from hijp.data.spikes import lasting_range
from hijp.importing.keys import Selection, listed, number_columns, usual_states
from hijp.importing.sample import Pairs, Sample
from hijp.runtime.hijp_runtime import names_a_speed

_NOT_MEASURED = re.compile(
    r"(?i)action|target|command|cmd|ctrl|desired|goal|leader|master|teleop|next|intervention|"
    r"vel(?!s?[a-z])|velocit|speed|twist|effort|torque|force"
)
_LAGS_STEPS = (0, 1, 2, 4, 8, 16)


@dataclass(frozen=True)
class Position:
    """A column as the robot reports it, and for each action dimension the place in it that measures it."""

    column: Selection
    order: tuple[int, ...]
    is_named: bool
    """Whether the order comes from the joints' names."""
    is_input: bool = False
    """Whether the column is stored as one of the inputs, so that the actions stay absolute."""

    @classmethod
    def by_names(cls, actions: Selection, column: Selection) -> "Position":
        """In the order that the joints' names give, or else by place."""
        for wanted, found in ((actions.names, column.names), (_stems(actions.names), _stems(column.names))):
            if wanted and len(set(wanted)) == len(wanted) and all(found.count(name) == 1 for name in wanted):
                return cls(column, tuple(map(found.index, wanted)), True)
        return cls(column, tuple(range(min(actions.width, column.width))), False)

    @property
    def joints(self) -> Selection:
        """The column's values in the actions' order."""
        if self.order == tuple(range(self.column.width)):
            return self.column
        values = [(key, range(place, place + 1)) for key, part in self.column.parts for place in part]
        return Selection(tuple(values[place] for place in self.order), self.column.text)

    @property
    def logged(self) -> LoggedPosition:
        return LoggedPosition(self.column.text, self.column.width, list(self.order), list(self.column.names))


def find_position(sample: Sample, inputs: Sequence[Selection]) -> Position | None:
    """The column that plainly follows the actions, if there is one. Inputs and usual states come first."""
    source, actions = sample.source, sample.actions
    if actions.names and all(map(names_a_speed, actions.names)):
        return None
    others = sorted(number_columns(source, but=actions), key=lambda column: column.width)
    columns = dict.fromkeys([*inputs, *(state for state in usual_states(source) if len(state.parts) == 1), *others])
    likely = [column for column in columns if column.width >= actions.width and not _NOT_MEASURED.search(column.text)]
    doubt = None
    for column, pairs in sample.beside_actions(likely).items():
        if (fit := _best_fit(actions, Position.by_names(actions, column), pairs)) is None:
            continue
        position, strays = fit
        if not strays:
            source.note(
                f"The actions are targets for {column.text}{_places(position)}, which follows them closely, so a "
                "controller takes that column as its position. If that is wrong, pass --position-key another, or none."
            )
            return replace(position, is_input=column in inputs)
        doubt = doubt or (
            f"{column.text} follows the actions, but not in {actions.describe(strays)}, so it is not used. If it is "
            f"the robot's position, import with --position-key {shlex.quote(column.text)}."
        )
    if doubt:
        source.note(doubt)
    return None


def stated_position(sample: Sample, stated: Position) -> Position:
    """The user's choice of column. Where no names give its order, its values do."""
    source, actions, column = sample.source, sample.actions, stated.column
    pairs = sample.beside_actions([column] if column.width >= actions.width else []).get(column)
    if pairs and (fit := _best_fit(actions, stated, pairs)):
        stated = fit[0]
    elif column.width != actions.width and not stated.is_named:
        raise HijpError(
            f"The position {column.text} has {column.width} dimensions, but the actions have {actions.width}. "
            f"Join columns with commas, or take part of one as NAME[0:{actions.width}]: {listed(source, ('numbers',))}."
        )
    elif pairs:
        source.note(
            f"{column.text} does not follow the actions. Check that they are targets for it, in its units and order."
        )
    if places := _places(stated):
        source.note(f"The position is {column.text}{places}. A controller takes the whole column, as the log has it.")
    return stated


def _places(position: Position) -> str:
    if position.joints == position.column:
        return ""
    return f" (its values {', '.join(map(str, position.order))}, by {'name' if position.is_named else 'their motion'})"


def _stems(names: tuple[str, ...]) -> tuple[str, ...]:
    """The names without what they all begin and end with, as `.pos` or `target_`."""
    start, end = (len(os.path.commonprefix([name[::way] for name in names])) for way in (1, -1))  # noqa: RUF071
    return tuple(name[start : len(name) - end] for name in names)


def _best_fit(actions: Selection, first: Position, pairs: Pairs) -> tuple[Position, list[int]] | None:
    """The order in which the column follows most of the actions, and the dimensions that it then does not follow."""
    pairs = [(_without_spikes(sent), _without_spikes(found)) for sent, found in pairs]
    orders = [first.order]
    if not first.is_named:
        gaps = [_usual(sent[:, [dimension]] - found for sent, found in pairs) for dimension in range(actions.width)]
        nearest = np.argmin(gaps, axis=1)
        shifted = np.arange(actions.width) + int(np.median(nearest - np.arange(actions.width)))
        moves = _usual(sent - sent[0] for sent, _ in pairs) > 0  # A joint that stands still could be any other such.
        orders += [tuple(shifted.tolist())] * bool(shifted[0] >= 0 and shifted[-1] < first.column.width)
        orders += [tuple(nearest.tolist())] * bool(moves.all() and len(set(nearest.tolist())) == actions.width)
    speeds = np.array([names_a_speed(name) for name in actions.names or [""] * actions.width], bool)
    fits = []
    for order in orders:
        moves, is_close, is_alike = _following([(sent, found[:, order]) for sent, found in pairs])
        if (close := (moves & is_close).sum()) >= max((moves & ~speeds).sum() / 2, 1):
            strays = np.flatnonzero(moves & ~is_alike & ~speeds).tolist()
            is_vouched = first.is_named and close >= 3 * len(strays)  # As for a gripper that stalls on what it holds.
            fits.append((close, order, [] if is_vouched else strays))
    if not fits:
        return None
    _, order, strays = max(fits, key=lambda fit: fit[0])
    return replace(first, order=order), strays


def _without_spikes(values: np.ndarray) -> np.ndarray:
    low, high = lasting_range(values)
    return values.clip(low - 2 * (high - low), high + 2 * (high - low))


def _following(pairs: Pairs) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """By dimension: whether it moves, whether the position keeps close to it, and whether they are at least alike."""
    centres = [np.median(np.concatenate(episodes), axis=0) for episodes in zip(*pairs, strict=True)]
    spread, own_spread = (_usual(pair[side] - centres[side] for pair in pairs) for side in (0, 1))
    lags = [lag for lag in _LAGS_STEPS if lag <= min(len(sent) for sent, _ in pairs) / 4]
    gaps = [_usual(_gaps(sent[: len(sent) - lag], found[lag:]) for sent, found in pairs) for lag in lags]
    gap = np.min(gaps, axis=0)
    # Small actions are those of a parked joint, unless they are the steps by which the position travels.
    is_small = np.max([spread, own_spread, gap], axis=0) < spread.max() / 10
    are_steps = _agree((sent[:-1], np.diff(found, axis=0)) for sent, found in pairs) & (own_spread > 2 * spread)
    is_parked = (spread <= 1e-6 * spread.max()) | (is_small & ~are_steps)
    is_correlated = _agree((sent - sent.mean(axis=0), found - found.mean(axis=0)) for sent, found in pairs)
    return ~is_parked, gap < spread / 2, (gap < spread) | is_correlated


def _gaps(targets: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Angles that lie a whole turn apart are the same."""
    gaps = np.abs(targets - positions)
    return np.min([np.abs(gaps - turn) for turn in (0, 2 * np.pi, 360)], axis=0)


def _usual(episodes: Iterable[np.ndarray]) -> np.ndarray:
    """The mean size (D,) of the values (T, D) in the median episode."""
    return np.median([np.abs(values).mean(axis=0) for values in episodes], axis=0)


def _agree(pairs: Iterable[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """Whether (D,) the two series (T, D) point the same way in the median episode."""
    cosines = [(one * other).sum(0) / np.sqrt((one**2).sum(0) * (other**2).sum(0) + 1e-60) for one, other in pairs]
    return np.median(cosines, axis=0) > 0.5
