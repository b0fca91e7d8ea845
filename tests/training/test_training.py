import errno
import json
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
import torch
from support import TINY, kill_when, same_files

import hijp
from hijp.methods.hijp import Hijp
from hijp.training.optimiser import Optimiser
from hijp.training.validation import effective_rank, probe

pytestmark = pytest.mark.slow

SETTINGS = TINY | {"predictor_width": 16, "head_width": 16}


def train(data, out, **options):
    return hijp.train(data, out, **{"method": "hijp", "preset": "smoke", "steps": 30, "settings": SETTINGS} | options)


def log_lines(folder):
    return [json.loads(line) for line in (folder / "log.jsonl").read_text().splitlines()]


def fail_at(monkeypatch, call, fault):
    """Pass the losses of the training step with this number through `fault`."""
    losses, calls = Hijp.losses, []

    def faulty(self, batch, generator):
        calls.extend([1] if torch.is_grad_enabled() else [])
        return (fault if len(calls) == call else dict)(losses(self, batch, generator))

    monkeypatch.setattr(Hijp, "losses", faulty)


def test_a_short_run_beats_the_floors(tworoom_data, model_folder):
    def successes(planner):
        record = hijp.evaluate(model_folder, tworoom_data, planner=planner, episodes=50, tiers=["hard"])
        return record["tiers"]["hard"]["successes"]

    assert successes(None) >= 30
    assert successes("random") <= 15
    assert successes("still") == 0


def test_the_log_reports_held_out_losses_rank_and_probes(model_folder):
    *_, last = log_lines(model_folder)
    assert last["kind"] == "validation"
    assert set(last["losses"]) == {"prediction", "sigreg", "inverse", "consistency"}
    assert last["latent_rank"] > 1.5 and not last["collapsed"]
    assert min(last["state_r2"]["x"], last["state_r2"]["y"]) > 0.95


@pytest.mark.parametrize(("method", "marker"), [("hijp", '"step": 60'), ("gc-idm", '"stage": "latent"')])
def test_a_killed_run_resumes_to_the_same_weights(tworoom_data, tmp_path, method, marker):
    killed, changes = tmp_path / "killed", [f"{name}={str(value).strip('(,)')}" for name, value in SETTINGS.items()]
    arguments = ["train", tworoom_data, "--out", killed, "--method", method, "--preset", "smoke", "--steps", 200]
    kill_when(
        [*arguments, "--checkpoint-seconds", 0, "--device", "cpu", "--set", *changes],
        lambda: (killed / "log.jsonl").exists() and marker in (killed / "log.jsonl").read_text(),
    )
    assert 0 < hijp.load(killed).training["steps_done"] < 200
    for folder in (killed, tmp_path / "whole"):
        train(tworoom_data, folder, method=method, steps=200, device="cpu")
    assert same_files(tmp_path / "whole", killed, "weights.safetensors")
    assert [line["step"] for line in log_lines(killed)] == [line["step"] for line in log_lines(tmp_path / "whole")]


def test_a_nan_loss_stops_with_the_last_checkpoint_intact(tworoom_data, tmp_path, monkeypatch):
    fail_at(monkeypatch, 11, lambda losses: {name: loss * torch.nan for name, loss in losses.items()})
    with pytest.raises(hijp.HijpError, match="NaN or infinite after step 10"):
        train(tworoom_data, tmp_path, checkpoint_seconds=0)
    model = hijp.load(tmp_path)
    assert model.training["steps_done"] == 10
    assert all(weight.isfinite().all() for weight in model.method.parameters())


def test_a_nan_between_two_logging_steps_is_never_saved(tworoom_data, tmp_path, monkeypatch):
    fail_at(monkeypatch, 3, lambda losses: {name: loss * torch.nan for name, loss in losses.items()})
    with pytest.raises(hijp.HijpError, match=r"after step 0\. Nothing was saved"):
        train(tworoom_data, tmp_path)
    assert not list(tmp_path.rglob("*.safetensors"))


def test_a_run_that_really_diverges_gives_the_same_error(tworoom_data, tmp_path):
    with pytest.raises(hijp.HijpError, match="NaN or infinite"):
        train(tworoom_data, tmp_path, settings=SETTINGS | {"learning_rate": 1e12})


