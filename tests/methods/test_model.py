import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch

import hijp
from hijp.model.store import save_model

TASK = hijp.make_task("tworoom", 32)
FRAMES = TASK.render(np.array([[40.0, 60], [60, 180], [170, 100]]))
GOALS = TASK.render(np.array([[80.0, 120], [150, 50], [190, 190]]))


@pytest.fixture(scope="module")
def plus():
    return hijp.load(Path(__file__).parents[1] / "formats" / "v2" / "stitched")


@pytest.mark.parametrize("planner", ["horizon", "inverse", "cem", "random", "still"])
def test_a_plan_is_the_same_alone_and_in_a_batch(plus, planner):
    batch = plus.plan(FRAMES, GOALS, planner, guarded=False)
    assert batch.actions.shape == (3, 25, 2)
    assert np.abs(batch.actions).max() <= 1
    for i in range(3):
        np.testing.assert_allclose(
            plus.plan(FRAMES[i], GOALS[i], planner, guarded=False).actions, batch.actions[i], atol=2e-3
        )


def test_a_plan_is_the_same_after_saving_and_loading(model, tmp_path):
    method = type(model.method)(model.spec, model.method.config).on(torch.device("cpu"))
    method.encoder.calibrate(torch.from_numpy(FRAMES))
    save_model(tmp_path, method, model.training)
    before = hijp.Model(method, model.training).plan(FRAMES, GOALS).actions
    np.testing.assert_array_equal(hijp.load(tmp_path, "cpu").plan(FRAMES, GOALS).actions, before)
    assert not np.allclose(before, model.plan(FRAMES, GOALS).actions, atol=0.01)


def test_pictures_of_any_size_give_the_same_plan(model):
    large = FRAMES[0].repeat(3, 0).repeat(5, 1)
    np.testing.assert_array_equal(model.plan(large, GOALS[0]).actions, model.plan(FRAMES[0], GOALS[0]).actions)


@pytest.mark.parametrize(("execute_chunks", "steps"), [(None, 25), (1, 5)])
def test_a_controller_replans_when_its_plan_is_used_up(model, execute_chunks, steps):
    controller = model.controller(GOALS[0], execute_chunks=execute_chunks)
    actions = [controller(FRAMES[0 if step == 0 else 1]) for step in range(steps + 1)]
    np.testing.assert_array_equal(actions[:steps], model.plan(FRAMES[0], GOALS[0]).actions[:steps])
    np.testing.assert_array_equal(actions[steps], model.plan(FRAMES[1], GOALS[0]).actions[0])
    assert controller.replans == 2


def test_a_controller_encodes_its_goal_once(model_folder):
    model, calls = hijp.load(model_folder), []
    model.use_graphs(False)
    with model.method.encoder.register_forward_hook(lambda *_: calls.append(1)):
        controller = model.controller(GOALS[0], execute_chunks=1)
        for _ in range(10):  # Any longer, and the guard would take the camera for frozen.
            controller(FRAMES[0])
    assert len(calls) == 1 + controller.replans == 3


def test_a_running_controller_imagines_at_every_other_chunk_and_survives_narrowing(plus):
    batch, alone = plus.controller(GOALS, "horizon"), plus.controller(GOALS[2], "horizon")
    for step in range(20):
        frames = TASK.render(np.array([[40.0, 60], [60, 180], [170, 100]]) + step / 2)
        if step == 3:
            batch.keep(np.arange(3) > 0)
        np.testing.assert_allclose(batch(frames[int(step >= 3) :])[-1], alone(frames[2]), atol=1e-4)
    assert (alone.replans, alone.transitions) == (4, 2 * 15)


def test_the_allowance_for_the_background_keeps_sensor_noise_out_of_the_latents(model_folder, tworoom_data):
    model, frames = hijp.load(model_folder), hijp.open_dataset(tworoom_data).frames[:200]
    noisy = (frames + np.random.default_rng(0).normal(0, 2, frames.shape)).round().clip(0, 255).astype(np.uint8)
    shift = np.abs(model.encode(noisy) - model.encode(frames)).mean()
    model.method.encoder.stillness.zero_()
    model.use_graphs(True)
    assert shift < np.abs(model.encode(noisy) - model.encode(frames)).mean() / 2


def test_transitions_are_within_their_budgets(plus):
    counts = {name: plus.plan(FRAMES[0], GOALS[0], name).transitions for name in ("inverse", "cem")}
    assert (counts["inverse"], counts["cem"]) == (5, 45_000)


@pytest.mark.parametrize(
    ("observation", "message"),
    [
        (FRAMES[0] / 255, "dtype float64"),
        (FRAMES[0].transpose(2, 0, 1), r"shape \(3, 32, 32\)"),
        (FRAMES[0, :, :, 0], r"shape \(32, 32\)"),
        (FRAMES[:0], "shape"),
        (FRAMES, "3 observations for 1 goals"),
    ],
)
def test_a_wrong_picture_gives_one_error(model, observation, message):
    with pytest.raises(hijp.HijpError, match=message):
        model.plan(observation, GOALS[0])


@pytest.mark.parametrize("name", ["weights.safetensors", "model.json"])
def test_a_truncated_file_is_named(model_folder, tmp_path, name):
    path = shutil.copytree(model_folder, tmp_path / "copy") / name
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(hijp.HijpError, match=f"{name} is truncated"):
        hijp.load(path.parent)


def test_a_newer_format_is_refused(model_folder, tmp_path):
    (tmp_path / "model.json").write_text(
        json.dumps(json.loads((model_folder / "model.json").read_text()) | {"version": 99})
    )
    with pytest.raises(hijp.HijpError, match=r"version 99.*Upgrade"):
        hijp.load(tmp_path)
