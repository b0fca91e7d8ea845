"""A robot with two cameras, a position, a force reading and a gripper, from training to its exported controllers."""

import subprocess
import sys

import cv2
import numpy as np
import pytest

import hijp
from hijp.runtime import hijp_runtime

TASK = hijp.make_task("tworoom", 32)
START, GOAL = np.array([50.0, 150]), np.array([80.0, 70])


def cameras(place, size=None):
    frame = TASK.render(np.array([place[:2]]))[0]
    pictures = {"top": frame, "side": frame.swapaxes(0, 1)}
    return {name: cv2.resize(each, size) if size else each for name, each in pictures.items()}


def senses(place):
    return {"position": np.array([*place[:2], place[0] > 112], float), "inputs": {"force": place[1:2] / 100}}


def drive(controller, place, steps, size=None):
    actions = []
    for _ in range(steps):
        actions.append(place := controller(cameras(place, size), **senses(place)))
    return np.array(actions)


@pytest.fixture(scope="module")
def rig(rig_folder):
    return hijp.load(rig_folder)


@pytest.mark.parametrize("shown", [("top", "side"), ("side",)])
def test_it_reaches_a_goal_that_some_cameras_show_and_stays(rig, shown):
    controller = rig.controller({name: cameras(GOAL)[name] for name in shown})
    path = drive(controller, START, 120)
    assert np.linalg.norm(path[-30:, :2] - GOAL, axis=1).max() < 20


def test_a_gripper_gets_only_its_logged_values(rig):
    places = np.array([[50.0, 50], [105, 50], [120, 50], [170, 150]])
    plans = [rig.plan(cameras(each), cameras(np.array([160.0, 60])), **senses(each)) for each in places]
    assert set(np.concatenate([each.actions[:, 2] for each in plans])) == {0, 1}
    assert rig.spec.actions.names == ["x", "y", "grip"]


def test_a_covered_camera_is_unfamiliar_at_once_even_within_a_chunk(rig):
    controller = rig.controller(cameras(GOAL))
    drive(controller, START, 1)
    assert controller.unfamiliar is False and controller.reached is False and controller.steps_to_go > 0
    controller(cameras(START) | {"side": np.zeros((24, 32, 3), np.uint8)}, **senses(START))
    assert controller.unfamiliar is True and controller.replans == 1
    drive(controller, START, 1)
    assert controller.unfamiliar is False


def test_a_reading_outside_the_data_is_unfamiliar(rig, caplog):
    controller = rig.controller(cameras(GOAL))
    controller(cameras(START), **senses(START) | {"inputs": {"force": [9.0]}})
    assert controller.unfamiliar and "input force" in caplog.text


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"position": [50 * 57.3, 150 * 57.3, 0]}, "y is 8595.*degrees or radians"),
        ({"position": [np.nan, 1, 0]}, "NaN"),
        ({"position": [50, 150]}, "Pass 3"),
        ({"position": "here"}, "array of numbers"),
        ({"inputs": None}, "also reads force"),
        ({"inputs": {"force": [1], "torque": [1]}}, "'torque' names no one input"),
        ({"inputs": {"force": [np.inf]}}, "infinity"),
        ({"past_actions": np.zeros((3, 2))}, r"\(N, 3\)"),
        ({"past_actions": np.full((2, 3), 1e5)}, "Check the units"),
        ({"observation": cameras(START)["top"]}, "several cameras"),
        ({"observation": {"top": cameras(START)["top"]}}, "lacks a camera"),
        ({"observation": cameras(START) | {"top": np.zeros((9, 9, 3))}}, "uint8"),
    ],
)
def test_wrong_input_gives_no_action(rig, exported, change, message):
    arguments = {"observation": cameras(START), **senses(START)} | change
    for model, error in ((rig, hijp.HijpError), (hijp_runtime.load(exported), ValueError)):
        with pytest.raises(error, match=message):
            model.controller(cameras(GOAL))(**arguments)