def test_a_full_disk_stops_with_the_last_checkpoint_intact(tworoom_data, tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        fail_at(patch, 11, lambda losses: patch.setattr(os, "fsync", full) or losses)
        with pytest.raises(hijp.HijpError, match="No space left"):
            train(tworoom_data, tmp_path / "run", checkpoint_seconds=0)
    assert hijp.load(tmp_path / "run").training["steps_done"] == 10
    assert not list((tmp_path / "run").glob("*.partial"))
    for name in ("run", "whole"):
        train(tworoom_data, tmp_path / name)
    assert same_files(tmp_path / "whole", tmp_path / "run", "weights.safetensors")


def test_a_changed_config_does_not_resume(tworoom_data, model_folder):
    with pytest.raises(hijp.HijpError, match=r"config\.steps was \d+, now 7"):
        hijp.train(tworoom_data, model_folder, method="hijp", preset="smoke", steps=7)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"latent_sise": 3}, "Unknown setting 'latent_sise'"),
        ({"latent_size": "2.5"}, "whole number"),
        ({"latent_size": 10**6}, "between 2 and 4,096"),
        ({"learning_rate": "nan"}, "a number"),
        ({"goal": "last"}, "hindsight or endpoint"),
        ({"detach_goal": "maybe"}, "true or false"),
    ],
)
def test_a_bad_setting_is_refused_before_anything_is_written(tworoom_data, tmp_path, settings, message):
    with pytest.raises(hijp.HijpError, match=message):
        train(tworoom_data, tmp_path / "run", settings=settings)
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("method", ["hijp", "gc-idm"])
def test_states_never_affect_the_weights(tworoom_data, tmp_path, method):
    states = shutil.copytree(tworoom_data, tmp_path / "data") / "states.bin"
    np.random.default_rng(0).permutation(np.fromfile(states)).tofile(states)
    train(tworoom_data, tmp_path / "true", method=method)
    train(states.parent, tmp_path / "shuffled", method=method)
    assert same_files(tmp_path / "true", tmp_path / "shuffled", "weights.safetensors")


@pytest.mark.parametrize("method", ["hijp", "gc-idm"])
def test_bfloat16_trains(tworoom_data, tmp_path, method):
    model = train(tworoom_data, tmp_path, method=method, precision="bfloat16", steps=10)
    assert (model.training["precision"], model.training["steps_done"]) == ("bfloat16", 10)


def test_collapse_is_announced(tmp_path, caplog):
    with hijp.DatasetWriter(tmp_path / "data", image_size=16) as writer:
        writer.add_episode(np.zeros((21, 16, 16, 3), np.uint8), np.random.default_rng(0).normal(size=(20, 3)))
    train(tmp_path / "data", tmp_path / "run", steps=3)
    assert "collapsed" in caplog.text and "one group" in caplog.text


def test_probes_tell_a_lost_dimension_from_a_kept_one():
    states = np.random.default_rng(0).uniform(-9, 9, (3000, 4)) * [1, 1, 1, 0]
    latents = np.stack([states[:, 0], np.cos(states[:, 1]), np.sin(states[:, 1])], 1)
    kept, angle, lost, constant = probe(latents[:2000], states[:2000], latents[2000:], states[2000:], np.arange(4) == 1)
    assert min(kept, angle) > 0.99 and lost < 0.1 and constant is None
    assert effective_rank(states) == pytest.approx(3, abs=0.02)


def test_rotating_adam_solves_an_ill_conditioned_regression_that_plain_adam_does_not():
    def final_error(rotate):
        torch.manual_seed(0)
        mixing = torch.logspace(0, -2, 12)[:, None] * torch.linalg.qr(torch.randn(12, 12)).Q
        truth, layer = torch.randn(12, 3), torch.nn.Linear(12, 3, bias=False)
        optimiser = Optimiser(layer, 0, rotate)
        for step in range(300):
            layer.zero_grad()
            inputs = torch.randn(64, 12) @ mixing
            (layer(inputs) - inputs @ truth).abs().mean().backward()
            optimiser.step(torch.tensor(0.1 * (1 - step / 300)))
            optimiser.adapt(step, 40)
        return (layer.weight.T - truth).norm().item()

    assert final_error(True) < final_error(False) / 10


def test_imports_are_lazy():
    script = (
        "import sys, hijp; assert 'torch' not in sys.modules; hijp.train, hijp.load; "
        "assert not {'hijp.tasks', 'pymunk', 'tyro', 'rich'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
