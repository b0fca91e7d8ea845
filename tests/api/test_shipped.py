"""The models inside the package work with no data, and are those that the committed records describe."""

from pathlib import Path

import numpy as np
import pytest
import torch
from safetensors.torch import load_file

import hijp
from hijp.runtime import hijp_runtime

pytestmark = pytest.mark.slow

TASKS = ["tworoom", "pusht", "reacher", "cube"]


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
    assert load_file(weights)["final_head.mlp.first.weight"].dtype == torch.float16
    record = hijp.load_record(Path(__file__).parents[2] / "results" / "models" / task / "default.json")
    assert record["model"]["training"] == model.training


def test_the_default_planner_ignores_a_budget_and_its_runtime_acts_as_torch_does(tmp_path):
    pytest.importorskip("onnxruntime")
    task, plain = hijp.make_task("pusht"), hijp.load("pusht")
    plain.use_graphs(False)
    *frames, goal = task.render(task.rollout(np.random.default_rng(0))[0][:81])
    exported = hijp_runtime.load(hijp.export("pusht", tmp_path / "runtime", runtime=True))
    controllers = plain.controller(goal), plain.controller(goal, budget_steps=5), exported.controller(goal)
    first, *others = (np.array(list(map(each, frames))) for each in controllers)
    assert plain.default_planner == "stitched"
    for actions in others:
        np.testing.assert_allclose(actions, first, atol=1e-3)
