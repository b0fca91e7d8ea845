"""The settings that `--policy.NAME` reaches."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import NoReturn

from lerobot.configs import PreTrainedConfig

TRAIN_ELSEWHERE = "LeRobot does not train this policy. Run hijp train, then hijp export MODEL --out DIR --runtime."


@PreTrainedConfig.register_subclass("hijp")
@dataclass
class HijpConfig(PreTrainedConfig):
    """For the folder that `hijp export --runtime` wrote.

    Args:
        goal: A picture file for some cameras, as JSON: {"top": "goal.png"}. By default, the model's typical goal.
        stop_if_unfamiliar: Raise an error in place of acting on a picture or a reading unlike those of training.
    """

    goal: dict[str, Path] = field(default_factory=dict)
    stop_if_unfamiliar: bool = False

    observation_delta_indices = action_delta_indices = reward_delta_indices = None

    def get_optimizer_preset(self) -> NoReturn:
        raise ValueError(TRAIN_ELSEWHERE)

    def get_scheduler_preset(self) -> None:
        return None

    def validate_features(self) -> None:
        """The controller checks every observation against the model."""