def test_a_batch_acts_as_its_episodes_do_alone(rig):
    places = [START, np.array([170.0, 90])]
    both = {name: np.stack([cameras(each)[name] for each in places]) for name in ("top", "side")}
    controller = rig.controller({name: each[::-1] for name, each in both.items()})
    position = np.stack([senses(each)["position"] for each in places])
    actions = controller(both, position, inputs={"force": position[:, 1] / 100})
    for row, place in enumerate(places):
        alone = rig.controller(cameras(places[1 - row]))
        np.testing.assert_allclose(actions[row], drive(alone, place, 1)[0], atol=1e-3)
        assert controller.steps_to_go[row] == alone.steps_to_go


def test_the_runtime_acts_as_torch_does_on_large_frames(rig_folder, exported):
    plain = hijp.load(rig_folder)
    plain.use_graphs(False)
    controllers = [each.controller(cameras(GOAL, (640, 480))) for each in (plain, hijp_runtime.load(exported))]
    paths = [drive(each, START, 20, (640, 480)) for each in controllers]
    np.testing.assert_allclose(*paths, atol=1e-3)
    assert len({(each.reached, each.steps_to_go, each.unfamiliar) for each in controllers}) == 1


def test_the_runtime_needs_neither_hijp_nor_torch(exported):
    program = (
        "import sys; sys.modules.update(hijp=None, torch=None, PIL=None); import hijp_runtime, numpy as np;"
        "model = hijp_runtime.load('.'); seen = dict.fromkeys(['top', 'side'], np.zeros((48, 64, 3), np.uint8));"
        "print(model.action_names, model.controller(seen)(seen, [50, 50, 0], inputs={'force': 1}).shape)"
    )
    result = subprocess.run([sys.executable, "-c", program], cwd=exported, capture_output=True, text=True)
    assert result.stdout == "['x', 'y', 'grip'] (3,)\n", result.stderr


def test_an_export_replaces_only_what_it_is_asked_to(rig_folder, exported):
    with pytest.raises(hijp.HijpError, match="--overwrite"):
        hijp.export(rig_folder, exported, runtime=True)
    with pytest.raises(hijp.HijpError, match="Choose from: paced"):
        hijp.export(rig_folder, exported, runtime=True, planner="cem", overwrite=True)
    assert hijp_runtime.load(exported).facts["planner"] == "paced"


def test_one_onnx_file_takes_every_stream_and_refuses_wrong_positions(rig, tmp_path):
    session = pytest.importorskip("onnxruntime").InferenceSession(hijp.export(rig.folder, tmp_path / "rig.onnx"))
    sides = {"observation": cameras(START, (64, 48)), "goal": cameras(GOAL, (32, 24))}
    inputs = {f"{side}.images.{name}": each[None] for side, own in sides.items() for name, each in own.items()}
    inputs |= {"position": np.float32([[*START, 0]]), "inputs.force": np.float32([[1.5]])}
    planned = rig.plan(*sides.values(), **senses(START)).actions
    np.testing.assert_allclose(session.run(None, inputs)[0][0], planned, atol=1e-2)
    actions, holds = session.run(None, inputs | {"observation.images.side": np.zeros((1, 48, 64, 3), np.uint8)})
    assert holds.all() and np.abs(actions - inputs["position"]).max() < 1
    for wrong in (np.nan, 1e5):
        with pytest.raises(Exception, match="out of data bounds"):
            session.run(None, inputs | {"position": np.float32([[wrong, 150, 0]])})


def test_changed_weights_can_be_traced_again(rig_folder):
    model = hijp.load(rig_folder)
    before = model.encode(cameras(START))
    model.method.encoder.proprioception.last.bias.detach().add_(1)
    model.use_graphs(True)
    np.testing.assert_allclose(model.encode(cameras(START))[-4:], before[-4:] + 1, atol=1e-4)


def test_a_model_and_its_runtime_carry_the_last_frame_of_an_episode_as_a_goal(rig, rig_data, exported):
    dataset = hijp.open_dataset(rig_data)
    goal = np.concatenate([rig.typical_goal[f"images.{name}"] for name in ("top", "side")])
    assert any(np.array_equal(goal, dataset.episode(each).frames[-1]) for each in dataset.splits.train)
    np.testing.assert_equal(hijp_runtime.load(exported).typical_goal, rig.typical_goal)
