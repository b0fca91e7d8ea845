"""The models inside the package work with no data, and are those that the committed records describe."""

from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import hijp
from hijp.runtime import hijp_runtime

pytestmark = pytest.mark.slow

RECORDS = {"tworoom": "recipe", "pusht": "models", "reacher": "models", "cube": "recipe"}
TASKS = list(RECORDS)


@pytest.mark.parametrize("task", TASKS)
def test_it_solves_fresh_problems(task):
    if task in ("reacher", "cube"):
        pytest.importorskip("ogbench")
    tier = hijp.evaluate(task, tiers=["default"], episodes=20, split="validation")["tiers"]["default"]
    assert tier["episodes"] == 20 and tier["successes"] >= 16


@pytest.mark.parametrize("task", TASKS)
def test_it_is_small_and_has_its_records(task):
    model = hijp.load(task)
    weights = model.folder / "weights.safetensors"
    assert weights.stat().st_size < 10e6
    assert max(load_file(weights).values(), key=torch.numel).dtype in (torch.float16, torch.uint8)
    record = hijp.load_record(Path(__file__).parents[2] / "results" / RECORDS[task] / task / "default.json")
    assert record["model"]["training"] == model.training


@pytest.mark.parametrize(("name", "planner"), [("pusht", "stitched"), ("tworoom", "lookahead")])
def test_the_default_planner_ignores_a_budget_and_its_runtime_acts_as_torch_does(name, planner, tmp_path):
    pytest.importorskip("onnxruntime")
    task, plain = hijp.make_task(name), hijp.load(name)
    plain.use_graphs(False)
    *frames, goal = task.render(task.rollout(np.random.default_rng(0))[0][:81])
    exported = hijp_runtime.load(hijp.export(name, tmp_path / "runtime", runtime=True))
    controllers = plain.controller(goal), plain.controller(goal, budget_steps=5), exported.controller(goal)
    first, *others = (np.array(list(map(each, frames))) for each in controllers)
    assert plain.default_planner == planner
    for actions in others:
        np.testing.assert_allclose(actions, first, atol=1e-3)


@pytest.mark.parametrize("name", ["tworoom", "pusht"])
def test_it_holds_on_bgr_though_the_scene_has_little_colour(name):
    task, model, rng = hijp.make_task(name), hijp.load(name), np.random.default_rng(0)
    model.use_graphs(False)
    frames = np.concatenate([task.render(task.rollout(rng)[0][::10]) for _ in range(10)])
    held = {}
    for order, pictures in {"rgb": frames, "bgr": frames[..., ::-1]}.items():
        controller = model.controller(frames)
        controller(pictures)
        held[order] = controller.unfamiliar.mean()
    assert held["rgb"] == 0 and held["bgr"] > 0.9
