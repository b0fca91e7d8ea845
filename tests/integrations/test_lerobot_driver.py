"""The part of the LeRobot plugin that needs no LeRobot."""

import runpy
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
import torch

import hijp
from hijp.runtime import hijp_runtime

DRIVER = Path(__file__).parents[2] / "integrations" / "lerobot" / "lerobot_policy_hijp" / "driver.py"


@pytest.fixture
def driver(exported, monkeypatch):
    monkeypatch.setitem(sys.modules, "hijp_runtime", hijp_runtime)
    return lambda **goal: runpy.run_path(str(DRIVER))["Driver"](exported, goal)


@pytest.fixture(scope="module")
def seen(rig_data):
    """Two episodes' first steps, as hijp's controller takes them and as LeRobot gives them."""
    dataset = hijp.open_dataset(rig_data)
    pictures, readings = dataset.pictures(dataset.frame_starts[:2]), dataset.readings(dataset.state_starts[:2])
    batch = {name: torch.tensor(each).permute(0, 3, 1, 2) / 255 for name, each in pictures.items()}
    batch |= {"observation.state": torch.tensor(readings["position"])}
    return pictures, readings, batch | {"force": torch.tensor(readings["inputs"]["force"]), "task": ["", ""]}


@pytest.mark.parametrize("own_goal", [True, False])
def test_it_acts_as_the_controller_does_and_starts_afresh(driver, seen, exported, tmp_path, own_goal):
    (pictures, readings, batch), model = seen, hijp_runtime.load(exported)
    goal = model.typical_goal if own_goal else {"top": pictures["images.top"][1]}
    cv2.imwrite(str(tmp_path / "goal.png"), pictures["images.top"][1, ..., ::-1])
    policy = driver() if own_goal else driver(top=tmp_path / "goal.png")
    controller = model.controller({name: np.stack([each, each]) for name, each in goal.items()})
    wanted = [controller(pictures, **readings) for _ in range(7)]
    for _ in range(2):
        np.testing.assert_array_equal([policy(batch).numpy() for _ in range(7)], wanted)
        policy.reset()


def test_a_missing_stream_or_goal_is_named(driver, seen, tmp_path):
    with pytest.raises(ValueError, match=r"reads images\.side.*--rename_map"):
        driver()({name: each for name, each in seen[2].items() if name != "images.side"})
    with pytest.raises(ValueError, match=r"Cannot read the goal .*none\.png"):
        driver(top=tmp_path / "none.png")
