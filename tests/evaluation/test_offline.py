"""A model with no simulator, trained on absolute positions."""

import numpy as np
import pytest
import torch
from PIL import Image

import hijp
from hijp.data.windows import WindowSampler
from hijp.model.judgement import Judgement, read_judgement
from hijp.planning.actions import ActionDecoder

TASK = hijp.make_task("tworoom", 32)


def test_recorded_chunks_decode_back_to_the_absolute_actions(robot_folder, robot_data):
    space, dataset = hijp.load(robot_folder).spec.actions, hijp.open_dataset(robot_data)
    sampler = WindowSampler(dataset, dataset.splits.train[dataset.index["steps"][dataset.splits.train] > 40], space)
    rows = sampler.rows(np.random.default_rng(0), 20, 6)
    actions = ActionDecoder(space)(
        torch.from_numpy(sampler.chunks(rows)), torch.tensor(dataset.positions[rows.states[:, 0]])
    )
    np.testing.assert_allclose(actions, dataset.actions[rows.actions[:, :1] + np.arange(25)], atol=0.2)
    assert max(space.scale) < 15, "the networks see offsets, not places in the 224 px room"


def test_a_robot_outside_the_training_range_is_neither_snapped_back_nor_sent_further(robot_folder):
    frame, goal = hijp.make_task("tworoom", 32).render(np.array([[150.0, 100], [200, 100]]))
    x = hijp.load(robot_folder).plan(frame, goal, position=[500.0, 100], guarded=False).actions[:5, 0]
    assert x.min() > 450 and x.max() <= 500


def test_the_controller_steers_by_absolute_positions(robot_folder):
    position, goal = np.array([[60.0, 180]]), np.array([[85.0, 80]])
    controller, nearest = hijp.load(robot_folder).controller(TASK.render(goal)), np.inf
    for _ in range(80):
        position = controller(TASK.render(position), position)
        nearest = min(nearest, np.linalg.norm(position - goal))
    assert nearest < 25


@pytest.mark.parametrize(
    ("position", "message"), [(None, "Pass its 2 values"), ([1, 2, 3], "shape"), ([1, np.nan], "finite")]
)
def test_a_wrong_position_gives_one_error(robot_folder, position, message):
    frame = TASK.render(np.array([[60.0, 180]]))[0]
    with pytest.raises(hijp.HijpError, match=message):
        hijp.load(robot_folder).plan(frame, frame, position=position)


def test_the_report_sets_the_model_beside_its_floors(robot_folder, robot_data):
    record = hijp.evaluate(robot_folder, robot_data, episodes=100)
    assert "not a success rate" in record["notice"] and "tiers" not in record
    assert [row["goal_offset_steps"] for row in record["action_errors"]] == [5, 10, 25, 50, 75]
    errors = record["action_errors"][0]["errors"]
    assert errors["model"] < errors["hold_last_action"] < errors["mean_action"]
    assert all(row["errors"]["model"] < row["errors"]["no_change"] for row in record["latent_errors"])
    with Image.open(record["strip"]) as strip:
        assert strip.width == 4 + 7 * 100


def test_standing_still_scores_the_same_as_holding_the_last_absolute_action(robot_folder, robot_data):
    errors = hijp.evaluate(robot_folder, robot_data, planner="still")["action_errors"][0]["errors"]
    assert errors["model"] == pytest.approx(errors["hold_last_action"], rel=1e-3)


def test_missing_or_unfitting_data_gives_one_error(robot_folder, tworoom_data):
    with pytest.raises(hijp.HijpError, match="--data"):
        hijp.evaluate(robot_folder)
    with pytest.raises(hijp.HijpError, match="does not fit the model"):
        hijp.evaluate(robot_folder, tworoom_data)


def test_another_log_at_another_size_is_judged_whole(robot_folder, robot_data, tmp_path):
    source = hijp.collect("tworoom", tmp_path / "new", episodes=6, seed=5, image_size=48, workers=1)
    with hijp.DatasetWriter(tmp_path / "log", image_size=48, frame_stride_steps=5) as writer:
        for each in map(source.episode, range(6)):
            writer.add_episode(
                each.frames, each.states[1:], positions=each.states, first_frame_step=each.frame_steps[0]
            )
    model = hijp.load(robot_folder)
    model.folder = None
    alone, taught = (
        hijp.evaluate(model, tmp_path / "log", split="all", episodes=10, disturb="all", train_data=each)
        for each in (None, robot_data)
    )
    assert alone["measures"]["episodes"] == 6 and alone["held_out"]
    assert (
        "fitted on the others" in alone["measures"]["floors_note"]
        and "the model's" in taught["measures"]["floors_note"]
    )
    assert alone["measures"]["errors"].keys() == taught["measures"]["errors"].keys() > {"look_up", "ridge"}
    assert alone["measures"]["clean"]["model"]["rise"]["value"] != 0


def test_a_second_evaluation_keeps_the_first_one_s_strip(robot_folder, robot_data, tmp_path):
    model = hijp.load(robot_folder)
    model.folder = tmp_path
    strips = [hijp.evaluate(model, robot_data, episodes=2, seed=seed)["strip"] for seed in (0, 1, 0)]
    assert strips[0] == strips[2] == str(tmp_path / "strip.png") != strips[1]
    assert len({strip.read_bytes() for strip in tmp_path.glob("strip*.png")}) == 2


def test_only_the_plain_evaluation_s_verdict_is_kept(robot_folder, robot_data, tmp_path):
    model = hijp.load(robot_folder)
    model.folder = tmp_path
    record = hijp.evaluate(model, robot_data, episodes=2)
    assert not hijp.evaluate(model, robot_data, episodes=2, planner="still")["fit_for_robot"]
    assert read_judgement(model) == Judgement(record["verdict"], record["fit_for_robot"])
