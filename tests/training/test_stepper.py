"""A training step, as far as a CPU can vouch for how it runs on a GPU."""

import math
from dataclasses import replace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import hijp
from hijp.nets.chance import Chance, Draw
from hijp.recipe.agent import Agent
from hijp.recipe.stretches import Stretches
from hijp.training import transitions
from hijp.training.networks import new_method
from hijp.training.optimiser import Optimiser
from hijp.training.stepper import Stepper
from hijp.training.transitions import TransitionBatches, TransitionSource

pytestmark = pytest.mark.slow

CPU, META = torch.device("cpu"), torch.device("meta")
PLANNING_FAR = {"projected_size": 8, "object_size": 2, "components": 4, "optimiser": "soap"}


def agent(dataset, **settings):
    config = Agent.configure("smoke", {"cached_pictures": 100, "end_share": 0.5, "pace": 0.25} | settings)
    return new_method(Agent, Agent.sized(config, dataset), dataset, 0)


class Capture(TorchDispatchMode):
    """Lists the operations, and refuses the host's tensors, which a CUDA graph could not copy again."""

    def __enter__(self):
        self.operations = []
        return super().__enter__()

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        if operation is torch.ops.aten._fused_adamw_.tensor_lr:  # The meta device knows only the other overload.
            assert options["lr"].is_meta
            operation, options = torch.ops.aten._fused_adamw_.default, options | {"lr": 1.0}
        result = operation(*arguments, **options or {})
        leaves = tree_leaves((arguments, options, result))
        assert all(leaf.is_meta or not leaf.ndim for leaf in leaves if torch.is_tensor(leaf)), operation
        constants = [leaf for leaf in leaves if isinstance(leaf, int | float)]
        self.operations.append((operation, constants, [leaf.shape for leaf in leaves if torch.is_tensor(leaf)]))
        return result


@pytest.mark.parametrize(("architecture", "settings"), [("small", PLANNING_FAR), ("resnet18", {})])
def test_every_stage_steps_on_a_device_that_holds_no_values(rig_data, monkeypatch, architecture, settings):
    """Any read by the host raises there. Two steps must also be the same operations, for one graph to replay."""
    dataset = hijp.open_dataset(rig_data)
    small = agent(dataset, **settings)
    method = Agent(small.spec, replace(small.config, architecture=architecture)).on(META)
    autocast = torch.autocast
    monkeypatch.setattr(torch, "autocast", lambda _, **options: autocast("cpu", **options))
    monkeypatch.setattr(torch, "is_autocast_enabled", lambda *_: False)
    monkeypatch.setattr(transitions, "spare_bytes", lambda _: math.inf)
    monkeypatch.setattr(transitions, "_DEVICE_PIXELS_AT_ONCE", 1 << 40)
    ways = torch.zeros(9, 2, dtype=torch.long, device=META)  # Finding them reads values, once, before the stage.
    monkeypatch.setattr(Stretches, "of", lambda timeline, objects: Stretches(objects, ways, timeline.last))
    source = TransitionSource(method, dataset, 0)
    for stage in method.stages():
        stepper, draws = Stepper(method, stage, 0, False), TransitionBatches(stage, source).for_steps(0, range(3))
        first = next(draws)
        assert isinstance(first, Draw)
        first()  # It fills the caches.
        steps = []
        for number in (41, 42, 43):
            with Capture() as capture:
                stepper.step(number, first)
            steps.append(capture.operations[1:])  # The first sets the learning rate, outside the graph.
        assert steps[1] == steps[2] and len(steps[2]) > 100


@pytest.mark.parametrize("settings", [{}, PLANNING_FAR])
def test_every_stage_takes_a_step_in_bfloat16(rig_data, settings):
    dataset = hijp.open_dataset(rig_data)
    method = agent(dataset, **settings).on(CPU)
    source = TransitionSource(method, dataset, 0, bfloat16=True)
    for stage in method.stages():
        stepper = Stepper(method, stage, 0, True)
        stepper.step(0, next(TransitionBatches(stage, source).for_steps(0, range(1))))
        assert stepper.is_sound() and stepper.mean_losses()


@pytest.mark.parametrize("architecture", ["small", "resnet18"])
def test_a_cache_with_room_for_one_view_still_gives_the_last_stage_a_clean_one(rig_data, monkeypatch, architecture):
    monkeypatch.setattr(transitions, "_MOST_VIEWS", 1)
    dataset = hijp.open_dataset(rig_data)
    small = agent(dataset)
    method = Agent(small.spec, replace(small.config, architecture=architecture)).on(CPU)
    split, frames = TransitionSource(method, dataset, 0).train, torch.arange(4)
    view = split.viewer(method.stages()[-1])
    clean, augmented = (view(frames, torch.full((4,), setup), Chance(0, CPU))[0] for setup in (0, 1))
    with torch.no_grad():
        expected = method.encoder(torch.from_numpy(dataset.frames[split.timeline.frame_rows[:4]]))
        torch.testing.assert_close(method.cached_latents(clean), expected, atol=1e-4, rtol=0)
    assert not torch.allclose(clean, augmented, atol=1e-4)


def test_batches_that_the_host_draws_ahead_are_those_that_the_step_would_draw(rig_data, monkeypatch):
    dataset = hijp.open_dataset(rig_data)
    method = agent(dataset).on(CPU)
    batches = TransitionBatches(method.stages()[0], TransitionSource(method, dataset, 0))
    drawn = [vars(draw()) for draw in batches.for_steps(0, range(3))]
    monkeypatch.setattr(transitions.DeviceRows, "is_slow", True)
    torch.testing.assert_close([vars(batch) for batch in batches.for_steps(0, range(3))], drawn, rtol=0, atol=0)
    assert not drawn[0]["views"][0].equal(drawn[1]["views"][0])


def test_a_restarted_stream_and_its_parts_are_those_of_a_new_one():
    used, new = Chance(1, CPU), Chance(2, CPU)
    used(3), used.part(0)(3), used.part(1)(3)
    used.restart(2)
    drawn = [[own(4).tolist() for own in (chance.part(1), chance)] for chance in (used, new)]
    assert drawn[0] == drawn[1] and drawn[0][0] != drawn[0][1]


def test_without_rotations_the_optimiser_is_torchs_adamw():
    own, theirs = (torch.nn.Conv2d(3, 4, 2).to(memory_format=torch.channels_last) for _ in range(2))
    theirs.load_state_dict(own.state_dict())
    groups = [{"params": [theirs.weight]}, {"params": [theirs.bias], "weight_decay": 0}]
    optimiser, adamw = Optimiser(own, 0.3, False), torch.optim.AdamW(groups, 0.1, (0.9, 0.99), weight_decay=0.3)
    for pixels in torch.randn(5, 2, 3, 4, 4, generator=torch.Generator().manual_seed(0)):
        for layer in (own, theirs):
            layer(pixels).square().mean().backward()
        optimiser.step(torch.tensor(0.1)), adamw.step()
    torch.testing.assert_close(own.state_dict(), theirs.state_dict())
