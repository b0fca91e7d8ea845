"""Draws the recipe's one kind of batch, with every kind of goal, in torch and on the device."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hijp.core.errors import HijpError
from hijp.core.specs import DataSpec
from hijp.data.dataset import Dataset
from hijp.methods.batches import Transitions
from hijp.nets.chance import Chance
from hijp.recipe.config import HORIZON_CHUNKS, RecipeConfig
from hijp.recipe.endings import OUTLINE_FRAMES, ends_like

MOST_DEVIATIONS = 10.0
_ONE_CHUNK_SHARE, _REST_SHARE, _UNTIMED_SHARE, _FEWER_CAMERAS_SHARE = 0.25, 0.1, 0.15, 0.15
_BORROWED_SHARE = 0.5

Viewer = Callable[[Tensor, Chance], list[Tensor]]
"""From the numbers (N,) of frames in a `Timeline` to one random view of each."""


@dataclass(frozen=True)
class Timeline:
    """The F frames of some episodes that training uses, end to end. Each tensor has a row for each frame."""

    frame_rows: np.ndarray  # in the dataset
    state_rows: np.ndarray  # in the dataset
    action_rows: Tensor  # of the action that was taken from the frame
    first_action_rows: Tensor  # of its episode
    last: Tensor  # the number here of its episode's last frame
    first: Tensor  # and that of its first
    readings: Tensor  # (F, R) in the log's units
    anchors: Tensor  # the numbers of those frames that have another one a chunk later
    frames_a_chunk: int

    @classmethod
    def of(cls, dataset: Dataset, episodes: np.ndarray, every: int, device: torch.device) -> "Timeline":
        """One frame in `every`, counted back from each episode's last. `every` must divide a chunk's frames."""
        stride = dataset.metadata.frame_stride_steps
        counts = -(-dataset.index["frames"][episodes].astype(np.int64) // every)
        episode, last = np.repeat(episodes, counts), np.repeat(np.cumsum(counts) - 1, counts)
        frames_left = last - np.arange(len(last))
        frame = dataset.index["frames"][episode] - 1 - every * frames_left
        step = dataset.index["first_frame_step"][episode] + stride * frame
        state_rows, first_actions = dataset.state_starts[episode] + step, dataset.action_starts[episode]
        columns = [values[state_rows] for values in (dataset.positions, dataset.inputs) if values is not None]
        readings = np.concatenate([np.empty((len(last), 0), np.float32), *columns], 1)
        frames_a_chunk = dataset.metadata.chunk_steps // stride // every
        if not len(anchors := np.flatnonzero(frames_left >= frames_a_chunk)):
            raise HijpError(
                f"No episode in this split of {dataset.folder} has two frames {dataset.metadata.chunk_steps} steps "
                "apart. Use longer episodes or a shorter chunk."
            )
        tensors = (first_actions + step, first_actions, last, last + 1 - np.repeat(counts, counts), readings, anchors)
        on_device = (torch.from_numpy(values).to(device) for values in tensors)
        return cls(dataset.frame_starts[episode] + frame, state_rows, *on_device, frames_a_chunk)  # type: ignore[call-arg, arg-type]

    def outline(self, frames: Tensor) -> Tensor:
        """(N, 16): evenly spaced frames of each one's episode, from its first to its last."""
        first, shares = self.first[frames, None], torch.linspace(0, 1, OUTLINE_FRAMES, device=frames.device)
        return first + (shares * (self.last[frames, None] - first)).round().long()


