"""A Gymnasium environment of one's own, and the adapter that makes it a task. From this folder:

hijp collect rover:RoverTask --out ../runs/rover/data
hijp train ../runs/rover/data --out ../runs/rover/model
hijp eval ../runs/rover/model --data ../runs/rover/data
"""

from typing import Any, ClassVar

import cv2
import gymnasium
import numpy as np

import hijp


class RoverEnv(gymnasium.Env):
    """A two-wheeled rover in a unit square. The actions are its forward speed and its rate of turn."""

    metadata: ClassVar = {"render_modes": ["rgb_array"], "render_fps": 10}
    action_space = gymnasium.spaces.Box(-1, 1, (2,))
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (3,), np.float64)
    render_mode = "rgb_array"

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[np.ndarray, dict]:
        super().reset(seed=seed)
        self.pose = self.np_random.uniform([0.1, 0.1, -np.pi], [0.9, 0.9, np.pi])
        return self.pose, {}

    def step(self, action: np.ndarray) -> tuple[np.ndarray, float, bool, bool, dict]:
        speed, turn = np.clip(action, -1, 1)
        heading = self.pose[2] + 0.2 * turn
        place = self.pose[:2] + 0.03 * speed * np.array([np.cos(heading), np.sin(heading)])
        self.pose = np.append(np.clip(place, 0.1, 0.9), heading)
        return self.pose, 0.0, False, False, {}

    def render(self) -> np.ndarray:
        picture = np.full((128, 128, 3), 235, np.uint8)
        nose = self.pose[:2] + 0.06 * np.array([np.cos(self.pose[2]), np.sin(self.pose[2])])
        for centre, radius_px, colour in ((self.pose[:2], 8, (40, 70, 160)), (nose, 4, (230, 140, 20))):
            cv2.circle(picture, np.rint(centre * 128 * 16).astype(int), radius_px * 16, colour, -1, cv2.LINE_AA, 4)
        return picture


class RoverTask(hijp.GymTask):
    """Park within 0.05 of the goal's place and 0.3 rad of its heading."""

    state_names = ("x", "y", "heading")
    angle_names = ("heading",)

    def make_env(self) -> RoverEnv:
        return RoverEnv()

    def get_state(self, env: Any) -> np.ndarray:
        return env.pose

    def set_state(self, env: Any, state: np.ndarray) -> None:
        env.pose = state

    def reached(self, state: np.ndarray, goal_state: np.ndarray) -> bool:
        return np.linalg.norm(state[:2] - goal_state[:2]) < 0.05 and np.cos(state[2] - goal_state[2]) > np.cos(0.3)
