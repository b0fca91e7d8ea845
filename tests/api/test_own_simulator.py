from pathlib import Path

import numpy as np
import pytest

import hijp

gymnasium = pytest.importorskip("gymnasium")


@pytest.fixture(autouse=True)
def in_examples(monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2] / "examples")


def test_the_example_collects_trains_and_evaluates(tmp_path):
    dataset = hijp.collect("rover:RoverTask", tmp_path / "data", episodes=40, image_size=32, workers=2)
    again = hijp.collect("rover:RoverTask", tmp_path / "again", episodes=2, image_size=32, workers=1)
    np.testing.assert_array_equal(dataset.episode(1).frames, again.episode(1).frames)
    hijp.train(dataset.folder, tmp_path / "model", preset="smoke", steps=6)
    for planner, successes in (("replay", 5), ("still", 0)):
        record = hijp.evaluate(tmp_path / "model", dataset.folder, planner=planner, episodes=5, tiers=["default"])
        assert (record["task"], record["tiers"]["default"]["successes"]) == ("rover:RoverTask", successes)


def test_discrete_actions_are_refused(monkeypatch):
    monkeypatch.setattr(type(hijp.make_task("rover:RoverTask").env), "action_space", gymnasium.spaces.Discrete(3))
    with pytest.raises(hijp.HijpError, match=r"Discrete.*continuous"):
        hijp.make_task("rover:RoverTask")


@pytest.mark.parametrize(("name", "message"), [("rovr:RoverTask", "Cannot import"), ("rover:RoverEnv", "not a task")])
def test_a_wrong_name_gives_one_error(name, message):
    with pytest.raises(hijp.HijpError, match=message):
        hijp.make_task(name)
