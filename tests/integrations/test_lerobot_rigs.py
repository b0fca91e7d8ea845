"""The simulated robots. These need LeRobot's environment: make test-lerobot."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

pytest.importorskip("lerobot_env_hijp")

import gymnasium
from hijp_rigs import record as recording
from hijp_rigs.metaworld.benchmark import joined
from hijp_rigs.metaworld.correct import correct, needs_help
from hijp_rigs.metaworld.env import MetaworldLite, lerobot_metaworld
from hijp_rigs.record import record
from hijp_rigs.rig import ALOHA_TASKS, make_rig
from lerobot.datasets import LeRobotDataset
from lerobot.envs import make_env_config
from lerobot.rollout.configs import DAggerStrategyConfig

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


def test_each_of_the_fifty_tasks_has_a_text_of_its_own():
    assert len({text.casefold() for text in lerobot_metaworld.TASK_DESCRIPTIONS.values()}) == 50


def test_a_recording_resumes_task_by_task_and_only_with_its_settings(tmp_path, monkeypatch):
    out, options = tmp_path / "two", {"episodes": 1, "cameras": ("corner2",), "draw_every": 4, "image_size": 32}
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(recording, "write_dataset", lambda *_: 1 / 0)
        record("reach", out, **options)
    with pytest.raises(hijp.HijpError, match="other settings"):
        record("reach", out, **options | {"episodes": 2})
    recorded, record_task = [], recording._record_task
    monkeypatch.setattr(recording, "_record_task", lambda *given: recorded.append(given[-2]) or record_task(*given))
    record("reach,handle-press", out, **options)
    dataset = LeRobotDataset("local/two", out, video_backend="pyav")
    assert recorded == ["handle-press"] and list(tmp_path.iterdir()) == [out]
    assert [dataset[row]["task"] for row in (0, len(dataset) - 1)] == ["Reach a goal position", "Press a handle down"]


def test_the_script_takes_over_from_a_model_that_stands_still(tmp_path, monkeypatch):
    spec = SimpleNamespace(cameras=["observation.images.corner2"], picture_shape=(32, 32), crops={})
    monkeypatch.setattr(hijp, "load", lambda _: SimpleNamespace(spec=spec, controller=lambda _: None))
    monkeypatch.setattr("hijp_rigs.metaworld.correct.act", lambda *_: np.zeros(4, np.float32))
    correct(tmp_path, "handle-press", tmp_path / "corrections", episodes=1)
    dataset = LeRobotDataset("local/corrections", tmp_path / "corrections", video_backend="pyav")
    assert dataset.features["intervention"] == DAggerStrategyConfig().extra_dataset_features()["intervention"]
    mask = np.array(dataset.hf_dataset["intervention"])
    assert mask.tolist() == sorted(mask) and mask.argmax() == 8
    record("handle-press", tmp_path / "new", as_many_steps_as=tmp_path / "corrections", image_size=32)
    lengths = list(LeRobotDataset("local/new", tmp_path / "new", video_backend="pyav").meta.episodes["length"])
    assert sum(lengths[:-1]) < mask.sum() <= sum(lengths)


@pytest.mark.parametrize(("speed", "steps", "helps"), [(1, 100, False), (0, 31, False), (0, 32, True), (1, 190, True)])
def test_a_model_that_agrees_with_the_script_is_helped_only_if_it_gets_nowhere(speed, steps, helps):
    rows = [{"action": np.ones(4), "observation.state": np.full(4, 0.01 * speed * step)} for step in range(steps)]
    assert needs_help(rows, [np.ones(4)] * steps) == helps


def test_the_two_means_weigh_groups_and_tasks():
    def result(*successes):
        metrics = dict.fromkeys(("successes", "sum_rewards", "max_rewards", "video_paths"), successes)
        return {"per_task": [{"metrics": metrics}], "overall": {"eval_s": 1}}

    results = joined({"push": result(False, False), "reach": result(True, True), "door-open": result(True, False)})
    assert {group: row["pc_success"] for group, row in results["per_group"].items()} == {"easy": 75, "hard": 0}
    assert (results["overall"]["pc_success"], results["overall"]["pc_success_mean_of_groups"]) == (50, 37.5)
