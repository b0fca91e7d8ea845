"""The pass over every episode's numbers that finds faults before any frame is decoded or any output is written."""

import hashlib
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from typing import IO

import numpy as np

from hijp.core.errors import HijpError
from hijp.core.progress import progress
from hijp.data.numbering import brief
from hijp.importing.action_checks import Discreteness
from hijp.importing.annotations import Annotations
from hijp.importing.conventions import Convention
from hijp.importing.grouping import Grouping
from hijp.importing.keys import Read, Selection
from hijp.importing.motion import measure
from hijp.importing.roles import Roles
from hijp.importing.sample import MOST_COMPARED_DIMENSIONS
from hijp.importing.source import EpisodeFault, Source, fault_in, reading
from hijp.importing.timestamps import step_s

_AUGMENTED = "hijp_augmented"
_SKIP_STEPS, _BREAK_STEPS, _BREAK_S = 1.75, 10, 2.0
"""Rows further apart than the first have skipped a step, and further than both of the others are of different takes."""


@dataclass(frozen=True)
class Numbers:
    """All of these rows of an episode but their frames."""

    episode: int
    rows: range  # T + 1 of them
    actions: np.ndarray  # (T, A)
    states: np.ndarray | None  # (T + 1, S)
    positions: np.ndarray | None  # (T + 1, A)
    inputs: dict[str, np.ndarray]  # Each (T + 1, width)
    group: int
    augmented: bool

    def part(self, rows: range) -> "Numbers":
        """Of a whole episode."""
        kept = slice(rows.start, rows.stop)
        states, positions = (None if values is None else values[kept] for values in (self.states, self.positions))
        actions, inputs = self.actions[rows.start : rows.stop - 1], {key: one[kept] for key, one in self.inputs.items()}
        return replace(self, rows=rows, actions=actions, states=states, positions=positions, inputs=inputs)

    @property
    def moving(self) -> dict[str, np.ndarray]:
        """What shows the robot's motion, each (T + 1, D): the actions, and its positions or else the states."""
        moving = {"actions": np.vstack([self.actions, self.actions[-1:]])}
        if self.positions is not None:
            return moving | {"positions": self.positions}
        if self.states is not None and self.states.shape[1] <= MOST_COMPARED_DIMENSIONS:
            return moving | {"states": self.states}
        return moving


