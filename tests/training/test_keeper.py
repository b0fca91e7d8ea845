import json

import numpy as np
import pytest
import torch
from support import TINY

import hijp
from hijp.training.keeper import Keeper

pytestmark = pytest.mark.slow


def test_the_best_weights_come_back_and_patience_runs_out():
    layer = torch.nn.Linear(1, 1, bias=False)
    keeper, stalled = Keeper(layer, 1000), []
    for done, score in enumerate([3, 1, 2, 2, 1.5, 4], 1):
        layer.weight.data.fill_(done)
        keeper.judge(score, done)
        stalled.append(keeper.has_stalled)
    assert stalled == [False] * 5 + [True] and keeper.restore_best() == layer.weight.item() == 2


def test_a_run_that_can_only_memorise_stops_early_with_its_best_weights(tmp_path):
    rng = np.random.default_rng(0)
    with hijp.DatasetWriter(tmp_path / "data", image_size=16, chunk_steps=1) as writer:
        for group in range(10):
            writer.add_episode(
                rng.integers(256, size=(9, 16, 16, 3), dtype=np.uint8), rng.normal(size=(8, 2)), group=group
            )
    training = hijp.train(tmp_path / "data", tmp_path / "run", method="gcbc", steps=2000, settings=TINY).training
    lines = map(json.loads, (tmp_path / "run" / "log.jsonl").read_text().splitlines())
    *checks, kept = (line["losses"]["policy"] for line in lines if line["kind"] == "validation")
    assert training["steps_done"] == 2000 and training["steps_skipped"] >= 1000
    assert kept == min(checks) < max(checks)
