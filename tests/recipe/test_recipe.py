"""The default method, trained as a user would."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from safetensors.torch import save_file
from support import same_files
from torch import nn

import hijp
from hijp.encoders.trunks import ARCHITECTURES, architecture_of
from hijp.runtime import hijp_runtime

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def trained(tworoom_data, tmp_path_factory):
    return hijp.train(tworoom_data, tmp_path_factory.mktemp("recipe"), preset="smoke")


@pytest.fixture(scope="module")
def resnet_folder(tmp_path_factory):
    """Random weights under the names of timm's ResNet-18."""
    folder, generator, weights = tmp_path_factory.mktemp("resnet"), torch.Generator().manual_seed(0), {}
    for path, layer in ARCHITECTURES["resnet18"]().named_modules():
        if isinstance(layer, nn.Conv2d):
            norm = path.replace("conv", "bn").replace("downsample.0", "downsample.1")
            weights[f"{path}.weight"] = torch.randn(layer.weight.shape, generator=generator) * layer.weight.std()
            for name in ("weight", "bias", "running_mean", "running_var"):
                weights[f"{norm}.{name}"] = 0.5 + torch.rand(layer.out_channels, generator=generator)
    save_file(weights, folder / "model.safetensors")
    return folder


def test_it_learns_to_reach_goals(trained, tworoom_data):
    solved = {
        planner: hijp.evaluate(trained, tworoom_data, planner=planner, tiers=["default"], episodes=30)["tiers"]
        for planner in ("paced", "random")
    }
    assert solved["paced"]["default"]["successes"] >= solved["random"]["default"]["successes"] + 8


def test_planning_far_learns_resumes_and_exports(tworoom_data, tmp_path):
    pytest.importorskip("onnxruntime")
    options = {"preset": "smoke", "settings": {"projected_size": 8, "object_size": 2, "components": 4, "pace": 0.25}}
    hijp.train(tworoom_data, tmp_path / "run", max_minutes=0, **options)
    model = hijp.train(tworoom_data, tmp_path / "run", **options)
    solved = [
        hijp.evaluate(model, tworoom_data, planner=planner, tiers=["default"], episodes=30)["tiers"]["default"]
        for planner in (None, "random")
    ]
    assert model.default_planner == "lookahead" and solved[0]["successes"] >= solved[1]["successes"] + 8

    runtime = hijp_runtime.load(hijp.export(model.folder, tmp_path / "out", runtime=True))
    model.use_graphs(False)
    frames = hijp.open_dataset(tworoom_data).episode(8).frames
    controllers = [own.controller(frames[-1]) for own in (model, runtime)]
    for frame in frames.repeat(5, 0):
        np.testing.assert_allclose(*(controller(frame) for controller in controllers), atol=1e-2)
    assert model.plan(frames[0], frames[-1]).latents.shape == (6, 10)


def test_it_holds_on_a_dead_camera(trained, tworoom_data):
    frames = hijp.open_dataset(tworoom_data).episode(8).frames
    controller = trained.controller(frames[-1])
    controller(frames[0])
    assert controller.hold_reason is None and not controller.reached
    assert not controller(np.zeros_like(frames[0])).any() and "unfamiliar" in controller.hold_reason


def test_glaring_faults_do_not_raise_the_limit_above_subtle_ones(trained, monkeypatch):
    agent, sound, subtle, glaring = hijp.load(trained.folder).method, [0.1] * 100, [7.0] * 20, [200.0] * 80
    monkeypatch.setattr(agent, "read", lambda views: (None, torch.tensor(sound + subtle + glaring)))
    agent.limit_strangeness([SimpleNamespace(views=None, shown=sound)])
    assert 0.1 < agent.encoder.strangeness_limit < 7


def test_a_stopped_run_resumes_to_the_same_weights(rig_data, tmp_path):
    options = {"preset": "smoke", "steps": 4, "settings": {"cached_pictures": 100}}
    hijp.train(rig_data, tmp_path / "whole", **options)
    assert hijp.train(rig_data, tmp_path / "parts", max_minutes=0, **options).training["steps_done"] == 1
    for _ in range(2):  # The second finds it finished, though the data filled in some of its settings.
        assert hijp.train(rig_data, tmp_path / "parts", **options).method.config.end_share is not None
    assert same_files(tmp_path / "whole", tmp_path / "parts", "weights.safetensors")
    assert hijp.train(rig_data, tmp_path / "parts", **options | {"steps": 6}).training["steps_done"] == 6


def test_a_pretrained_trunk_stays_frozen_and_travels_with_the_model(rig_data, resnet_folder, tmp_path):
    pytest.importorskip("onnxruntime")
    trunk = tmp_path / "trunk"
    trunk.symlink_to(resnet_folder)
    settings = {"trunk": trunk, "cached_pictures": 100}
    hijp.train(rig_data, tmp_path / "first", preset="smoke", steps=4, settings=settings)
    trunk.unlink()
    model = hijp.train(rig_data, tmp_path / "second", preset="smoke", steps=4, init=tmp_path / "first")
    pretrained = ARCHITECTURES["resnet18"]()
    pretrained.load(str(resnet_folder))
    torch.testing.assert_close(model.method.encoder.trunk.state_dict(), pretrained.state_dict())

    runtime = hijp_runtime.load(hijp.export(model.folder, tmp_path / "out", runtime=True))
    model.use_graphs(False)
    episode = hijp.open_dataset(rig_data).episode(0)
    pictures, goal = ({name: frames[row] for name, frames in episode.pictures.items()} for row in (0, -1))
    step = episode.frame_steps[0]
    readings = {"position": episode.positions[step], "inputs": {"force": episode.inputs["force"][step]}}
    actions = [own.controller(goal)(pictures, **readings) for own in (model, runtime)]
    np.testing.assert_allclose(*actions, atol=1e-2)


def test_a_trunk_that_cannot_be_had_names_the_way_without_it(tmp_path, monkeypatch):
    def refuse(*_):
        raise ConnectionError("no network")

    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    save_file({"other": torch.zeros(1)}, tmp_path / "model.safetensors")
    for name, cause in (("owner/name", "no network"), (tmp_path / "typo", "typo"), (tmp_path, "is neither")):
        with pytest.raises(hijp.HijpError, match=f"{cause}.*--set trunk=small"):
            architecture_of(str(name))


def test_init_keeps_the_models_method_and_settings_and_loses_no_weights(tworoom_data, model_folder, tmp_path):
    options = {"preset": "smoke", "steps": 2}
    hijp.train(tworoom_data, tmp_path / "deep", settings={"blocks": 3, "reached_chance": 0.3}, **options)
    hijp.train(tworoom_data, tmp_path / "tuned", init=tmp_path / "deep", steps=2)
    configs = [json.loads((tmp_path / name / "model.json").read_text())["config"] for name in ("deep", "tuned")]
    assert configs[0] == configs[1] and configs[1]["blocks"] == 3
    with pytest.raises(hijp.HijpError, match="other sizes"):
        hijp.train(tworoom_data, tmp_path / "cut", init=tmp_path / "deep", settings={"blocks": 2}, **options)
    assert hijp.train(tworoom_data, tmp_path / "paper", init=model_folder, **options).method.name == "hijp"


def test_a_short_fine_tuning_is_no_worse_on_validation(trained, tworoom_data, tmp_path):
    tuned = hijp.train(tworoom_data, tmp_path, init=trained.folder, steps=20, settings={"learning_rate": 0.3})
    before, after = (own.training["validation"]["control"]["losses"]["inverse"] for own in (trained, tuned))
    assert after < 1.05 * before
