"""Draws the recipe's one kind of batch, with every kind of goal, in torch and on the device."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional as F

from hijp.core.specs import DataSpec
from hijp.methods.batches import EncodedTransitions, SummarisedTransitions, Transitions
from hijp.nets.chance import Chance
from hijp.nets.sigreg import DIRECTIONS
from hijp.recipe.config import EPISODES_A_TASK, HORIZON_CHUNKS, RecipeConfig
from hijp.recipe.endings import ends_like
from hijp.recipe.stretches import Stretches
from hijp.recipe.timeline import Timeline

MOST_DEVIATIONS = 10.0
SETUPS = 720
_ONE_CHUNK_SHARE, _REST_SHARE, _UNTIMED_SHARE, _FEWER_CAMERAS_SHARE = 0.25, 0.1, 0.15, 0.15
_OBJECTS_ONLY_SHARE, _OBJECT_GOAL_CHUNKS = 0.3, 20
_RETRACED_SHARE, _MOVE_SHARE, _PART_WAY_SHARE = 0.12, 0.35, 0.5
_JITTER = 0.03  # A projection is cached for clean frames alone, and no new picture matches those exactly.
_BORROWED_SHARE, _NAMING_SHARE, _SAME_SETUP_SHARE = 0.5, 0.8, 0.6
_FOREIGN_SHARE, _FOREIGN_CANDIDATES = 0.1, 64
_STRAY_SHARE = 0.2  # Of a usual offset. Larger strays make the policy chase the picture's errors in the pose.
_CLEAN_SHARE = 0.6  # The policy is more exact if the last stage shows it mostly undisturbed pictures.

Viewer = Callable[[Tensor, Tensor, Chance], list[Tensor]]
"""From the numbers (N,) of frames in a `Timeline`, and setups (N,) below `SETUPS`, to one random view of each.

