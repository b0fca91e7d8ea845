"""gym-aloha's environment with other pictures. It steps, starts and scores as its parent does."""

from typing import Any

import numpy as np
from gymnasium import spaces

from hijp.evaluation.disturbances import Camera
from hijp.tasks.gl import import_simulator
from lerobot_env_aloha_lite.cameras import shared_cameras
from lerobot_env_aloha_lite.config import CAMERAS, PICTURE_SHAPE

gym_aloha = import_simulator("gym_aloha.env")


class AlohaLite(gym_aloha.AlohaEnv):
    """The arguments are those of `AlohaLiteConfig`."""

    def __init__(self, task: str, draw_every: int = 1, disturb: str | None = None, recoloured: bool = False) -> None:
        super().__init__(task.replace("-", "_"), obs_type="pixels_agent_pos")
        self.task_description, self.physics = task, self._env.physics
        self._env.task.get_observation = self._env.task.get_qpos  # Its own draws three large pictures.
        scene = gym_aloha.ASSETS_DIR / f"bimanual_viperx_{self.task}.xml"
        self._cameras = shared_cameras(scene, PICTURE_SHAPE, recoloured)
        self._draw_every, self._disturb = draw_every, disturb
        picture = spaces.Box(0, 255, (*PICTURE_SHAPE, 3), np.uint8)
        self.observation_space["pixels"] = spaces.Dict(dict.fromkeys(CAMERAS, picture))

    def reset(self, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        self._steps, self._seed, self._faults = 0, seed or 0, {}
        return super().reset(seed, options)

    def render(self) -> np.ndarray:
        """What the policy sees, side by side."""
        return np.concatenate(list(self._pictures.values()), 1)

    def draw(self, camera: str) -> np.ndarray:
        """An undisturbed picture from any camera of the scene."""
        return self._cameras.draw(self.physics.data.qpos, camera)

    def _format_raw_obs(self, raw_obs: np.ndarray) -> dict[str, Any]:
        if self._steps % self._draw_every == 0:
            self._pictures = {camera: self._disturbed(camera, self.draw(camera)) for camera in CAMERAS}
        self._steps += 1
        return {"pixels": self._pictures, "agent_pos": raw_obs}

    def _disturbed(self, camera: str, picture: np.ndarray) -> np.ndarray:
        if self._disturb is None:
            return picture
        if camera not in self._faults:
            self._faults[camera] = Camera(self._disturb, picture, self._seed, camera)
        return self._faults[camera](picture, self._steps)
