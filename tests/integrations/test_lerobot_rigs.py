"""The simulated robots. These need LeRobot's environment: make test-lerobot."""

import json

import numpy as np
import pytest

pytest.importorskip("lerobot_env_hijp")

import gymnasium
from hijp_rigs.metaworld.env import MetaworldLite, lerobot_metaworld
from hijp_rigs.record import record
from hijp_rigs.rig import ALOHA_TASKS, make_rig
from lerobot.datasets import LeRobotDataset
from lerobot.envs import make_env_config

import hijp


@pytest.mark.parametrize("task", ALOHA_TASKS)
def test_a_demonstration_succeeds_in_gym_aloha_with_the_same_states_and_rewards(task, monkeypatch):
    ours, theirs = make_rig(task, draw_every=0), gymnasium.make(f"gym_aloha/Aloha{task.title().replace('-', '')}-v0")
    physics = theirs.unwrapped._env.physics
    monkeypatch.setattr(physics, "render", lambda **_: np.zeros((480, 640, 3), np.uint8))
    _, _, rewards = ours.reset(3), theirs.reset(seed=3), []
    for action in ours.demonstrate(np.random.default_rng(0)):
        rewards.append(theirs.step(action)[1])
        assert ours.step(action)[1] == rewards[-1]
        np.testing.assert_array_equal(ours.physics.data.qpos, physics.data.qpos)
    config = make_env_config("aloha_lite", task=task)
    assert max(rewards) == 4 and config.fps == ours.fps
    assert theirs.spec.max_episode_steps == ours.step_limit == gymnasium.spec(config.gym_id).max_episode_steps


def test_a_demonstration_succeeds_in_lerobots_metaworld_with_the_same_readings_and_rewards(monkeypatch):
    ours = MetaworldLite("shelf-place", draw_every=0)
    theirs = lerobot_metaworld.MetaworldEnv("shelf-place-v3", obs_type="pixels_agent_pos")
    theirs._ensure_env()
    monkeypatch.setattr(theirs._env, "render", lambda: np.zeros((480, 480, 3), np.uint8))
    _, _, successes = ours.reset(1003), theirs.reset(1003), []
    for action in ours.demonstrate(np.random.default_rng(0)):
        (our_view, *our_outcome, _), (their_view, *their_outcome, info) = ours.step(action), theirs.step(action)
        np.testing.assert_array_equal(our_view["agent_pos"], their_view["agent_pos"])
        assert our_outcome == their_outcome
        successes.append(info["is_success"])
    assert len(successes) - successes.index(True) in (7, 8) and make_env_config("metaworld_lite").fps == ours.fps


def test_a_goal_belongs_to_its_start_and_is_the_same_from_the_cache(tmp_path):
    rig = make_rig("pick-place", draw_every=1, cameras=["corner2"], goals=True, goal_cache=tmp_path)
    first, other, cached = (rig.reset(seed)[0]["pixels"] for seed in (1000, 1001, 1000))
    assert list(first) == ["corner2", "goal.corner2"] and len(list(tmp_path.iterdir())) == 2
    np.testing.assert_array_equal(first["goal.corner2"], cached["goal.corner2"])
    assert not any(
        np.array_equal(first["goal.corner2"], unlike) for unlike in (other["goal.corner2"], first["corner2"])
    )


@pytest.mark.parametrize(("task", "camera"), [("transfer-cube", "top"), ("pick-place", "corner2")])
def test_a_disturbance_is_drawn_for_each_episode(task, camera):
    rig = make_rig(task, draw_every=1, disturb="light")
    means = [rig.reset(seed)[0]["pixels"][camera].mean() for seed in (0, 1, 0)]
    assert means[0] == means[2] and min(abs(means[0] - other) for other in (means[1], rig.draw(camera).mean())) > 1


def test_an_unknown_task_or_camera_is_named():
    with pytest.raises(hijp.HijpError, match="pick-plaice"):
        make_rig("pick-plaice", draw_every=1)
    with pytest.raises(hijp.HijpError, match="wrist"):
        make_rig("reach", draw_every=1, cameras=["wrist"]).reset(0)


def test_lerobot_reads_back_the_pictures_of_a_recording(tmp_path):
    record("reach", tmp_path / "reach", episodes=1, cameras=("corner2",))
    row = LeRobotDataset("local/reach", tmp_path / "reach", video_backend="pyav")[0]
    first_picture = make_rig("reach", draw_every=1).reset(0)[0]["pixels"]["corner2"]
    np.testing.assert_array_equal((255 * row["observation.images.corner2"]).round().permute(1, 2, 0), first_picture)
    assert json.loads((tmp_path / "reach/meta/info.json").read_text())["fps"] == 80
