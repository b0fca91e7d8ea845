import cv2
import numpy as np
import pytest

import hijp

STATES = np.array([[40.0, 60], [60, 180], [170, 100]])
GOAL_STATES = np.array([[80.0, 120], [150, 50], [190, 190]])


def pictures(states, height, width):
    return np.stack([cv2.resize(frame, (width, height)) for frame in hijp.make_task("tworoom", 224).render(states)])


@pytest.mark.slow
def test_onnx_matches_pytorch_at_any_batch_and_picture_size(model, tmp_path):
    runtime = pytest.importorskip("onnxruntime")
    path = hijp.export(model.folder, tmp_path / "model.onnx")
    session = runtime.InferenceSession(path)
    for count, height, width in ((1, 32, 32), (3, 64, 64), (2, 480, 640)):
        inputs = {"observation": pictures(STATES[:count], height, width), "goal": pictures(GOAL_STATES[:count], 32, 32)}
        plan = model.plan(**inputs)
        np.testing.assert_allclose(session.run(["actions"], inputs)[0], plan.actions, atol=1e-3)
    assert session.get_modelmeta().custom_metadata_map["execute_steps"] == str(plan.execute_steps)
    assert b"site-packages" not in path.read_bytes() and b"onnx.py" not in path.read_bytes()


def test_a_compact_copy_plans_alike_at_half_the_size(model_folder, tmp_path):
    copy = hijp.export(model_folder, tmp_path / "copy")
    frames, goals = pictures(STATES, 32, 32), pictures(GOAL_STATES, 32, 32)
    first, second = (hijp.load(each).plan(frames, goals, "inverse").actions for each in (model_folder, copy))
    np.testing.assert_allclose(first, second, atol=0.05)
    assert (copy / "weights.safetensors").stat().st_size < 0.6 * (model_folder / "weights.safetensors").stat().st_size
    with pytest.raises(hijp.HijpError, match="--overwrite"):
        hijp.export(model_folder, copy)


@pytest.mark.parametrize(
    ("name", "planner", "message"), [("a.onnx", "cem", "does not sample"), ("a.pt", None, "Cannot export")]
)
def test_what_cannot_be_exported_is_refused(model_folder, tmp_path, name, planner, message):
    with pytest.raises(hijp.HijpError, match=message):
        hijp.export(model_folder, tmp_path / name, planner=planner)
