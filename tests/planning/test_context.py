"""A predictor that reads earlier frames gets the right ones in training, in planners and in the controller."""

import numpy as np
import pytest
import torch
from batches import build

import hijp
from hijp.model.model import Model
from hijp.planning.context import window_pasts

SMALL = {"encoder": "vit", "encoder_px": 16, "vit_patch_px": 8, "vit_width": 16, "vit_layers": 1, "context_frames": 3}
SMALL |= {"predictor": "transformer", "predictor_layers": 1, "predictor_heads": 2, "predictor_head_size": 4}
FRAMES = np.random.default_rng(0).integers(256, size=(16, 16, 16, 3), dtype=np.uint8)


@pytest.fixture
def model():
    method = build(**SMALL)
    for weight in method.predictor.parameters():  # A new predictor ignores its past.
        if weight.ndim > 1:
            torch.nn.init.normal_(weight, std=weight.shape[-1] ** -0.5)
    return Model(method, {})


def test_the_controller_remembers_the_frames_and_chunks_of_the_last_two_chunks(model):
    planner = "inverse"
    queries, inner = [], model.planners[planner]
    model.planners[planner] = lambda query: queries.append(query) or inner(query)
    controller = model.controller(FRAMES[0], planner, execute_chunks=3)
    actions = np.array([controller(frame) for frame in FRAMES])
    expected = np.hstack([model.encode(FRAMES[[5, 10]]), actions[5:15].reshape(2, 10), np.ones((2, 1))])
    assert not queries[0].past.any()
    np.testing.assert_allclose(queries[1].past[0], expected, atol=1e-5)


@pytest.mark.parametrize("planner", ["inverse", "cem"])
def test_a_plan_s_imagined_latents_use_the_growing_past(model, planner):
    plan = model.plan(FRAMES[0], FRAMES[1], planner)
    latents, chunks = torch.from_numpy(plan.latents), torch.from_numpy(plan.actions).view(5, 10)
    past = torch.cat([latents[1:3], chunks[1:3], torch.ones(2, 1)], 1)
    with torch.no_grad():
        with_past, without = (model.method.dynamics(latents[3:4], chunks[3:4], each) for each in (past[None], None))
    np.testing.assert_allclose(latents[4], with_past[0], atol=1e-4)
    assert not np.allclose(latents[4], without[0], atol=1e-3)


def test_training_sees_every_length_of_context():
    latents = torch.arange(4.0).expand(300, 4)[..., None]
    pasts = window_pasts(latents, 10 + latents, 3, torch.Generator().manual_seed(0))
    seen = {tuple(each.flatten().tolist()) for each in pasts[:, 3]}
    assert seen == {(1, 11, 1, 2, 12, 1), (0, 0, 0, 2, 12, 1), (0,) * 6}


def test_the_context_survives_the_checkpoint(tworoom_data, tmp_path):
    hijp.train(tworoom_data, tmp_path, method="hijp", preset="smoke", steps=4, settings=SMALL)
    assert hijp.load(tmp_path).method.context_frames == 3
    assert hijp.evaluate(tmp_path, tworoom_data, tiers=["default"], episodes=3)["tiers"]["default"]["episodes"] == 3
