"""These need LeRobot's environment: make test-lerobot."""

import json
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

pytest.importorskip("lerobot_env_aloha_lite")

import gymnasium
from lerobot.configs import PreTrainedConfig
from lerobot.envs import preprocess_observation
from lerobot.robots import Robot, RobotConfig
from lerobot_env_aloha_lite.config import CAMERAS, PICTURE_SHAPE, STEP_LIMIT, TASKS
from lerobot_env_aloha_lite.demonstrators import demonstrate
from lerobot_env_aloha_lite.env import AlohaLite
from lerobot_policy_hijp.modeling_hijp import HijpPolicy
from PIL import Image

POLICY = Path(__file__).parents[2] / "runs" / "aloha" / "transfer-cube" / "policy"


@pytest.mark.parametrize("task", TASKS)
def test_a_demonstration_succeeds_in_gym_aloha_with_the_same_states_and_rewards(task, monkeypatch):
    ours, theirs = AlohaLite(task, draw_every=100), gymnasium.make(f"gym_aloha/Aloha{task.title().replace('-', '')}-v0")
    physics = theirs.unwrapped._env.physics
    monkeypatch.setattr(physics, "render", lambda **_: np.zeros((480, 640, 3), np.uint8))
    (seen, _), _, rewards = ours.reset(3), theirs.reset(seed=3), []
    for action in demonstrate(task, ours.physics, seen["agent_pos"], np.random.default_rng(0)):
        rewards.append(theirs.step(action)[1])
        assert ours.step(action)[1] == rewards[-1]
        np.testing.assert_array_equal(ours.physics.data.qpos, physics.data.qpos)
    assert max(rewards) == 4 and theirs.spec.max_episode_steps == STEP_LIMIT


def test_a_disturbance_is_drawn_for_each_episode():
    env, clean = AlohaLite(TASKS[0], disturb="light"), AlohaLite(TASKS[0]).reset(0)[0]["pixels"]["top"]
    means = [env.reset(seed)[0]["pixels"]["top"].mean() for seed in (0, 1, 0)]
    assert means[0] == means[2] and min(abs(means[0] - other) for other in (means[1], clean.mean())) > 1


@RobotConfig.register_subclass("simulated_aloha")
@dataclass
class SimulatedConfig(RobotConfig):
    pass


class Simulated(Robot):
    """The simulator behind LeRobot's interface to a robot."""

    name, config_class, is_connected, is_calibrated = "simulated_aloha", SimulatedConfig, True, True
    action_features = {f"{joint}.pos": float for joint in range(14)}  # noqa: RUF012
    observation_features = action_features | dict.fromkeys(CAMERAS, (*PICTURE_SHAPE, 3))
    calibrate = configure = disconnect = lambda self: None

    def connect(self, calibrate=True):
        self.env, self.rewards, self.cameras = AlohaLite(TASKS[0], draw_every=20), [], {}
        self.seen = self.env.reset(5000)[0]

    def get_observation(self):
        return dict(zip(self.action_features, self.seen["agent_pos"], strict=True)) | self.seen["pixels"]

    def send_action(self, action):
        self.seen, reward, *_ = self.env.step(np.array([action[name] for name in self.action_features]))
        self.rewards.append(reward)
        if len(self.rewards) == STEP_LIMIT:
            raise KeyboardInterrupt
        return action


@pytest.mark.skipif(not POLICY.exists(), reason="run make aloha first")
def test_the_robot_loop_transfers_the_cube(tmp_path, monkeypatch):
    from lerobot.scripts.lerobot_rollout import main

    robot = Simulated(SimulatedConfig(calibration_dir=tmp_path))
    monkeypatch.setattr("lerobot.rollout.context.make_robot_from_config", lambda _: robot)
    options = ["--robot.type=simulated_aloha", "--fps=50", "--play_sounds=false", "--return_to_initial_position=false"]
    monkeypatch.setattr(sys, "argv", ["lerobot-rollout", f"--policy.path={POLICY}", *options])
    main()
    assert max(robot.rewards) == 4


@pytest.mark.skipif(not POLICY.exists(), reason="run make aloha first")
def test_the_goal_and_the_stop_are_settings(tmp_path):
    seen = AlohaLite(TASKS[0]).reset(0)[0]
    Image.fromarray(seen["pixels"]["top"]).save(tmp_path / "goal.png")
    options = ["--goal=" + json.dumps({"top": str(tmp_path / "goal.png")}), "--stop_if_unfamiliar=true"]
    own = HijpPolicy.from_pretrained(POLICY)
    other = HijpPolicy.from_pretrained(POLICY, config=PreTrainedConfig.from_pretrained(POLICY, cli_overrides=options))
    batch = preprocess_observation(seen)
    assert not np.array_equal(own.select_action(batch), other.select_action(batch))
    with pytest.raises(RuntimeError, match="unlike those of training"):
        other.select_action(batch | {"observation.state": batch["observation.state"] + 3})
