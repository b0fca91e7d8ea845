"""The takes that a dataset gets from a log's episodes: mended, cut where they were joined, and trimmed of pauses."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from hijp.core.progress import progress
from hijp.core.recording import Wrap
from hijp.data.numbering import brief
from hijp.importing.cutting import find_joins, steady_rows, still_rows
from hijp.importing.motion import Motion, measure
from hijp.importing.pictures import Camera
from hijp.importing.quaternions import Quaternion, find_flipping
from hijp.importing.survey import Numbers, Survey
from hijp.importing.wrapping import Wrapping, describe_wraps, unwrap
from hijp.runtime.hijp_runtime import names_a_speed

_FEWEST_ROWS = 5
_POSITION_MARGINS = 2.5  # A robot may still be settling on its target.


class Takes:
    """`episodes` and `rows` say where each take lies in the log. Before `mend`, the takes are its whole episodes."""

    def __init__(self, survey: Survey, cameras: Sequence[Camera]) -> None:
        self.survey, self.source, self.cameras = survey, survey.source, cameras
        self.episodes = list(survey.episodes)
        self.rows = [range(self.source.lengths[episode]) for episode in self.episodes]
        self.wraps: list[Wrap] = []
        self._quaternions: list[Quaternion] = []
        self._motions: dict[str, Motion] = {}
        self._mended: dict[str, dict[int, list[int]]] = defaultdict(dict)
        """For each kind of repair and each episode, the dimensions that needed it."""

    def numbers(self, first: int = 0) -> Iterator[Numbers]:
        """From the `first`-th take on, as they are stored."""
        position = self.survey.roles.position
        for episode, rows in zip(self.episodes[first:], self.rows[first:], strict=True):
            numbers = self._whole(episode)
            if position and position.is_input:
                numbers.inputs[position.column.text][:, position.order] = numbers.positions
                numbers = replace(numbers, positions=None)
            yield numbers.part(rows)

    def mend(self, chunk_steps: int, keep_pauses: bool) -> None:
        """Work out the repairs and the cuts, and note each."""
        survey, actions = self.survey, self.survey.roles.actions
        has_position, wrapping, measured = bool(survey.roles.position), Wrapping(actions.width), defaultdict(list)
        self._quaternions = find_flipping(self._poses, actions.width)
        for numbers in map(self._whole, self.episodes):
            wrapping.add(numbers.actions, numbers.positions)
        wraps = wrapping.finish()
        self.wraps = wraps if has_position else []
        self.source.note(*(quaternion.describe(actions, has_position) for quaternion in self._quaternions))
        self.source.note(*describe_wraps(wraps, actions, has_position))
        for episode in self.episodes:
            for name, values in self._whole(episode).moving.items():
                measured[name].append(measure(values))
        self._motions = {name: Motion(episodes) for name, episodes in measured.items()}
        self._split()
        if not keep_pauses:
            self._trim(chunk_steps)
        for repair, found in self._mended.items():
            dimensions = sorted({dimension for needed in found.values() for dimension in needed})
            which = "every dimension" if len(dimensions) == actions.width > 1 else actions.describe(dimensions)
            self.source.note(repair.format(where=f"{which}, in {len(found):,} episodes ({brief(found)})"))

    def _poses(self) -> Iterator[np.ndarray]:
        for numbers in map(self.survey.numbers, self.episodes):
            yield from (values for values in (numbers.positions, numbers.actions) if values is not None)

    def _whole(self, episode: int) -> Numbers:
        """With the repairs that have been worked out so far."""
        numbers = self.survey.numbers(episode)
        for quaternion in self._quaternions:
            quaternion.align(numbers.actions)
        if (positions := numbers.positions) is not None:
            for quaternion in self._quaternions:
                quaternion.align(positions)
            unwrap(self.wraps, numbers.actions, positions)
        if not self._motions:
            return numbers
        for name, values in (("actions", numbers.actions), ("positions", positions)):
            if values is not None:
                repair = f"The {name} have spikes far outside their other values in {{where}}. Each is interpolated."
                self._record(repair, episode, self._motions[name].mend_spikes(values))
        if positions is not None:
            # A real target lies at least as far from the position as the robot then moves.
            leads, moves = (np.abs(ahead - positions[:-1]).mean(axis=0) for ahead in (numbers.actions, positions[1:]))
            copies = np.flatnonzero(leads < moves / 4)
            numbers.actions[:, copies] = positions[1:, copies]
            repair = "The actions only copy their row's position in {where}, so the next row's position is the target."
            self._record(repair, episode, copies)
        return numbers

    def _record(self, repair: str, episode: int, dimensions: np.ndarray) -> None:
        if len(dimensions):
            self._mended[repair][episode] = dimensions.tolist()

    def _split(self) -> None:
        usual_rows, takes, joined = float(np.median(list(map(len, self.rows)))), [], []
        name = next(name for name in ("positions", "states", "actions") if name in self._motions)
        with progress("looking for joins", len(self.episodes)) as update:
            for done, (episode, rows) in enumerate(zip(self.episodes, self.rows, strict=True), 1):
                values = self._whole(episode).moving[name]
                joins = find_joins(self.cameras, episode, values, self._motions[name], usual_rows)
                ends = sorted({0, *joins, *self.survey.breaks.get(episode, ()), len(rows)})
                parts = [range(*pair) for pair in pairwise(ends) if pair[1] - pair[0] >= _FEWEST_ROWS] or [rows]
                takes += [(episode, part) for part in parts]
                joined += [episode] * (parts != [rows])
                update(done)
        self.episodes, self.rows = [episode for episode, _ in takes], [rows for _, rows in takes]
        if joined:
            self.source.note(
                f"The recording breaks off and starts anew within {len(joined):,} episodes ({brief(joined)}), as where "
                "takes were joined. They are split there."
            )

    def _trim(self, chunk_steps: int) -> None:
        """A pause of under half a chunk cannot hold a policy. Half a chunk of rest stays at the end, to teach it."""
        shortest, rest = max(chunk_steps // 2, 4), chunk_steps // 2
        has_speeds = any(map(names_a_speed, self.survey.roles.actions.names))
        margins = {"actions": self._motions["actions"].still_margin}
        if "positions" in self._motions:
            margins["positions"] = _POSITION_MARGINS * self._motions["positions"].still_margin
        kept, steps = [], Counter[str]()
        with progress("looking for pauses", len(self.episodes)) as update:
            for done, (episode, rows) in enumerate(zip(self.episodes, self.rows, strict=True), 1):
                moving = self._whole(episode).part(rows).moving
                scaled = np.hstack([moving[name] / margin for name, margin in margins.items()])
                before, after = steady_rows(scaled), steady_rows(scaled[::-1])
                # A steady speed is no pause, which only the pictures show. They also show an object that still falls.
                if before >= shortest and (has_speeds or "positions" not in margins):
                    before = still_rows(self.cameras, episode, rows[:before], from_end=False)
                before *= before >= shortest
                if after >= 2 * shortest and before < len(rows):
                    after = still_rows(self.cameras, episode, rows[max(len(rows) - after, before) :], from_end=True)
                after = (after - 1 - rest) * (after >= 2 * shortest)
                kept.append(rows[before : len(rows) - after])
                steps += Counter(before=before, after=after) if len(kept[-1]) > 1 else Counter()
                update(done)
        if not (places := [place for place, rows in enumerate(kept) if len(rows) > 1]):
            return
        if steps:
            self.source.note(
                f"Pauses were trimmed: {steps['before']:,} steps before the takes and {steps['after']:,} after them. "
                "Pass --keep-pauses to keep them."
            )
        if still := [episode for episode, rows in zip(self.episodes, kept, strict=True) if len(rows) < 2]:
            self.source.note(f"Takes in which the robot never moves were left out ({len(still):,}): {brief(still)}.")
        self.episodes, self.rows = [self.episodes[place] for place in places], [kept[place] for place in places]
