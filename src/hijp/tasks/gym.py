"""The adapter that makes a Gymnasium environment a task."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from hijp.core.errors import HijpError
from hijp.core.images import as_frames, resize
from hijp.tasks.base import MarkovSimulator, Simulator, Task


class GymTask(Task):
    """Subclass this, set `state_names`, and write the four abstract methods. docs/own-simulator.md has an example.

    The state must hold all that the next step and the picture depend on: one environment serves every episode.
    """

    episode_steps: ClassVar[int] = 100
    default_episodes = 1000
    action_limit = None

    def __init__(self, image_size: int = 64, quality: str = "fast") -> None:
        super().__init__(image_size, quality)
        self.env = self.make_env().unwrapped
        space = self.env.action_space
        if len(space.shape or ()) != 1 or not np.issubdtype(space.dtype, np.floating):
            raise HijpError(f"The environment's action space is {space}. hijp needs a flat Box of continuous actions.")
        if self.env.render_mode != "rgb_array":
            raise HijpError("The environment draws no pictures. Make it with render_mode='rgb_array'.")
        self.action_size = space.shape[0]
        self.env.reset(seed=0)
        if (shape := np.shape(self.get_state(self.env))) != (len(self.state_names),):
            raise HijpError(f"get_state returns shape {shape}, but there are {len(self.state_names)} state_names.")

    @abstractmethod
    def make_env(self) -> Any:
        """A new environment with `render_mode="rgb_array"`. Its wrappers are not used."""

    @abstractmethod
    def get_state(self, env: Any) -> np.ndarray:
        """The environment's state (S,)."""

    @abstractmethod
    def set_state(self, env: Any, state: np.ndarray) -> None:
        """Put the environment in a state (S,)."""

    @abstractmethod
    def reached(self, state: np.ndarray, goal_state: np.ndarray) -> bool:
        """Whether a state (S,) counts as reaching a goal (S,)."""

    def explore(self, state: np.ndarray, last_action: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
        """The collection policy. By default it holds a uniform random action for five steps on average."""
        space = self.env.action_space
        return rng.uniform(space.low, space.high) if last_action is None or rng.random() < 0.2 else last_action

    def simulator(self, count: int) -> Simulator:
        return MarkovSimulator(self, count, lambda state, action: self._advance(state, action)[0])

    def rollout(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        self.env.reset(seed=int(rng.integers(2**31)))
        states, actions = [np.array(self.get_state(self.env), np.float64)], list[np.ndarray]()
        ended = False
        while len(actions) < self.episode_steps and not ended:
            actions.append(np.array(self.explore(states[-1], actions[-1] if actions else None, rng), np.float32))
            state, ended = self._advance(states[-1], actions[-1])
            states.append(state)
        return np.array(states), np.array(actions)

    def _advance(self, state: np.ndarray, action: np.ndarray) -> tuple[np.ndarray, bool]:
        self.set_state(self.env, state.copy())
        _, _, terminated, truncated, _ = self.env.step(action.astype(self.env.action_space.dtype))
        return np.array(self.get_state(self.env), np.float64), terminated or truncated

    def _render(self, states: np.ndarray, size: int) -> np.ndarray:
        frames = np.empty((len(states), size, size, 3), np.uint8)
        for frame, state in zip(frames, states, strict=True):
            self.set_state(self.env, state.copy())
            frame[:] = resize(as_frames(self.env.render(), "environment's picture"), size)[0]
        return frames

    def _success(self, states: np.ndarray, goal_states: np.ndarray) -> np.ndarray:
        return np.array([self.reached(*pair) for pair in zip(states, goal_states, strict=True)], bool)