class Sampler:
    """Hindsight goals for the frames of a timeline. `actions` (T, A) are the whole dataset's."""

    def __init__(self, timeline: Timeline, actions: Tensor, spec: DataSpec, config: RecipeConfig) -> None:
        self.timeline, self._actions, self._spec, self._config = timeline, actions, spec, config
        space = spec.actions

        def constant(values: list) -> Tensor:
            return torch.tensor(values, device=actions.device)

        self._action_mean, self._action_scale = constant(space.mean), constant(space.scale)
        low, high = constant(space.low), constant(space.high)
        self._action_limits = (2 * low - high).clamp(max=0), (2 * high - low).clamp(min=0)  # They cut a spike short.
        self._reading_mean = constant([value for reading in spec.readings for value in reading.mean])
        self._reading_scale = constant([value for reading in spec.readings for value in reading.scale])
        self._is_position = constant(space.held_at_rest)
        self._resting_offsets = constant(space.rest_low), constant(space.rest_high)
        self._is_stepped = constant([bool(levels) for levels in space.levels])
        self.keypoints: Tensor | None = None
        """(F, V·3K) of the clean frames, once the encoder is frozen."""

    def draw(self, count: int, view: Viewer, chance: Chance, kind: type[Transitions] = Transitions) -> Transitions:
        """`count` transitions. The frames that they start and end at are both anchors, and share a goal frame."""
        timeline, config = self.timeline, self._config
        first = timeline.anchors[chance.below(len(timeline.anchors), count)]
        second = first + timeline.frames_a_chunk
        goal = self._goals(second, chance)
        frames, rows = torch.cat([first, second, goal]), torch.arange(count, device=first.device)
        is_near = chance(count) < _ONE_CHUNK_SHARE
        anchors, goals = frames[: 2 * count], torch.cat([torch.where(is_near, second, goal), goal])
        chunks_to_go = ((goals - anchors) / timeline.frames_a_chunk).round().long().clamp(max=HORIZON_CHUNKS + 1)

        # A user's goal comes from another episode, so a row may borrow the goal of the row before it.
        is_alike = self._end_alike(goal, goal.roll(1))
        shown_goal = 2 * count + torch.where(is_alike & (chance(count) < _BORROWED_SHARE), rows.roll(1), rows)
        readings = (timeline.readings[frames] - self._reading_mean) / self._reading_scale
        return kind(
            views=view(frames, chance),
            shown=self._shown_cameras(count, chance),
            readings=readings.clamp(-MOST_DEVIATIONS, MOST_DEVIATIONS),
            chunk=self._actions_toward(first, second)[:, : self._spec.actions.chunk_size],
            goals=torch.cat([torch.where(is_near, count + rows, 2 * count + rows), 2 * count + rows]),
            shown_goals=torch.cat([torch.where(is_near, count + rows, shown_goal), shown_goal]),
            chunks_to_go=chunks_to_go,
            chunks_to_other_goal=torch.where(is_alike, chunks_to_go[count:], HORIZON_CHUNKS + 1),
            is_timed=chance(2 * count) < (1 - _UNTIMED_SHARE if config.pace else 0),
            actions=self._actions_toward(anchors, goals),
        )

    def _end_alike(self, own: Tensor, other: Tensor) -> Tensor:
        """Whether frames (N,) are the ends of demonstrations that end alike. Until there are keypoints, all do."""
        last = self.timeline.last
        are_ends = (own == last[own]) & (other == last[other]) & bool(self._config.end_share)
        if self.keypoints is None or not self._config.end_share:
            return are_ends
        return are_ends & ends_like(self.keypoints[self.timeline.outline(own)], self.keypoints[other])

    def _goals(self, anchors: Tensor, chance: Chance) -> Tensor:
        """In this order: episodes' last frames; later frames, mostly near ones; and the anchors, to teach resting."""
        count, last = len(anchors), self.timeline.last[anchors]
        place = (torch.arange(count, device=last.device) + chance(1)) / count
        reach = (last - anchors).clamp(max=HORIZON_CHUNKS * self.timeline.frames_a_chunk)
        later = anchors + (chance(count) ** 1.5 * reach).ceil().long()
        later = torch.where(place < (self._config.end_share or 0), last, later)
        return torch.where(place > 1 - _REST_SHARE, anchors, later)

    def _actions_toward(self, anchors: Tensor, goals: Tensor) -> Tensor:
        """The normalised actions (N, m·C) that the log took from each anchor to its goal, and then those of resting.

        At rest a speed is 0, and a position keeps its last command.
        """
        timeline, space = self.timeline, self._spec.actions
        steps = torch.arange(self._config.predicted_chunks * space.chunk_steps, device=anchors.device)
        rows, arrival = timeline.action_rows[anchors, None] + steps, timeline.action_rows[goals, None]
        actions = self._actions[rows.minimum(arrival - 1).maximum(timeline.first_action_rows[anchors, None])]
        if space.relative:
            offsets = actions - timeline.readings[anchors, None, : space.size]
            stays = (anchors == goals)[:, None, None] & ~self._is_stepped
            offsets = torch.where(stays, offsets.clamp(*self._resting_offsets), offsets)
            actions = torch.where(self._is_position, offsets, actions)
        actions = actions.masked_fill((rows >= arrival)[..., None] & ~self._is_position, 0)
        return ((actions.clamp(*self._action_limits) - self._action_mean) / self._action_scale).flatten(1)

    def _shown_cameras(self, count: int, chance: Chance) -> Tensor:
        """(3n, V). Some goal frames leave cameras out, as a user's goal may."""
        order = chance(3 * count, self._spec.camera_count)
        keeps_all = chance(3 * count, 1) > _FEWER_CAMERAS_SHARE
        keeps_all[: 2 * count] = True
        return keeps_all | (order >= order.amax(1, keepdim=True).clamp(max=0.6))
