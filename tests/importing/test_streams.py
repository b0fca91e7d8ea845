"""Importing several cameras, readings and joint names."""

import json

import numpy as np
import pytest
from importing import logs

import hijp


def test_cameras_inputs_and_names_survive_import_and_export(tmp_path):
    made = [each | {"obs/wrist": 255 - each["pixels"], "obs/force": 2 * each["state"]} for each in logs.episodes()]
    options = {"camera": "wrist,pixels", "input_key": "force,state[1:3]", "episodes": "0,2"}
    first = hijp.import_dataset(logs.swm_hdf5(tmp_path, made), tmp_path / "first", image_size="16x24", **options)
    first.metadata.action_names, first.metadata.input_names = list("abc"), {"state[1:3]": ["d", "e"]}
    first.metadata.save(first.folder)
    again = hijp.import_dataset(hijp.export(first.folder, tmp_path / "x.h5"), tmp_path / "again", image_size=(16, 24))
    for dataset in (first, again):
        episode, summary = dataset.episode(1), hijp.inspect(dataset.folder)
        assert (summary["cameras"], summary["inputs"]) == (["obs/wrist", "pixels"], {"obs/force": 4, "state[1:3]": 2})
        assert (summary["action_names"], summary["input_names"]) == (list("abc"), {"state[1:3]": ["d", "e"]})
        for camera, pictures in episode.pictures.items():
            np.testing.assert_array_equal(pictures, made[2][camera][:, :16, :24])
        np.testing.assert_array_equal(episode.inputs["obs/force"], made[2]["obs/force"])
        np.testing.assert_array_equal(episode.inputs["state[1:3]"], made[2]["state"][:, 1:3])
    splits = hijp.inspect(first.folder)["splits"]
    assert sorted(split["numbers"] for split in splits.values()) == ["", "0", "2"]


@pytest.mark.parametrize("nest", [list, lambda names: [names], lambda names: {"motors": names}])
def test_positions_follow_the_order_of_the_actions_joints(tmp_path, nest):
    made = logs.episodes()
    for episode in made:
        episode["state"][:, 1] = 0.5
        episode["action"] = episode["state"][:, [2, 0, 1]]
    path = logs.lerobot_v3_images(tmp_path, made) / "meta/info.json"
    info = json.loads(path.read_text())
    info["features"]["action"]["names"] = nest(["wrist", "base", "elbow"])
    info["features"]["observation.state"]["names"] = nest(["base.pos", "elbow.pos", "wrist.pos", "grip.pos"])
    path.write_text(json.dumps(info))
    dataset = hijp.import_dataset(path.parents[1], tmp_path / "out", position_key="state")
    np.testing.assert_array_equal(dataset.episode(1).positions, made[1]["action"])
    warnings = " ".join(hijp.inspect(dataset.folder)["warnings"])
    assert dataset.metadata.logged_position.order == [2, 0, 1]
    assert "its values 2, 0, 1, by name" in warnings and "[2] (elbow) never change" in warnings
