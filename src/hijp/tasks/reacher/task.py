"""Reacher: bring both joints of a planar arm to the angles in the goal picture."""

import numpy as np

from hijp.tasks.base import MarkovSimulator, Simulator, Task, wrap_angle
from hijp.tasks.reacher import handles
from hijp.tasks.reacher.physics import Physics
from hijp.tasks.reacher.render import draw_fast, draw_reference

EPISODE_STEPS = 200
TOLERANCE_RAD = 0.05


class Reacher(Task):
    """dm_control's two-link arm without its target ball. Actions are the shoulder's and the wrist's torques."""

    name = "reacher"
    state_names = ("shoulder_rad", "wrist_rad", "shoulder_rad_per_s", "wrist_rad_per_s")
    angle_names = ("shoulder_rad", "wrist_rad")
    action_size = 2
    caption = "Two motors turn the arm's shoulder and elbow."
    step_seconds = 0.04
    default_episodes = 3000

    def __init__(self, image_size: int = 64, quality: str = "fast") -> None:
        super().__init__(image_size, quality)
        self._physics = Physics()

    def simulator(self, count: int) -> Simulator:
        return MarkovSimulator(self, count, self._physics.advance)

    def draw_start(self, rng: np.random.Generator) -> np.ndarray:
        return np.array([rng.uniform(-np.pi, np.pi), rng.uniform(*self._physics.model.joint("wrist").range), 0, 0])

    def rollout(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Uniform random torques, from rest in a uniform random pose."""
        states = np.zeros((EPISODE_STEPS + 1, 4))
        states[0] = self.draw_start(rng)
        actions = rng.uniform(-1, 1, (EPISODE_STEPS, self.action_size)).astype(np.float32)
        for step, action in enumerate(actions):
            states[step + 1] = self._physics.advance(states[step], action)
        return states, actions

    def describe_miss(self, state: np.ndarray, goal_state: np.ndarray) -> str:
        first, second = np.degrees(np.abs(wrap_angle(state[:2] - goal_state[:2])))
        return f"The joints are {first:.1f}° and {second:.1f}° off, and the limit is {np.degrees(TOLERANCE_RAD):.1f}°."

    def handles(self, state: np.ndarray) -> dict[str, np.ndarray]:
        return handles.handles(self._physics.model, state)

    def drag(self, state: np.ndarray, handle: str, place: np.ndarray) -> np.ndarray:
        return handles.drag(self._physics.model, state, handle, place)

    def _render(self, states: np.ndarray, size: int) -> np.ndarray:
        return draw_fast(states, size) if self.quality == "fast" else draw_reference(states, size)

    def _success(self, states: np.ndarray, goal_states: np.ndarray) -> np.ndarray:
        # The shoulder turns without limit, and a whole turn gives the same picture.
        return (np.abs(wrap_angle(states[:, :2] - goal_states[:, :2])) < TOLERANCE_RAD).all(axis=1)
