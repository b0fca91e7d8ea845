"""The models inside the package work with no data, and are those that the committed records describe."""

from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

import hijp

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
