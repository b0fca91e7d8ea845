import cmath
import math

import numpy as np
import pytest
import torch
from batches import build, reached, windows

from hijp.methods.batches import goal_frames
from hijp.nets.sigreg import sigreg


@pytest.mark.parametrize(
    ("loss", "settings", "modules"),
    [
        ("prediction", {}, {"encoder", "predictor"}),
        ("sigreg", {}, {"encoder"}),
        ("inverse", {}, {"encoder", "head"}),
        ("consistency", {}, {"encoder", "predictor", "head"}),
        ("consistency", {"consistency_updates_predictor": False}, {"encoder", "head"}),
    ],
)
def test_each_loss_reaches_its_modules(loss, settings, modules):
    method = build(**settings)
    assert reached(method, method.losses(windows(), torch.Generator())[loss]) == modules


@pytest.mark.parametrize(
    ("loss", "settings", "reaches_next"),
    [
        ("prediction", {}, True),
        ("inverse", {}, True),
        ("inverse", {"detach_goal": True}, False),
        ("consistency", {"detach_goal": True}, False),
    ],
)
def test_which_latents_get_a_gradient(loss, settings, reaches_next):
    """In windows of two frames, the second is both the next latent and the goal."""
    latents = torch.randn(4, 4, 4, requires_grad=True)
    build(**settings).latent_losses(latents, windows((2, 2, 2, 2)), torch.Generator())[loss].backward()
    assert [bool(latents.grad[:, i].any()) for i in range(4)] == [True, reaches_next, False, False]


def test_losses_equal_their_slow_formulas():
    method, batch, latents = build(goal="endpoint"), windows(), torch.randn(4, 4, 4)
    terms = {"prediction": [], "inverse": [], "consistency": []}
    for z, chunks, length in zip(latents, batch.chunks, batch.lengths, strict=True):
        for i in range(length - 1):
            guess = method.head(z[i], z[length - 1])
            terms["prediction"].append((method.predictor(z[i], chunks[i]) - z[i + 1]).square().mean())
            terms["inverse"].append((guess - chunks[i]).abs().mean())
            terms["consistency"].append((method.predictor(z[i], guess) - z[i + 1]).square().mean())
    losses = method.latent_losses(latents, batch, torch.Generator())
    for name, values in terms.items():
        torch.testing.assert_close(losses[name], torch.stack(values).mean())


def test_without_the_inverse_loss_the_planner_is_cem():
    method = build(inverse_weight=0)
    assert set(method.losses(windows(), torch.Generator())) == {"prediction", "sigreg"}
    assert list(method.planners()) == ["cem"]


def test_sigreg_equals_its_slow_formula_even_under_bfloat16():
    generator = torch.Generator().manual_seed(0)
    latents, directions = 2 * torch.randn(7, 3, 5, generator=generator), torch.randn(5, 4, generator=generator)
    statistics = []
    for time in range(3):
        for direction in directions.T:
            points = (latents[:, time] @ direction / direction.norm()).tolist()
            heights = []
            for t in np.linspace(0, 3, 17):
                empirical, gaussian = sum(cmath.exp(1j * t * x) for x in points) / 7, math.exp(-t * t / 2)
                heights.append(abs(empirical - gaussian) ** 2 * gaussian)
            statistics.append(2 * 7 * (sum(heights) - (heights[0] + heights[-1]) / 2) * 3 / 16)
    with torch.autocast("cpu", torch.bfloat16):
        assert sigreg(latents, directions, 17).item() == pytest.approx(np.mean(statistics), rel=1e-5)


@pytest.mark.parametrize("length", [16, 6])
def test_kappa_is_uniform_up_to_the_windows_end(length):
    goals = goal_frames(torch.full((30_000,), length), 16, torch.Generator().manual_seed(0))
    for anchor in range(length - 1):
        shares = torch.bincount(goals[:, anchor] - anchor) / 30_000
        choices = length - 1 - anchor
        assert shares.tolist() == pytest.approx([0] + [1 / choices] * choices, abs=0.012)
