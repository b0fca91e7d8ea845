"""Fresh episodes of a task's own policy, and what the page takes from them."""

import math
from itertools import compress

import numpy as np

from hijp.core.errors import look_up
from hijp.core.seeding import stream
from hijp.data.numbering import spread
from hijp.evaluation.disturbances import median_picture
from hijp.evaluation.problems import Pool, draw_problems
from hijp.evaluation.tiers import tier_named
from hijp.model.model import Model
from hijp.playing.readout import EXAMPLES, StateReadout, encode_in_time, nearest
from hijp.tasks.base import Task, wrap_angle

_EPISODES, _STEPS = 40, 6000
"""It simulates until it has this many of either. A limit on time would let the processor decide the problems."""
_PROBLEMS, _BACKGROUND_FRAMES, _SECONDS, _SLIDERS = 200, 64, 3.0, 64
_GOAL_OFFSET_STEPS, _FAR_SHARE = 50, 0.25


class Examples:
    """Problems, a background for clutter, the range of the states, and a way from latents back to states."""

    def __init__(self, task: Task, model: Model, seed: int) -> None:
        self._task, source = task, task.source()
        pool: Pool = {}
        while len(pool) < _EPISODES and sum(len(episode.actions) for episode in pool.values()) < _STEPS:
            pool[len(pool)] = source.episode(len(pool), stream(seed, "play", len(pool)))
        offset_steps = min(_GOAL_OFFSET_STEPS, -(-max(len(episode.actions) for episode in pool.values()) // 2))
        drawn = draw_problems(task, pool, tier_named(offset_steps), _PROBLEMS, seed, skip_solved=True)

        states = np.concatenate([episode.states for episode in pool.values()])
        self._low, self._span = states.min(0), np.ptp(states, axis=0)
        self._is_angle = np.isin(task.state_names, task.angle_names)
        self.has_handles = bool(task.handles(states[0]))
        self._sliders = {task.state_names[index]: index for index in np.flatnonzero(self._span)[:_SLIDERS]}
        pairs = list(zip(drawn.starts, drawn.goals, strict=True))
        ways = np.array([min(self.distances(*pair).values(), default=0) for pair in pairs])
        self.problems = list(compress(pairs, ways >= np.quantile(ways, 1 - _FAR_SHARE)))
        """Starts and goals (S,) that lie far enough apart to be worth watching."""

        states = stream(seed, "play", "order").permutation(states[spread(len(states), EXAMPLES)])
        self._latents = encode_in_time(lambda batch: model.encode(task.render(batch)), states, _SECONDS)
        self.states = states[: len(self._latents)]
        self._readout = StateReadout(self._latents, self.states, self._is_angle)
        self.background = median_picture(task.render(states[:_BACKGROUND_FRAMES]))

    def states_of(self, latents: np.ndarray) -> np.ndarray:
        """States (H, S) that look as these latents (H, D) do. Only a task that allows it gets blends of its states."""
        return self._readout(latents) if self._task.step_seconds else self.states[nearest(self._latents, latents)]

    def between(self, before: np.ndarray, after: np.ndarray, share: float) -> np.ndarray:
        change = np.where(self._is_angle, wrap_angle(after - before), after - before)
        return after - (1 - share) * change if self._task.step_seconds else after

    def handles(self, state: np.ndarray) -> dict[str, list[float]]:
        """The task's own, or else a slider for each dimension of the state that varies, whose x is its setting."""
        if self.has_handles:
            return {name: np.round(place, 4).tolist() for name, place in self._task.handles(state).items()}
        return {name: [(state[i] - self._low[i]) / self._span[i], 0] for name, i in self._sliders.items()}

    def drag(self, state: np.ndarray, handle: str, place: np.ndarray) -> np.ndarray:
        look_up(self.handles(state), handle, "handle")
        if self.has_handles:
            return self._task.drag(state.copy(), handle, place)
        return np.where(np.arange(len(state)) == self._sliders[handle], self._low + place[0] * self._span, state)

    def distances(self, state: np.ndarray, goal: np.ndarray) -> dict[str, float]:
        """How far each handle is from its place in the goal, as a share of the picture or of its slider."""
        here, there = self.handles(state), self.handles(goal)
        return {name: math.dist(here[name], there[name]) for name in here.keys() & there.keys()}
