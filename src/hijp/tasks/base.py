"""What a task provides."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np

from hijp.core.errors import HijpError, check_range, look_up
from hijp.core.groups import group_of
from hijp.core.images import MAX_IMAGE_SIZE, MIN_IMAGE_SIZE
from hijp.tasks.goals import GoalSet


@dataclass(frozen=True)
class Trajectory:
    """One simulated episode: `actions[t]` (T, A) leads from `states[t]` to `states[t + 1]` (T + 1, S)."""

    states: np.ndarray
    actions: np.ndarray
    group: int
    augmented: bool = False
    """True for noisy or moved copies, which are trained on but give no held-out problems."""


class EpisodeSource(ABC):
    """Makes the episodes of a dataset. An episode depends on its index and its generator alone."""

    default_episodes: int
    origin: dict[str, Any]
    """JSON that identifies what this source makes. It holds no path."""

    @abstractmethod
    def episode(self, index: int, rng: np.random.Generator) -> Trajectory: ...


class Simulator(ABC):
    """`count` independent copies of a task's physics. Subclasses write the three underscored methods."""

    def __init__(self, task: "Task", count: int) -> None:
        check_range("The number of simulators", count, 1, 1_000_000)
        self.task = task
        self.count = count
        self._restored = False

    def restore(self, states: np.ndarray) -> None:
        """Put each copy in a state (B, S), carrying nothing over from the earlier one."""
        self._restore(_rows(states, len(self.task.state_names), "states", self.count))
        self._restored = True

    def step(self, actions: np.ndarray, active: np.ndarray | None = None) -> np.ndarray:
        """Apply actions (B, A) and return the new states (B, S). Copies where `active` (B,) is false stay put."""
        actions = _rows(actions, self.task.action_size, "actions", self.count)
        self._require_state()
        self._step(actions, np.arange(self.count) if active is None else np.flatnonzero(active))
        return self._read()

    @property
    def states(self) -> np.ndarray:
        """The present states (B, S)."""
        self._require_state()
        return self._read()

    def _require_state(self) -> None:
        if not self._restored:
            raise HijpError("The simulator has no state yet. Call restore(states) first.")

    @abstractmethod
    def _restore(self, states: np.ndarray) -> None:
        """Take checked float64 states (B, S), which the caller may still own."""

    @abstractmethod
    def _step(self, actions: np.ndarray, rows: np.ndarray) -> None:
        """Advance the copies numbered `rows` by their rows of `actions` (B, A)."""

    @abstractmethod
    def _read(self) -> np.ndarray:
        """A new float64 array of the states (B, S)."""


