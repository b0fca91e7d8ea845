"""What defines each baseline. The smoke suite trains and evaluates all but DINO-WM."""

import numpy as np
import pytest
import torch
from batches import SPEC, build, reached, windows
from support import TINY

import hijp
from hijp.methods.baselines.values import value_goals
from hijp.methods.batches import Windows
from hijp.model.model import Model
from hijp.model.registry import METHODS
from hijp.planning.base import Query
from hijp.training.stepper import Stepper

pytestmark = pytest.mark.slow

FRAME, GOAL = np.random.default_rng(0).integers(256, size=(2, 16, 16, 3), dtype=np.uint8)
ON_PIXELS = [name for name in METHODS if name not in ("dino-wm", "recipe")]


def losses(method, latents, batch=None):
    return method.latent_losses(latents, batch or windows(), torch.Generator().manual_seed(0))


@pytest.mark.parametrize(
    ("name", "updates", "planner"),
    [
        ("lewm", {"prediction": "encoder predictor", "sigreg": "encoder"}, "cem"),
        (
            "pldm",
            {"prediction": "encoder predictor", "inverse": "encoder head"}
            | dict.fromkeys(["variance", "covariance", "smoothness"], "encoder"),
            "cem",
        ),
        ("gcbc", {"policy": "encoder policy"}, "policy"),
        ("gcivl", {"policy": "encoder policy", "value": "encoder twins"}, "policy"),
        ("gciql", {"policy": "encoder policy", "value": "encoder value", "critic": "encoder twins"}, "policy"),
        (
            "intact",
            {"prediction": "encoder predictor", "sigreg": "encoder", "local": "encoder head", "goal": "encoder head"},
            "direct",
        ),
    ],
)
def test_its_losses_what_they_update_and_how_it_acts(name, updates, planner):
    assert set(build(METHODS[name]).losses(windows(), torch.Generator())) == set(updates)
    for loss, modules in updates.items():
        method = build(METHODS[name])
        assert reached(method, method.losses(windows(), torch.Generator())[loss]) == set(modules.split())
    assert Model(method, {}).default_planner == planner


def test_all_share_one_encoder():
    methods = [METHODS[name](SPEC, METHODS[name].configure("cpu", {})) for name in ON_PIXELS]
    assert len({str([weight.shape for weight in method.encoder.parameters()]) for method in methods}) == 1


def test_pldm_s_terms_equal_their_slow_formulas():
    latents = 0.5 * torch.randn(4, 4, 4)
    found = losses(build(METHODS["pldm"]), latents)
    covariances = np.array([np.cov(latents[:, i].numpy().T) for i in range(4)])
    variances = np.array([np.diag(each) for each in covariances])
    assert found["variance"] == pytest.approx(np.maximum(1 - np.sqrt(variances + 1e-4), 0).mean(), rel=1e-4)
    assert found["covariance"] == pytest.approx(((covariances**2).sum() - (variances**2).sum()) / 16, rel=1e-4)


@pytest.mark.parametrize("name", ["gcivl", "gciql"])
def test_values_learn_to_count_the_chunks_to_the_goal(name):
    """Where a latent spells out its place and window, the value is 0 at the goal and falls with each chunk before."""
    method = build(METHODS[name], head_width=32, latent_size=20, target_rate=0.2)
    latents = torch.cat([torch.eye(4).expand(16, 4, 4), torch.eye(16)[:, None].expand(16, 4, 16)], -1)
    batch = Windows(torch.empty(0), torch.zeros(16, 3, 10), torch.full((16,), 4))
    optimiser, generator = torch.optim.Adam(method.parameters(), 0.005), torch.Generator().manual_seed(0)
    for step in range(300):
        optimiser.param_groups[0]["lr"] = 0.005 * (1 - step / 300)
        optimiser.zero_grad()
        sum(method.latent_losses(latents, batch, generator).values()).backward()
        optimiser.step()
        method.stages()[0].after_step()
    value = method.twins if name == "gcivl" else method.value
    values = value(latents[:, :3], latents[:, 2:3].expand(16, 3, 20)).mean((0, 1)).detach()
    np.testing.assert_allclose(values, [-1.95, -1, 0], atol=0.35)


def test_value_goals_mix_the_present_the_future_and_the_batch():
    count = 2000
    latents = torch.arange(count * 4.0).view(count, 4, 1)
    batch = Windows(torch.empty(0), torch.zeros(count, 3, 10), torch.full((count,), 4))
    goals, at_goal = value_goals(latents, batch, torch.Generator().manual_seed(0))
    later = (goals > latents[:, :3]) & (goals <= latents[:, 3:])
    assert torch.equal(at_goal, (goals == latents[:, :3])[..., 0])
    assert [float(at_goal.float().mean()), float(later.float().mean())] == pytest.approx([0.2, 0.5], abs=0.02)


def test_a_better_action_weighs_more():
    weights = build(METHODS["gciql"]).advantage_weights(torch.tensor([0.0, 1.0]))
    assert float(weights[1] / weights[0]) == pytest.approx(np.e)


@pytest.mark.parametrize("name", ["gcbc", "gciql", "gcivl"])
def test_a_policy_gives_one_chunk_and_imagines_nothing(name):
    plan = Model(build(METHODS[name]), {}).plan(FRAME, GOAL)
    assert (plan.actions.shape, plan.transitions, plan.latents) == ((5, 2), 0, None)


def test_gc_idm_learns_on_lewm_s_frozen_latents_and_acts_every_step(tworoom_data, tmp_path):
    options = {"preset": "smoke", "settings": TINY | {"steps": 10}}
    lewm = hijp.train(tworoom_data, tmp_path / "a", method="lewm", **options)
    options["settings"] |= {"latent_steps": 10}
    model = hijp.train(tworoom_data, tmp_path / "b", method="gc-idm", **options)
    np.testing.assert_array_equal(model.encode(FRAME), lewm.encode(FRAME))
    soon, late = (model.controller(GOAL, budget_steps=budget) for budget in (5, 50))
    assert not np.allclose(soon(FRAME), late(FRAME))
    soon(FRAME)
    assert soon.replans == 2


def test_intact_s_goal_is_detached_and_its_head_reads_the_previous_chunk():
    method, latents = build(METHODS["intact"]), torch.randn(4, 4, 4, requires_grad=True)
    for loss, reaches_last in (("goal", False), ("local", True)):
        (gradient,) = torch.autograd.grad(losses(method, latents)[loss], latents)
        assert bool(gradient[:, 3].any()) == reaches_last
    plans = [
        method.planners()["direct"](Query(latents[0, :1], latents[0, 1:2], [0], previous_chunk=chunk)).chunks
        for chunk in (None, torch.zeros(1, 10), torch.ones(1, 10))
    ]
    assert torch.equal(plans[0], plans[1]) and not torch.equal(plans[0], plans[2])


@pytest.mark.parametrize("name", ON_PIXELS)
def test_each_takes_a_step_in_bfloat16(name):
    method = build(METHODS[name]).on(torch.device("cpu"))
    stepper = Stepper(method, method.stages()[0], 0, True)
    stepper.step(0, windows())
    assert stepper.is_sound()


@pytest.mark.parametrize("name", ["hijp", "lewm"])
def test_the_paper_preset_has_lewm_s_size(name):
    with torch.device("meta"):
        method = METHODS[name](SPEC, METHODS[name].configure("paper", {}))
    weights = sum(each.numel() for part in (method.encoder, method.predictor) for each in part.parameters())
    assert 17e6 < weights < 19e6
    assert (method.encoder.side, method.context_frames) == (224, 3)
