"""Checking that a source's actions are continuous, and that they are all of its commands."""

import re
import shlex

import numpy as np

from hijp.core.errors import HijpError
from hijp.importing.keys import Selection, number_columns
from hijp.importing.sample import Pairs, Sample

_MOST_CHOICES = 64
_COMMAND = re.compile(r"(?i)(?<![a-z])(action|command|cmd)s?(?![a-z])")
_RESTATED = re.compile(
    r"(?i)(?<![a-z])(eef?|tcp|effector|cartesian|pose|abs|absolute|rel|relative|delta|dict|raw|original|normali[sz]ed|"
    r"prev|previous|last|next|pad|mask|index|id|time|timestamps?|annotation|token|latent|policy)(?![a-z])"
)
"""Words in the names of columns that hold the same commands in another form, or remarks on them."""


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


def check_other_commands(sample: Sample) -> None:
    """Refuse to drop a column of commands that the actions do not hold, such as a base's beside the arms'."""
    source, actions = sample.source, sample.actions
    columns = [column for column in number_columns(source, but=actions) if _COMMAND.search(column.text)]
    others = [column.text for column, pairs in sample.beside_actions(columns).items() if _says_more(pairs)]
    if restated := [key for key in others if _RESTATED.search(key)]:
        source.note(
            f"The commands are taken from {actions.text}. These columns seem to be other forms of them, and are not "
            f"used: {', '.join(restated)}. Pass --action-key to choose."
        )
    if more := [key for key in others if key not in restated]:
        raise HijpError(
            f"{source.path} has commands beside {actions.text}, which vary and are not part of it: {', '.join(more)}. "
            f"To learn them too, pass --action-key {shlex.quote(','.join([actions.text, *more]))}. To leave them out, "
            f"pass --action-key {shlex.quote(actions.text)}."
        )


def _says_more(pairs: Pairs) -> bool:
    """Whether a column varies in a way that no linear map of the actions gives."""
    actions, values = (np.concatenate(episodes) for episodes in zip(*pairs, strict=True))
    actions, values = actions - actions.mean(axis=0), values - values[0]
    values -= values.mean(axis=0)
    unexplained = values - actions @ np.linalg.lstsq(actions, values, rcond=1e-6)[0]
    return bool((unexplained.std(axis=0) > 0.05 * values.std(axis=0)).any())
