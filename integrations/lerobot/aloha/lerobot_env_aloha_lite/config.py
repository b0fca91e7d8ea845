"""The settings that `--env.NAME` reaches."""

from dataclasses import dataclass
from typing import Any

import gymnasium
from lerobot.configs import FeatureType, PolicyFeature
from lerobot.envs import EnvConfig

TASKS = ("transfer-cube", "insertion")
CAMERAS = ("top", "left_wrist", "right_wrist")
PICTURE_SHAPE = (96, 128)
JOINTS, STEP_LIMIT = 14, 300

for _task in TASKS:
    gymnasium.register(
        f"{__package__}/{_task}", f"{__package__}.env:AlohaLite", max_episode_steps=STEP_LIMIT, kwargs={"task": _task}
    )


@EnvConfig.register_subclass("aloha_lite")
@dataclass
class AlohaLiteConfig(EnvConfig):
    """gym-aloha's physics, starts, step limit and success test, with cheaper pictures.

    Args:
        task: `transfer-cube` or `insertion`.
        draw_every: Steps between new pictures. The steps in between repeat the last ones.
        disturb: One of hijp's disturbances, such as `light` or `bump`, drawn anew for each camera and episode.
        recoloured: A changed scene, with a wooden table and green things in place of red ones.
    """

    task: str = TASKS[0]
    fps: int = 50
    draw_every: int = 2
    disturb: str | None = None
    recoloured: bool = False

    def __post_init__(self) -> None:
        if self.task not in TASKS or self.draw_every < 1:
            raise ValueError(f"The task must be one of {', '.join(TASKS)}, and draw_every at least 1.")
        self.features = {
            "action": PolicyFeature(FeatureType.ACTION, (JOINTS,)),
            "agent_pos": PolicyFeature(FeatureType.STATE, (JOINTS,)),
        }
        self.features_map = {"action": "action", "agent_pos": "observation.state"}
        for camera in CAMERAS:
            self.features[f"pixels/{camera}"] = PolicyFeature(FeatureType.VISUAL, (*PICTURE_SHAPE, 3))
            self.features_map[f"pixels/{camera}"] = f"observation.images.{camera}"

    @property
    def package_name(self) -> str:
        return __package__

    @property
    def gym_kwargs(self) -> dict[str, Any]:
        return {"draw_every": self.draw_every, "disturb": self.disturb, "recoloured": self.recoloured}