class MarkovSimulator(Simulator):
    """Each copy is one row of numbers, and all take turns on one engine: `advance(state (S,), action (A,))` → (S,)."""

    def __init__(self, task: "Task", count: int, advance: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> None:
        super().__init__(task, count)
        self._advance = advance

    def _restore(self, states: np.ndarray) -> None:
        self._states = states.copy()

    def _step(self, actions: np.ndarray, rows: np.ndarray) -> None:
        for row in rows:
            self._states[row] = self._advance(self._states[row], actions[row])

    def _read(self) -> np.ndarray:
        return self._states.copy()


class Task(ABC):
    """Physics, a camera, a success test and a collection policy. States are float64 and actions float32."""

    name: str
    state_names: ClassVar[tuple[str, ...]]
    angle_names: ClassVar[tuple[str, ...]] = ()
    """The state dimensions that are periodic in 2π."""
    action_size: int
    action_limit: ClassVar[float | None] = 1.0
    """Actions lie within ± this. None where the task has no bound."""
    default_episodes: ClassVar[int]
    stricter_test: ClassVar[str | None] = None
    """What `meets_stricter_test` asks beyond success, in words, for a task whose standard test is lenient."""
    step_seconds: ClassVar[float | None] = None
    """How long a step lasts in `hijp play`. Setting it also says that a blend of nearby states can be drawn."""
    caption: ClassVar[str] = ""
    """What its pictures show, for a newcomer to `hijp play`."""

    def __init__(self, image_size: int = 64, quality: str = "fast") -> None:
        check_range("The image size", image_size, MIN_IMAGE_SIZE, MAX_IMAGE_SIZE)
        look_up(dict.fromkeys(("fast", "reference")), quality, "render quality")
        self.image_size = image_size
        self.quality = quality

    def render(self, states: np.ndarray, image_size: int | None = None) -> np.ndarray:
        """Draw states (B, S) as uint8 RGB (B, size, size, 3), at the task's image size unless given another."""
        size = self.image_size if image_size is None else image_size
        check_range("The image size", size, MIN_IMAGE_SIZE, MAX_IMAGE_SIZE)
        states = _rows(states, len(self.state_names), "states")
        return self._render(states, size) if len(states) else np.empty((0, size, size, 3), np.uint8)

    def success(self, states: np.ndarray, goal_states: np.ndarray) -> np.ndarray:
        """Whether each state (B, S) counts as reaching its goal (B, S), as bool (B,)."""
        states = _rows(states, len(self.state_names), "states")
        return self._success(states, _rows(goal_states, len(self.state_names), "goal states", len(states)))

    def diagnostics(self, states: np.ndarray, goal_states: np.ndarray) -> dict[str, np.ndarray]:
        """Figures (B,) on how episodes ended that the success test ignores, with the unit in each name."""
        return {}

    def meets_stricter_test(self, states: np.ndarray, goal_states: np.ndarray) -> np.ndarray:
        """Which of these successes (B, S) also count toward the stricter figure, as bool (B,)."""
        return np.ones(len(states), bool)

    def stricter_success(self, states: np.ndarray, goal_states: np.ndarray) -> np.ndarray:
        """Whether each state (B, S) passes the success test and the stricter one at once, as bool (B,)."""
        passed = self.success(states, goal_states).copy()
        if passed.any():
            passed[passed] = self.meets_stricter_test(states[passed], goal_states[passed])
        return passed

    def caveat(self, state: np.ndarray, goal_state: np.ndarray) -> str | None:
        """A sentence for a success (S,) that looks unlike its goal picture in a way that the test ignores."""
        return None

    def describe_miss(self, state: np.ndarray, goal_state: np.ndarray) -> str:
        """A sentence that says how far a state (S,) is from its goal. By default it names the three largest errors."""
        error = state - goal_state
        error = np.abs(np.where(np.isin(self.state_names, self.angle_names), wrap_angle(error), error))
        largest = ", ".join(f"{error[index]:.3g} in {self.state_names[index]}" for index in np.argsort(-error)[:3])
        return f"The state is off by {largest}."

    def draw_start(self, rng: np.random.Generator) -> np.ndarray:
        """A state (S,) in which an episode may start. Override it where a whole episode is slow to make."""
        return self.rollout(rng)[0][0]

    def goal_sets(self) -> dict[str, GoalSet]:
        """The choices of `hijp eval --goals`. In `any`, the goal is drawn as the start is, and apart from it."""
        stricter = self.stricter_success if self.stricter_test else None
        return {"any": GoalSet(self.draw_start, self.draw_start, self.success, stricter, self.stricter_test)}

    def handles(self, state: np.ndarray) -> dict[str, np.ndarray]:
        """The points of a state (S,) that `hijp play` lets a user drag, each as (x, y) in 0..1 from the top left."""
        return {}

    def drag(self, state: np.ndarray, handle: str, place: np.ndarray) -> np.ndarray:
        """A new state (S,), at rest, with one of `handles` as near to `place` (2,) as the scene allows."""
        raise HijpError(f"The task {self.name} has handles, but no way to move them. Write its drag method.")

    def source(self, demos: Path | None = None) -> EpisodeSource:
        """The episodes that `collect` stores: the task's own policy, or replays of `demos` where it has those."""
        if demos is not None:
            raise HijpError(f"The task {self.name} has no demonstrations to replay. Leave out --demos.")
        return PolicySource(self)

    @abstractmethod
    def simulator(self, count: int) -> Simulator:
        """`count` copies of the physics, awaiting `restore`."""

    @abstractmethod
    def rollout(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """One episode of the collection policy, drawn from `rng` alone: states (T + 1, S) and actions (T, A)."""

    @abstractmethod
    def _render(self, states: np.ndarray, size: int) -> np.ndarray: ...

    @abstractmethod
    def _success(self, states: np.ndarray, goal_states: np.ndarray) -> np.ndarray: ...


class PolicySource(EpisodeSource):
    """Episodes of a task's own collection policy, each a group of its own."""

    def __init__(self, task: Task) -> None:
        self.task = task
        self.default_episodes = task.default_episodes
        self.origin = {"source": "policy"}

    def episode(self, index: int, rng: np.random.Generator) -> Trajectory:
        states, actions = self.task.rollout(rng)
        return Trajectory(states, actions, group_of(actions))


def wrap_angle(radians: np.ndarray) -> np.ndarray:
    """The same angles within [-π, π)."""
    return (radians + np.pi) % (2 * np.pi) - np.pi


def _rows(values: np.ndarray, width: int, name: str, count: int | None = None) -> np.ndarray:
    rows = np.asarray(values, np.float64)
    if rows.ndim != 2 or rows.shape[1] != width or count not in (None, len(rows)):
        raise HijpError(f"The {name} have shape {rows.shape}. Pass ({'B' if count is None else count}, {width}).")
    if not np.isfinite(rows).all():
        raise HijpError(f"The {name} hold NaN or infinity. Pass finite numbers.")
    return rows
