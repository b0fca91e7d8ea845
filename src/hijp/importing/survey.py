"""The pass over every episode's numbers that finds faults before any frame is decoded or any output is written."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import IO

import numpy as np

from hijp.core.errors import HijpError
from hijp.core.progress import progress
from hijp.data.numbering import brief
from hijp.importing.action_checks import Discreteness, Tracking
from hijp.importing.conventions import Convention
from hijp.importing.grouping import Grouping
from hijp.importing.keys import Read, Selection
from hijp.importing.source import EpisodeFault, Parts, Source, fault_in, reading
from hijp.importing.timestamps import step_s
from hijp.importing.wrapping import Wrapping

_AUGMENTED = "hijp_augmented"


@dataclass(frozen=True)
class Roles:
    """Which columns are what. States that nobody asked for are kept only if they are sound."""

    cameras: list[str]
    actions: Selection
    states: Selection | None
    positions: Selection | None
    inputs: dict[str, Selection]
    states_required: bool

    @property
    def readings(self) -> Parts:
        """The numbers that need a row after the last action."""
        selections = (self.states if self.states_required else None, self.positions, *self.inputs.values())
        return [part for selection in selections if selection for part in selection.parts]


@dataclass(frozen=True)
class Numbers:
    """All of an episode but its frames."""

    episode: int
    actions: np.ndarray  # (T, A)
    states: np.ndarray | None  # (T + 1, S)
    positions: np.ndarray | None  # (T + 1, A)
    inputs: dict[str, np.ndarray]  # Each (T + 1, width)
    group: int
    augmented: bool


class Survey:
    """Checks and converts episodes. Their numbers wait in the file `spool`, to be read once and fill no memory."""

    def __init__(
        self, source: Source, roles: Roles, convention: Convention | None, grouping: Grouping, spool: IO[bytes]
    ) -> None:
        self.source, self.roles = source, roles
        self.episodes: list[int] = []
        self.notes: list[str] = []
        self.digest = hashlib.sha256()
        self.keeps_states = roles.states is not None
        self._convention, self._grouping, self._spool = convention, grouping, spool
        self._discreteness = Discreteness(roles.actions)
        self._tracking = None if convention else Tracking(source, roles.actions, roles.positions)
        self.wrapping = Wrapping(roles.actions)
        self._paused: list[int] = []
        self._augmented: list[bool] = []
        self._offsets = [0]

    def run(self, episodes: Sequence[int], skip_faulty: bool) -> None:
        faults: dict[int, str] = {}
        stepless = [episode for episode in episodes if self.source.lengths[episode] < 2]
        with progress("checking", len(episodes)) as update:
            for done, episode in enumerate(episodes, 1):
                try:
                    if self.source.lengths[episode] >= 2:
                        self._add(episode, cache(partial(self.source.values, episode)))
                except HijpError as error:
                    if not (isinstance(error, EpisodeFault) or skip_faulty or self.episodes):
                        raise  # It may be a fault of the whole log.
                    faults[episode] = fault_in(episode, error)
                update(done)
        if faults:
            first = faults[min(faults)]
            if not (skip_faulty and self.episodes):
                others = f" Of {len(episodes):,}, {len(faults):,} are faulty: {brief(faults)}." * (len(faults) > 1)
                remedy = ", or pass --skip-faulty to import the rest" if self.episodes else ""
                raise HijpError(f"Cannot import {self.source.path}. {first}{others} Repair the data{remedy}.")
            self._note(f"Faulty episodes were left out ({len(faults):,}): {brief(faults)}. {first}")
        if not self.episodes:
            raise HijpError(f"No episode chosen from {self.source.path} has two frames. Import longer episodes.")
        if stepless:
            self._note(f"Episodes of under two frames were left out ({len(stepless):,}): {brief(stepless)}.")
        if self._paused:
            self._note(
                f"The timestamps skip steps in {len(self._paused):,} episodes: {brief(self._paused)}. Each row has its "
                "own frame, but a model takes such a pause for one step."
            )
        self._groups, group_notes = self._grouping.finish()
        self._note(*self._discreteness.finish(), *group_notes)
        if self._tracking:
            self._note(*self.wrapping.notes(), *self._tracking.finish(bool(self.wrapping.turns)))

    def numbers(self, first: int) -> Iterator[Numbers]:
        """The sound episodes, from the `first`-th on."""
        self._spool.seek(self._offsets[first])
        for place in range(first, len(self.episodes)):
            actions, states, positions = (np.load(self._spool) for _ in range(3))
            if self.roles.positions:
                self.wrapping.unwrap(actions, positions)
            yield Numbers(
                episode=self.episodes[place],
                actions=actions,
                states=states if self.keeps_states else None,
                positions=positions if self.roles.positions else None,
                inputs={name: np.load(self._spool) for name in self.roles.inputs},
                group=self._groups[place],
                augmented=self._augmented[place],
            )

    def bytes_from(self, first: int) -> int:
        """About what the numbers of these episodes take up."""
        return self._offsets[-1] - self._offsets[first]

    def _add(self, episode: int, read: Read) -> None:
        source, roles, rows = self.source, self.roles, self.source.lengths[episode]
        logged = roles.actions.take(source, read, rows - (not source.has_last_action))
        actions = _finite(logged[: rows - 1], np.float32, roles.actions)
        positions = np.empty(0)
        if roles.positions:
            positions = _finite(roles.positions.take(source, read, rows), np.float32, roles.positions)
        inputs = [_finite(each.take(source, read, rows), np.float32, each) for each in roles.inputs.values()]
        with reading(source.path):
            for camera in roles.cameras:
                if (frames := source.count_rows(episode, camera)) != rows:
                    raise EpisodeFault(f"the lengths do not match: {camera} has {frames} frames, not {rows}")
        states, times_s = self._states(episode, read), source.times_s(episode)
        self._grouping.add(episode, read, logged, states[0] if len(states) else None)

        self._discreteness.add(logged[: rows - 1])
        if self._tracking:
            self._tracking.add(actions, read)
            self.wrapping.add(actions, positions if roles.positions else None)
        if times_s is not None and np.diff(times_s).max() > 1.75 * step_s(times_s) > 0:
            self._paused.append(episode)
        if self._convention:
            states, actions, notes = self._convention.convert(states, actions)
            self._note(*notes, None if self.episodes else self._convention.doubt(states, actions))
        for array in (actions, states, positions, *inputs):
            self.digest.update(array.tobytes())
            np.save(self._spool, array)
        self._offsets.append(self._spool.seek(0, os.SEEK_END))
        self._augmented.append(_AUGMENTED in source.columns and bool(read(_AUGMENTED).any()))
        self.episodes.append(episode)

    def _states(self, episode: int, read: Read) -> np.ndarray:
        if (states := self.roles.states) is None:
            return np.empty(0)
        try:
            return _finite(states.take(self.source, read, self.source.lengths[episode]), np.float64, states)
        except HijpError as fault:
            if self.roles.states_required:
                raise
            if self.keeps_states:
                self._note(f"States, which training does not use, are left out. In episode {episode}: {fault}")
            self.keeps_states = False
            return np.empty(0)

    def _note(self, *texts: str | None) -> None:
        self.notes += [text for text in texts if text and text not in self.notes]


def _finite(values: np.ndarray, dtype: type, columns: Selection) -> np.ndarray:
    with np.errstate(over="ignore"):
        values = values.astype(dtype)
    if len(bad := np.flatnonzero(~np.isfinite(values).all(axis=1))):
        raise EpisodeFault(f"{columns.text} holds NaN or infinity, first at step {bad[0]}")
    return values
