"""Files that released versions wrote must open whole. Never regenerate a fixture: add one for each new version."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import hijp
from hijp.cli.printing import print_record
from hijp.runtime import hijp_runtime

V1 = Path(__file__).parent / "v1"


def test_a_version_1_dataset():
    dataset = hijp.open_dataset(V1 / "dataset")
    assert (len(dataset), dataset.metadata.chunk_steps, dataset.metadata.notes) == (2, 2, ["a note"])
    episode, steps = dataset.episode(1), np.arange(7)[:, None]
    assert (episode.group, episode.augmented, episode.frame_steps.tolist()) == (18, True, [1, 3, 5])
    np.testing.assert_array_equal(episode.frames[:, 3, 5], [[10, 11, 12], [30, 31, 32], [50, 51, 52]])
    np.testing.assert_array_equal(episode.actions, steps[:-1] * [1, -2])
    np.testing.assert_array_equal(episode.states, steps * [0.1, 0.2, 0.3])
    np.testing.assert_array_equal(episode.positions, steps * [0.5, -1])


@pytest.mark.parametrize(("method", "position"), [("hijp", None), ("hijp-plus", [1.0, -2.0])])
def test_a_version_1_model_plans_as_it_did(method, position):
    observation, goal = np.full((2, 16, 16, 3), 30, np.uint8)
    observation[2:6, 3:9], goal[9:14, 8:11] = (200, 40, 90), (200, 40, 90)
    plan = hijp.load(V1 / method).plan(observation, goal, position=position)
    expected = json.loads((V1 / "plans.json").read_text())[method]
    np.testing.assert_allclose(plan.actions, expected["actions"], atol=1e-3)
    np.testing.assert_allclose(plan.latents, expected["latents"], atol=1e-3)


@pytest.mark.parametrize("name", ["result", "offline-result"])
def test_a_version_1_result_record(name):
    path = V1 / f"{name}.json"
    assert hijp.load_record(path) == json.loads(path.read_text())
    assert hijp.inspect(path)["kind"] == "result"


@pytest.mark.parametrize(("compression", "levels"), [("png", 0), ("jpeg", 2)])
def test_a_version_1_compressed_dataset(compression, levels):
    frames = hijp.open_dataset(V1 / f"{compression}-dataset").episode(0).frames
    np.testing.assert_allclose(frames[:, 3, 5], [[10, 110, 210], [20, 120, 220], [30, 130, 230]], atol=levels)


def test_a_version_1_bench_folder():
    assert hijp.table(V1 / "bench", format="csv", tables=["success"]) == (V1 / "bench" / "success.csv").read_text()


@pytest.mark.parametrize(("name", "words"), [("result", "stricter"), ("offline-result", "Verdict")])
def test_a_version_2_result_record(name, words, capsys):
    path = V1.parent / "v2" / f"{name}.json"
    assert hijp.load_record(path) == json.loads(path.read_text())
    print_record(hijp.load_record(path))
    printed = capsys.readouterr().out
    assert words in printed and "disturbed by light" in printed


def test_a_version_3_result_record(capsys):
    path = V1.parent / "v3" / "offline-result.json"
    assert hijp.load_record(path) == json.loads(path.read_text())
    print_record(hijp.load_record(path))
    printed = capsys.readouterr().out
    assert all(words in printed for words in ("share of the travel", "change from the look-up", "The guard holds"))


def test_a_version_2_model_takes_the_rate_of_its_log(tmp_path):
    folder = shutil.copytree(V1.parent / "v2" / "hijp-plus", tmp_path / "model")
    body = json.loads((folder / "model.json").read_text())
    body["training"]["dataset"]["origin"]["fps"] = 30
    (folder / "model.json").write_text(json.dumps(body))
    assert hijp.load(folder).spec.rate_hz == 30


@pytest.mark.parametrize(("name", "load"), [("hijp-plus", hijp.load), ("runtime", hijp_runtime.load)])
def test_a_version_2_model_and_its_version_1_runtime_act_as_they_did(name, load):
    observation, goal = np.full((2, 16, 24, 3), 30, np.uint8)
    observation[4:9, 8:11] = goal[4:9, 13:16] = (200, 40, 90)
    controller = load(V1.parent / "v2" / name).controller({"top": goal})
    pictures = {"top": observation, "wrist": observation[::-1]}
    actions = [controller(pictures, [8.0, 0], inputs={"force": [0.8]}) for _ in range(6)]
    np.testing.assert_allclose(actions, json.loads((V1.parent / "v2" / "actions.json").read_text()), atol=1e-3)


def test_a_version_2_model_remembers_its_actions_through_a_new_goal_but_not_a_reset():
    seen, goal = np.full((2, 16, 24, 3), 30, np.uint8)
    seen[4:9, 8:11] = goal[4:9, 13:16] = (200, 40, 90)
    model, goal, pictures = hijp.load(V1.parent / "v2" / "hijp-plus"), {"top": goal}, {"top": seen, "wrist": seen[::-1]}
    model.use_graphs(False)
    controller, senses = model.controller(goal), {"position": [8.0, 0], "inputs": {"force": [0.8]}}
    path = np.array([controller(pictures, **senses) for _ in range(7)])
    planned, unaware = (model.plan(pictures, goal, past_actions=past, **senses).actions[0] for past in (path, None))
    assert np.abs(planned - unaware).max() > 1e-2
    controller.set_goal(goal)
    np.testing.assert_allclose(controller(pictures, **senses), planned, atol=1e-3)
    controller.reset()
    np.testing.assert_allclose(controller(pictures, **senses), unaware, atol=1e-3)


def drive_through_tworoom(model, steps, *planner):
    """A path, with two slow stretches, on which the mover, poser, retreat, proposer and routes each change actions."""
    corners = np.array([[40, 60], [90, 180], [90, 170], [50, 50], [180, 100], [182, 101]])
    frames = hijp.make_task("tworoom", 16).render(np.linspace(corners[:-1], corners[1:], 25, axis=1).reshape(-1, 2))
    return list(map(model.controller(frames[-1], *planner), frames[:steps]))


@pytest.mark.parametrize("name", ["stitched", "robust-gcbc"])
def test_a_version_2_model_with_retired_parts_and_its_copy_act_as_it_did(name, tmp_path):
    stored = json.loads((V1.parent / "v2" / "tworoom-actions.json").read_text())[name]
    for folder in (V1.parent / "v2" / name, hijp.export(V1.parent / "v2" / name, tmp_path / "copy")):
        model = hijp.load(folder)
        model.use_graphs(False)
        for planner, actions in stored.items():
            np.testing.assert_allclose(drive_through_tworoom(model, len(actions), planner), actions, atol=1e-3)


@pytest.mark.slow
def test_a_stitched_version_2_model_exports_a_runtime_that_acts_as_it_did(tmp_path):
    actions = json.loads((V1.parent / "v2" / "tworoom-actions.json").read_text())["stitched"]["stitched"]
    runtime = hijp_runtime.load(hijp.export(V1.parent / "v2" / "stitched", tmp_path / "runtime", runtime=True))
    np.testing.assert_allclose(drive_through_tworoom(runtime, len(actions)), actions, atol=1e-3)


def test_a_version_2_runtime_keeps_its_planners_memory():
    observation, goal = np.full((2, 16, 16, 3), 250, np.uint8)
    goal[4:9, 13:16] = (200, 40, 90)
    folder = V1.parent / "v2" / "stitched-runtime"
    controller = hijp_runtime.load(folder).controller(goal)
    actions = [controller(observation) for _ in range(25)]
    np.testing.assert_allclose(actions, json.loads((folder / "actions.json").read_text()), atol=1e-3)


def test_a_version_3_runtime_looks_again_within_a_chunk():
    goal = np.full((16, 16, 3), 250, np.uint8)
    goal[4:9, 13:16] = (200, 40, 90)
    folder = V1.parent / "v3" / "runtime"
    controller = hijp_runtime.load(folder).controller(goal)
    actions = [controller(np.roll(goal, step, 1) // 2) for step in range(25)]
    np.testing.assert_allclose(actions, json.loads((folder / "actions.json").read_text()), atol=1e-3)
    assert controller.replans == 5 + 3


def test_disturbed_records_have_tables_of_their_own(tmp_path):
    record = json.loads((V1.parent / "v2" / "result.json").read_text())
    for kind in (None, "light", "all"):
        (tmp_path / f"{kind}.json").write_text(json.dumps(record | {"disturb": kind}))
    text = hijp.table(tmp_path, tables=["success"])
    assert text.count("### Success on Cube") == 3 and "disturbed (light)" in text and "less " not in text


@pytest.mark.parametrize(("name", "load"), [("v3/model", hijp.load), ("v4/runtime", hijp_runtime.load)])
def test_a_version_3_model_and_its_version_4_runtime_take_what_the_robot_logged(name, load):
    observation, goal = np.full((2, 48, 64, 3), 30, np.uint8)
    observation[10:16, 20:26] = goal[24:30, 30:36] = (200, 40, 90)
    controller = load(V1.parent / name).controller(goal)
    actions = [controller(observation, [10, 7, -179.9]) for _ in range(6)]
    np.testing.assert_allclose(actions, json.loads((V1.parent / "v3" / "actions.json").read_text()), atol=1e-3)
    model = load(V1.parent / name)
    assert list(model.goals) == ["turn left", "turn right"]
    np.testing.assert_array_equal(model.goals["turn right"], model.typical_goal[:, ::-1])


def test_a_version_3_model_of_the_default_recipe_plans_as_it_did():
    observation, goal = np.full((2, 16, 24, 3), 30, np.uint8)
    observation[4:9, 8:11] = goal[4:9, 13:16] = (200, 40, 90)
    model = hijp.load(V1.parent / "v3" / "recipe")
    model.use_graphs(False)
    pictures = {"top": observation, "wrist": observation[::-1]}
    plan = model.plan(
        pictures, {"top": goal}, position=[2.0, -2], inputs={"force": [1, 2, 3], "grip": [0]}, guarded=False
    )
    stored = json.loads((V1.parent / "v3" / "recipe-plan.json").read_text())
    np.testing.assert_allclose(plan.actions, stored["actions"], atol=1e-3)
    np.testing.assert_allclose(plan.latents[-1], stored["latents"], atol=1e-3)
