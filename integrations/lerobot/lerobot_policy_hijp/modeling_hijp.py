"""The policy that `lerobot-eval` and `lerobot-rollout` load."""

from pathlib import Path
from typing import Any, NoReturn, Self

from lerobot.configs import PreTrainedConfig
from lerobot.policies import PreTrainedPolicy
from torch import Tensor

from lerobot_policy_hijp.configuration_hijp import TRAIN_ELSEWHERE, HijpConfig
from lerobot_policy_hijp.driver import Driver
from lerobot_policy_hijp.rollout import fit_before_connecting


class HijpPolicy(PreTrainedPolicy):
    """`driver.controller` has `reached`, `steps_to_go` and `hold_reason`."""

    config_class = HijpConfig
    name = "hijp"

    def __init__(self, config: HijpConfig, **_: Any) -> None:
        super().__init__(config)
        if not config.pretrained_path:
            raise ValueError(f"{TRAIN_ELSEWHERE} Pass that folder as --policy.path.")
        self.driver = Driver(Path(config.pretrained_path), config.goal, config.joints_by_order)
        fit_before_connecting()

    @classmethod
    def from_pretrained(cls, pretrained_name_or_path: str | Path, *, config: Any = None, **_: Any) -> Self:
        config = config or PreTrainedConfig.from_pretrained(pretrained_name_or_path)
        config.pretrained_path = Path(pretrained_name_or_path)
        return cls(config).eval()

    def reset(self) -> None:
        self.driver.reset()

    def select_action(self, batch: dict[str, Tensor], **_: Any) -> Tensor:
        return self.driver(batch)

    def predict_action_chunk(self, batch: dict[str, Tensor], **_: Any) -> NoReturn:
        raise NotImplementedError("A hijp controller replans by itself at any step. Use --inference.type=sync.")

    def forward(self, batch: dict[str, Tensor]) -> NoReturn:
        raise ValueError(TRAIN_ELSEWHERE)

    def get_optim_params(self) -> NoReturn:
        raise ValueError(TRAIN_ELSEWHERE)