class Survey:
    """Checks and converts episodes. Their numbers wait in the file `spool`, to be read once and fill no memory."""

    def __init__(
        self,
        source: Source,
        roles: Roles,
        convention: Convention | None,
        grouping: Grouping,
        annotations: Annotations,
        spool: IO[bytes],
    ) -> None:
        self.source, self.roles, self.annotations = source, roles, annotations
        self.episodes: list[int] = []
        self.digest = hashlib.sha256()
        self.keeps_states = roles.states is not None
        self._convention, self._grouping, self._spool = convention, grouping, spool
        self._discreteness = Discreteness(roles.actions)
        self.measured: dict[Selection, dict[int, np.ndarray]] = defaultdict(dict)
        """By column and episode, what `Motion` takes."""
        self.gaps: dict[int, np.ndarray] = {}
        """How far (A,) each episode's positions usually lie from its actions."""
        self.rates_hz: dict[int, float] = {}
        self.breaks: dict[int, list[int]] = {}
        """The rows at which an episode's clock starts anew."""
        self._paused: list[int] = []
        self._augmented: set[int] = set()
        self._offsets: dict[int, int] = {}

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
            self.source.note(f"Faulty episodes were left out ({len(faults):,}): {brief(faults)}. {first}")
        if not self.episodes:
            raise HijpError(f"No episode chosen from {self.source.path} has two frames. Import longer episodes.")
        if stepless:
            self.source.note(f"Episodes of under two frames were left out ({len(stepless):,}): {brief(stepless)}.")
        if self._paused:
            self.source.note(
                f"The timestamps skip steps in {len(self._paused):,} episodes: {brief(self._paused)}. Each row has its "
                "own frame, but a model takes such a pause for one step."
            )
        self.source.note(*self._discreteness.finish())
        self._groups = dict(zip(self.episodes, self._grouping.finish(), strict=True))
        self.annotations.finish()

    def leave_out(self, changes: dict[int, str], skip_faulty: bool, allow_changes: bool) -> None:
        """Deal with the episodes that are unlike the rest, each for its own cause."""
        if not changes:
            return
        first = f"In episode {min(changes)}, {changes[min(changes)]}."
        found = f"{len(changes):,} of {len(self.episodes):,} episodes are unlike the rest: {brief(sorted(changes))}."
        if allow_changes:
            self.source.note(f"{found} {first} They are imported as they are.")
        elif skip_faulty and len(changes) < len(self.episodes):
            self.source.note(f"{found} {first} They were left out.")
            self.episodes = [episode for episode in self.episodes if episode not in changes]
        else:
            raise HijpError(
                f"Cannot import {self.source.path}. {found} {first} Pass --skip-faulty to import the rest, "
                "--episodes to choose, or --allow-changes if the log is meant to be so."
            )

    @cached_property
    def usual_rate_hz(self) -> float | None:
        """By the rows' own timestamps."""
        return float(np.quantile(list(self.rates_hz.values()), 0.5, method="lower")) if self.rates_hz else None

    def numbers(self, episode: int) -> Numbers:
        """A sound episode, as it was logged."""
        self._spool.seek(self._offsets[episode])
        actions, states, positions = (np.load(self._spool) for _ in range(3))
        return Numbers(
            episode=episode,
            rows=range(len(actions) + 1),
            actions=actions,
            states=states if self.keeps_states else None,
            positions=positions if self.roles.position else None,
            inputs={name: np.load(self._spool) for name in self.roles.inputs},
            group=self._groups[episode],
            augmented=episode in self._augmented,
        )

    def bytes_from(self, episode: int) -> int:
        """About what the numbers of this episode and the later ones take up."""
        return self._spool.seek(0, os.SEEK_END) - self._offsets[episode]

    def _add(self, episode: int, read: Read) -> None:
        source, roles, rows = self.source, self.roles, self.source.lengths[episode]
        logged = roles.actions.take(source, read, rows - (not source.has_last_action))
        actions = _finite(logged[: rows - 1], np.float32, roles.actions)
        positions = np.empty(0)
        if joints := roles.position and roles.position.joints:
            positions = _finite(joints.take(source, read, rows), np.float32, joints)
        inputs = [_finite(column.take(source, read, rows), np.float32, column) for column in roles.inputs.values()]
        with reading(source.path):
            for camera in roles.cameras:
                if (frames := source.count_rows(episode, camera)) != rows:
                    raise EpisodeFault(f"the lengths do not match: {camera} has {frames} frames, not {rows}")
        states, times_s = self._states(episode, read), source.times_s(episode)
        self.digest.update(self.annotations.add(episode, read))
        self._grouping.add(episode, read, logged, states[0] if len(states) else None)

        self._discreteness.add(logged[: rows - 1])
        if times_s is not None and np.isfinite(times_s).all() and step_s(times_s) > 0:
            self._add_times(episode, np.diff(times_s), step_s(times_s))
        if self._convention:
            states, actions = self._convention.convert(source, states, actions)
            if not self.episodes:
                self._convention.check_replay(source, states, actions)
        else:
            read_inputs = zip(roles.inputs.values(), inputs, strict=True)
            columns = {column: values for column, values in read_inputs if column.width <= MOST_COMPARED_DIMENSIONS}
            if joints:
                columns[joints], self.gaps[episode] = positions, np.median(np.abs(actions - positions[:-1]), axis=0)
            for column, values in (columns | {roles.actions: actions}).items():
                self.measured[column][episode] = measure(values)
        self._offsets[episode] = self._spool.seek(0, os.SEEK_END)
        for array in (actions, states, positions, *inputs):
            self.digest.update(array.tobytes())
            np.save(self._spool, array)
        if _AUGMENTED in source.columns and read(_AUGMENTED).any():
            self._augmented.add(episode)
        self.episodes.append(episode)

    def _add_times(self, episode: int, steps_s: np.ndarray, usual_s: float) -> None:
        is_break = (steps_s < -usual_s) | (steps_s > max(_BREAK_STEPS * usual_s, _BREAK_S))
        is_skip = steps_s > _SKIP_STEPS * usual_s
        if is_break.any():
            self.breaks[episode] = (np.flatnonzero(is_break) + 1).tolist()
        if (is_skip & ~is_break).any():
            self._paused.append(episode)
        self.rates_hz[episode] = float(1 / np.abs(steps_s[~is_break & ~is_skip]).mean())

    def _states(self, episode: int, read: Read) -> np.ndarray:
        if (states := self.roles.states) is None:
            return np.empty(0)
        try:
            return _finite(states.take(self.source, read, self.source.lengths[episode]), np.float64, states)
        except HijpError as fault:
            if self.roles.states_required:
                raise
            if self.keeps_states:
                self.source.note(f"States, which training does not use, are left out. In episode {episode}: {fault}")
            self.keeps_states = False
            return np.empty(0)


def _finite(values: np.ndarray, dtype: type, columns: Selection) -> np.ndarray:
    with np.errstate(over="ignore"):
        values = values.astype(dtype)
    if len(bad := np.flatnonzero(~np.isfinite(values).all(axis=1))):
        raise EpisodeFault(f"{columns.text} holds NaN or infinity, first at step {bad[0]}")
    return values