Frames with one setup are seen from one pose of the cameras, or, where views are cached, are all clean or all not.
Setup 0 is then the clean one.
"""


class Sampler:
    """Hindsight goals for the frames of a timeline. `actions` (T, A) and `is_expert` (T,) are the whole dataset's."""

    def __init__(
        self, timeline: Timeline, actions: Tensor, is_expert: Tensor, spec: DataSpec, config: RecipeConfig
    ) -> None:
        self.timeline, self._actions, self._is_expert = timeline, actions, is_expert
        self._spec, self._config, space = spec, config, spec.actions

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
        # Speeds and offsets can be negated or scaled, but a position that no reading reports cannot.
        kinds = zip(space.held_at_rest, space.levels, strict=True)
        self._adds_up = bool(space.relative) or all(levels or not is_held for is_held, levels in kinds)
        self.keypoints: Tensor | None = None
        """(F, V·K) of the clean frames, once the encoder is frozen."""
        self.stretches: Stretches | None = None
        """Once there are object states."""

    def draw_anchors(self, count: int, chance: Chance) -> Tensor:
        return self.timeline.anchors[chance.below(len(self.timeline.anchors), count)]

    def draw(
        self,
        count: int,
        view: Viewer,
        chance: Chance,
        kind: type[Transitions] = Transitions,
        targets: Tensor | None = None,
    ) -> Transitions:
        """`count` transitions. The frames that they start and end at are both anchors, and share a goal frame.

        `targets` (F, n) are those of every frame.
        """
        timeline, config = self.timeline, self._config
        first = self.draw_anchors(count, chance)
        second = first + timeline.frames_a_chunk
        goal, is_end = self._goals(second, chance)
        is_move = torch.zeros_like(is_end)
        if stretches := self.stretches:
            is_move = (chance(count) < _MOVE_SHARE) & (goal > second) & ~is_end
            goal = stretches.next_rest[second].where(is_move, goal)
        if stretches and len(stretches.idle) and self._adds_up:
            # A log shows how to come to an object from anywhere, but seldom how to leave it for anywhere.
            starts, ends = stretches.idle[chance.below(len(stretches.idle), int(_RETRACED_SHARE * count))].unbind(1)
            retraced = slice(len(starts))
            first[retraced], second[retraced], goal[retraced] = starts, starts - timeline.frames_a_chunk, ends
            is_end[retraced] = is_move[retraced] = False
        pictured_goal, is_foreign = self._or_foreign(self._pictured(goal, is_end, chance), first, is_end, chance)
        frames, rows = torch.cat([first, second, pictured_goal]), torch.arange(count, device=first.device)
        is_near = (chance(count) < _ONE_CHUNK_SHARE) & ~is_foreign
        anchors, goals = frames[: 2 * count], torch.cat([torch.where(is_near, second, goal), goal])
        is_short = (pictured_goal != goal) & ~timeline.is_finished[goal]  # The episode stops short of its goal.
        stops_short = torch.cat([is_short & ~is_near, is_short])
        far = self._for_planning_far(is_near, chance, kind)
        far["objects_only"] = far["objects_only"] | torch.cat([is_move & ~is_near, is_move])
        chunks_to_go = (goals - anchors).abs() / timeline.frames_a_chunk * far["goal_shares"][:, 0]
        chunks_to_go = chunks_to_go.round().long().clamp(max=HORIZON_CHUNKS + 1)
        chunks_to_go = chunks_to_go.masked_fill(stops_short | is_foreign.repeat(2), HORIZON_CHUNKS + 1)
        goals = torch.where(is_foreign.repeat(2), anchors, goals)

        # A user's goal comes from another episode, so a row may borrow the goal of the row before it.
        is_alike = self._end_alike(pictured_goal, pictured_goal.roll(1))
        shown_goal = 2 * count + torch.where(is_alike & (chance(count) < _BORROWED_SHARE), rows.roll(1), rows)
        readings = (timeline.readings[frames] - self._reading_mean) / self._reading_scale
        setup, other_setup = chance.below(SETUPS, 2, count)
        is_same_setup = ~is_end & (chance(count) < _SAME_SETUP_SHARE)  # A picture of the task's end is of another day.
        setups = torch.cat([setup, setup, torch.where(is_same_setup, setup, other_setup)])
        if targets is not None:
            setups = chance.below(SETUPS, 3 * count)
        if kind is EncodedTransitions:
            setups = setups.masked_fill(setups < _CLEAN_SHARE * SETUPS, 0)
        actions, is_taught = self._actions_toward(anchors, goals, stops_short, far["goal_shares"])
        strays, ways_back = self._strays(torch.cat([is_end & ~is_near, is_end]), chance)
        return kind(
            views=view(frames, setups, chance),
            shown=self._shown_cameras(count, chance),
            readings=readings.clamp(-MOST_DEVIATIONS, MOST_DEVIATIONS),
            chunk=actions[:count, : self._spec.actions.chunk_size],
            goals=torch.cat([torch.where(is_near, count + rows, 2 * count + rows), 2 * count + rows]),
            shown_goals=torch.cat([torch.where(is_near, count + rows, shown_goal), shown_goal]),
            chunks_to_go=chunks_to_go,
            chunks_to_other_goal=torch.where(is_alike, chunks_to_go[count:], HORIZON_CHUNKS + 1),
            is_timed=chance(2 * count) < (1 - _UNTIMED_SHARE if config.pace else 0),
            actions=actions + ways_back,
            is_taught=is_taught,
            strays=strays,
            **far,
            targets=None if targets is None else targets[frames],
        )

    def _for_planning_far(self, is_near: Tensor, chance: Chance, kind: type[Transitions]) -> dict[str, Tensor]:
        """The fields of a batch that only a projected latent needs.

        Play passes through its goals at full speed. So some goals lie part of the way to the next frame, and the
        policy learns to slow down.
        """
        count, objects, projected = len(is_near), self._config.object_size or 0, self._config.projected_size or 0
        nothing = torch.zeros(3 * count, 1, device=chance.device)
        fields = {"objects_only": nothing[: 2 * count, 0].bool(), "goal_shares": 1 + nothing[: 2 * count]}
        fields |= {"jitter": nothing, "directions": nothing[:0]}
        if kind is SummarisedTransitions:
            fields["directions"] = chance.normal(projected, DIRECTIONS)
        elif kind is EncodedTransitions and projected:
            fields["objects_only"] = chance(2 * count) < (_OBJECTS_ONLY_SHARE if objects else 0)
            fields["jitter"] = _JITTER * chance(3 * count, 1) * chance.normal(3 * count, objects + projected)
            if self._adds_up:
                fields["goal_shares"][:count, 0] = (chance(count) / _PART_WAY_SHARE).clamp(max=1).where(is_near, 1)
        return fields

    def _goals(self, anchors: Tensor, chance: Chance) -> tuple[Tensor, Tensor]:
        """In this order: episodes' last frames; later frames, mostly near ones; and the anchors, to teach resting.

        The second tensor tells which are of the first kind.
        """
        count, last = len(anchors), self.timeline.last[anchors]
        place = (torch.arange(count, device=last.device) + chance(1)) / count
        furthest_chunks = _OBJECT_GOAL_CHUNKS if self._config.object_size else HORIZON_CHUNKS
        reach = (last - anchors).clamp(max=furthest_chunks * self.timeline.frames_a_chunk)
        later = anchors + (chance(count) ** 1.5 * reach).ceil().long()
        is_rest = place > 1 - _REST_SHARE
        is_end = (place < (self._config.end_share or 0)) & ~is_rest
        return torch.where(is_end, last, torch.where(is_rest, anchors, later)), is_end

    def _pictured(self, goals: Tensor, is_end: Tensor, chance: Chance) -> Tensor:
        """The frames that stand for the goals. Any demonstration's end may stand for another with the same label.

        It does so where a correction stopped short, and where a goal picture serves to name one of several tasks.
        """
        timeline, ends = self.timeline, self.timeline.demonstration_ends
        if not len(ends):
            return goals
        begins, counts = timeline.peers[goals].unbind(1)
        peers = ends[(begins + (chance(len(goals)) * counts).long()).clamp(max=len(ends) - 1)]
        names_task = (counts < len(ends)) & (chance(len(goals)) < _NAMING_SHARE)
        return torch.where(is_end & (counts > 0) & (names_task | ~timeline.is_finished[goals]), peers, goals)

    def _or_foreign(self, goals: Tensor, anchors: Tensor, is_end: Tensor, chance: Chance) -> tuple[Tensor, Tensor]:
        """Put another task's end in the place of a few, and tell which. The policy is to rest there.

        Otherwise it would learn to do whatever the scene suggests, whichever goal it is given. The end is of an
        episode that starts like the anchor's. Where that task can be done, its demonstrations prevail. A rare label
        may be other words for the anchor's task, so there the two episodes must also end unlike.
        """
        timeline, keypoints, ends = self.timeline, self.keypoints, self.timeline.demonstration_ends
        if keypoints is None or timeline.tasks < 2:
            return goals, torch.zeros_like(is_end)
        count = int(_FOREIGN_SHARE * (self._config.end_share or 0) * len(goals))  # `_goals` puts the ends first.
        anchors, drawn = anchors[:count], ends[chance.below(len(ends), count, _FOREIGN_CANDIDATES)]
        is_own = timeline.labels[drawn] == timeline.labels[anchors, None]
        gaps = (keypoints[timeline.first[drawn]] - keypoints[timeline.first[anchors], None]).abs().sum(2)
        others = drawn.gather(1, gaps.masked_fill(is_own, torch.inf).argmin(1, keepdim=True))[:, 0]
        is_rare = timeline.peers[anchors, 1].minimum(timeline.peers[others, 1]) < EPISODES_A_TASK
        is_unlike = ~is_own.all(1) & ~(is_rare & ends_like(keypoints[timeline.outline(anchors)], keypoints[others]))
        is_foreign = is_end & F.pad(is_unlike & timeline.is_finished[anchors], (0, len(goals) - count))
        return torch.where(is_foreign, torch.cat([others, goals[count:]]), goals), is_foreign

    def _end_alike(self, own: Tensor, other: Tensor) -> Tensor:
        """Whether frames (N,) are ends of one task that look alike. Until there are keypoints, all such ends do.

        A log that is large enough for a projection can teach how its ends differ, so there none do.
        """
        timeline, may_stand_in = self.timeline, bool(self._config.end_share and not self._config.projected_size)
        are_ends = [(frames == timeline.last[frames]) & timeline.is_finished[frames] for frames in (own, other)]
        may_be = are_ends[0] & are_ends[1] & (timeline.labels[own] == timeline.labels[other])
        if self.keypoints is None or not may_stand_in:
            return may_be & may_stand_in
        return may_be & ends_like(self.keypoints[timeline.outline(own)], self.keypoints[other])

    def _actions_toward(
        self, anchors: Tensor, goals: Tensor, stops_short: Tensor, shares: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The normalised actions (N, m·C) that the log took from each anchor to its goal, and then those of resting.

        At rest a speed is 0, and a position keeps its last command. The second tensor (N, m·C) tells which to imitate.
        Toward an earlier frame, they undo the chunk that led to the anchor. They go `shares` (N, 1) of the way.
        """
        timeline, space = self.timeline, self._spec.actions
        steps = torch.arange(self._config.predicted_chunks * space.chunk_steps, device=anchors.device)
        is_backward = goals < anchors
        anchors, goals = anchors - is_backward * timeline.frames_a_chunk, goals.maximum(anchors)
        rows, arrival = timeline.action_rows[anchors, None] + steps, timeline.action_rows[goals, None]
        taken = rows.minimum(arrival - 1).maximum(timeline.first_action_rows[anchors, None])
        actions, has_arrived = self._actions[taken], rows >= arrival
        if space.relative:
            offsets = actions - timeline.readings[anchors, None, : space.size]
            stays = (anchors == goals)[:, None, None] & ~self._is_stepped
            offsets = torch.where(stays, offsets.clamp(*self._resting_offsets), offsets)
            actions = torch.where(self._is_position, offsets, actions)
        actions = actions.masked_fill(has_arrived[..., None] & ~self._is_position, 0)
        gains = torch.where(is_backward[:, None], -shares, shares)[..., None]
        actions = torch.where(self._is_stepped, actions, gains * actions)
        normalised = (actions.clamp(*self._action_limits) - self._action_mean) / self._action_scale
        # Once a policy has taken over again, a person's later steps no longer follow from the anchor.
        is_expert = (~self._is_expert[taken]).cumsum(1) == 0
        is_taught = is_expert & ~(has_arrived & (stops_short[:, None] | (steps >= space.chunk_steps)))
        return normalised.flatten(1), is_taught[..., None].expand_as(normalised).flatten(1)

    def _strays(self, is_end: Tensor, chance: Chance) -> tuple[Tensor, Tensor]:
        """Errors (N, R) in the robot's position, and the changes (N, m·C) to its offsets that undo them in a chunk.

        Offsets from the position add up small errors, until the arm is in a pose that the log never shows. A near goal
        shows the way back. An episode's end does not, so toward one the policy must learn it.
        """
        count, space, joints = len(is_end), self._spec.actions, self._spec.actions.size
        strays = is_end.new_zeros(count, self._spec.reading_size, dtype=torch.float32)
        steps = torch.arange(self._config.predicted_chunks * space.chunk_steps, device=is_end.device)
        if not space.relative:
            return strays, strays.new_zeros(count, len(steps) * joints)
        sizes = _STRAY_SHARE * chance(count, 1) * is_end[:, None] * self._is_position
        errors = sizes * chance.normal(count, joints)
        strays[:, :joints] = errors * self._action_scale / self._reading_scale[:joints]
        ramp = ((steps + 1) / space.chunk_steps).clamp(max=1)[:, None]
        return strays, -(ramp * errors[:, None]).flatten(1)

    def _shown_cameras(self, count: int, chance: Chance) -> Tensor:
        """(3n, V). Some goal frames leave cameras out, as a user's goal may."""
        order = chance(3 * count, self._spec.camera_count)
        keeps_all = chance(3 * count, 1) > _FEWER_CAMERAS_SHARE
        keeps_all[: 2 * count] = True
        return keeps_all | (order >= order.amax(1, keepdim=True).clamp(max=0.6))
