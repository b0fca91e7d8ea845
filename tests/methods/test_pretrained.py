"""DINO-WM and the pretrained encoder, on the real DINOv2."""

import numpy as np
import pytest
import torch
from safetensors.torch import load_file
from support import TINY, write_counting

import hijp
from hijp.nets.dinov2 import PRETRAINED

pytestmark = pytest.mark.slow

transformers = pytest.importorskip("transformers")


@pytest.fixture(scope="module")
def dinov2():
    try:
        return transformers.AutoModel.from_pretrained(PRETRAINED)
    except OSError:
        pytest.skip(f"{PRETRAINED} cannot be downloaded")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_counting(tmp_path_factory.mktemp("counting"), [15] * 12, stride=5).folder


def test_dino_wm_predicts_the_frozen_patch_features_and_encodes_each_frame_once(dinov2, data, tmp_path):
    settings = {"cem_samples": 8, "cem_iterations": 2, "cem_elites": 2}
    model = hijp.train(data, tmp_path, method="dino-wm", preset="smoke", steps=20, settings=settings)
    assert model.training["frames_encoded"] == len(hijp.open_dataset(data).frames)
    frame = np.random.default_rng(0).integers(256, size=(1, 28, 28, 3), dtype=np.uint8)
    pixels = (frame / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    with torch.no_grad():
        expected = dinov2(torch.from_numpy(pixels).float().permute(0, 3, 1, 2)).last_hidden_state[:, 1:].flatten(1)
        np.testing.assert_allclose(model.method.encoder(torch.from_numpy(frame)), expected, atol=1e-3)
    assert model.plan(frame[0], frame[0]).transitions == 8 * 2 * 5


@pytest.mark.parametrize("fine_tune", [False, True])
def test_the_pretrained_encoder_changes_only_when_fine_tuned(dinov2, data, tmp_path, fine_tune, monkeypatch):
    monkeypatch.setattr("hijp.training.validation._LOSS_FRAMES", 1)
    settings = TINY | {"encoder": "dinov2", "encoder_px": 14, "fine_tune": fine_tune, "window_frames": 2}
    hijp.train(data, tmp_path, method="hijp", preset="smoke", steps=2, settings=settings)
    stored = load_file(tmp_path / "weights.safetensors")["encoder.features.backbone.layernorm.weight"]
    assert torch.equal(stored, dinov2.layernorm.weight) != fine_tune


def test_a_wrong_folder_of_weights_is_named(data, tmp_path):
    with pytest.raises(hijp.HijpError, match="Cannot load"):
        hijp.train(data, tmp_path / "out", method="dino-wm", preset="smoke", settings={"pretrained": tmp_path})


def test_a_suite_fetches_the_weights_with_no_progress_bar(dinov2, tmp_path, capfd):
    (tmp_path / "suite.toml").write_text("""
        preset = "smoke"
        task.tworoom = { episodes = 20, image_size = 16 }
        [[row]]
        method = "dino-wm"
        planner = "still"
        settings = { steps = 2, encoder_px = 14, cached_frames = 100 }
        tasks = ["tworoom"]
        tiers = ["easy"]
        episodes = 2
    """)
    (record,) = hijp.bench(tmp_path / "suite.toml", tmp_path / "out", workers=1)
    assert record.exists() and "Loading weights" not in capfd.readouterr().err
