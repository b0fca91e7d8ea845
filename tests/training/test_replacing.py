"""What a repeated `train` does to the work in its folder."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock
from support import TINY, same_files

import hijp
from hijp.methods.hijp import Hijp, HijpConfig
from hijp.training.journal import loss_curves, read_log

SETTINGS = TINY | {"predictor_width": 16, "head_width": 16}


def train(data, out, settings=None, **options):
    options = {"method": "hijp", "preset": "smoke", "steps": 4} | options
    return hijp.train(data, out, settings=SETTINGS | (settings or {}), **options)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and "/." not in f"/{path.relative_to(folder)}")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def write_data(folder, shift=None, chunk_steps=5):
    rng = np.random.default_rng(0)
    with hijp.DatasetWriter(folder, image_size=16, chunk_steps=chunk_steps) as writer:
        for _ in range(12):
            frames, joints = rng.integers(0, 256, (21, 16, 16, 3), np.uint8), rng.random((21, 2))
            writer.add_episode(frames, joints[1:], positions=None if shift is None else joints + shift)
    return folder


def write_logs(path, seed):
    rng = np.random.default_rng(seed)
    with pytest.importorskip("h5py").File(path, "w") as file:
        for number in range(12):
            file[f"data/demo_{number}/obs/cam"] = rng.integers(0, 256, (21, 16, 16, 3), np.uint8)
            file[f"data/demo_{number}/actions"] = rng.uniform(-1, 1, (21, 2))
    return path


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return write_data(tmp_path_factory.mktemp("data"))


@pytest.fixture(scope="module")
def finished(data, tmp_path_factory):
    return train(data, tmp_path_factory.mktemp("run")).folder


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


def test_overwriting_keeps_the_old_model_until_the_new_one_is_finished(data, run, tmp_path):
    (run / "tensorboard").mkdir()
    for name in ("notes.txt", "latents-vae.bin", "tensorboard/events.out.tfevents.1"):
        (run / name).write_text("mine")
    before = contents(run)
    assert train(data, run, seed=1, overwrite=True, max_minutes=0).training["steps_done"] == 1
    assert train(data, run, seed=1, overwrite=True, max_minutes=0).training["steps_done"] == 2
    assert contents(run) == before
    assert train(data, run, seed=1).folder == run
    assert same_files(train(data, tmp_path / "whole", seed=1).folder, run, "weights.safetensors")
    assert contents(run).keys() == before.keys()


def test_running_out_of_memory_is_one_error_that_loses_nothing(data, run, tmp_path, monkeypatch):
    before = contents(run)
    with monkeypatch.context() as patch:
        patch.setattr(Hijp, "losses", lambda self, batch, _: batch.frames.new_empty(1 << 60))
        for folder in (run, tmp_path / "new"):
            with pytest.raises(hijp.HijpError, match=r"not enough memory.*batch_windows"):
                train(data, folder, overwrite=True)
    assert contents(run) == before
    assert train(data, tmp_path / "new", {"batch_windows": 2}).training["steps_done"] == 4


@pytest.mark.parametrize(("change", "named"), [({"shift": 0}, "positions"), ({"chunk_steps": 4}, "chunk_steps")])
def test_the_same_fingerprint_is_not_the_same_data(data, run, tmp_path, change, named):
    other = write_data(tmp_path / "other", **change)
    assert hijp.open_dataset(other).fingerprint == hijp.open_dataset(data).fingerprint
    with pytest.raises(hijp.HijpError, match=named):
        train(other, run)
    before = contents(run)
    train(data, run)
    assert contents(run) == before


def test_another_position_is_another_run(tmp_path):
    train(write_data(tmp_path / "a", 0), tmp_path / "run")
    with pytest.raises(hijp.HijpError, match="positions"):
        train(write_data(tmp_path / "b", 0.1), tmp_path / "run")


def test_another_model_in_the_folder_does_not_pass_as_the_run(data, run, tmp_path):
    other = train(data, tmp_path / "other", seed=1).folder
    for name in ("model.json", "weights.safetensors"):
        shutil.copy(other / name, run)
    with pytest.raises(hijp.HijpError, match="seed was 1"):
        train(data, run)
    hijp.export(other, run, overwrite=True)
    with pytest.raises(hijp.HijpError, match="already holds a model"):
        train(data, run)


def test_planner_settings_are_stored_without_training(data, run, monkeypatch):
    monkeypatch.setattr(HijpConfig, "planner_settings", ("weight_decay",), raising=False)
    before = contents(run)
    assert train(data, run, {"weight_decay": 0.5}).method.config.weight_decay == 0.5
    assert [name for name, content in contents(run).items() if content != before[name]] == ["model.json"]


def test_a_finished_run_trains_further_and_resumes(data, run, finished, tmp_path):
    before, whole = contents(run), shutil.copytree(run, tmp_path / "whole")
    train(data, run, steps=7, max_minutes=0)
    assert contents(run) == before
    with pytest.raises(hijp.HijpError, match="another unfinished run"):
        train(data, run, steps=8)
    for folder in (run, whole, run):
        model = train(data, folder, steps=7)
    assert same_files(whole, run, "weights.safetensors")
    assert (model.training["steps_done"], model.method.config.steps, model.training["seed"]) == (7, 7, 0)
    assert [line["step"] for line in read_log(run) if line["kind"] == "train"] == [4, 7]
    assert train(data, run, steps=9).training["continued_at_steps"] == [4, 7]


def test_training_further_starts_from_the_finished_weights(data, tmp_path):
    first = train(data, tmp_path).method.state_dict()
    stored = [json.loads((tmp_path / name).read_text()) for name in ("run.json", "model.json")]
    for name, document in zip(("run.json", "model.json"), stored, strict=True):
        document["config"]["learning_rate"] = 0.0
        (tmp_path / name).write_text(json.dumps(document))
    second = train(data, tmp_path, {"learning_rate": 0}, steps=6).method
    assert all((weight == first[name]).all() for name, weight in second.named_parameters())


def test_logs_are_imported_only_by_a_valid_run_that_has_the_lock(tmp_path):
    first, second, run = write_logs(tmp_path / "a.h5", 0), write_logs(tmp_path / "b.h5", 1), tmp_path / "run"
    with pytest.raises(hijp.HijpError, match="preset"):
        train(first, run, preset="typo")
    assert not run.exists()
    train(first, run)
    before = contents(run)
    with FileLock(run / ".lock"), pytest.raises(hijp.HijpError, match="Another process"):
        train(second, run, overwrite=True)
    train(second, run, overwrite=True, max_minutes=0)
    assert contents(run) == before
    fingerprint = train(second, run, overwrite=True).training["dataset"]["fingerprint"]
    assert hijp.open_dataset(run / "data").fingerprint == fingerprint
    assert train(second, run, steps=6).training["steps_done"] == 6
    train(run / "data", run, overwrite=True)
    assert hijp.open_dataset(run / "data").fingerprint == fingerprint


def test_a_log_that_a_crash_cut_short_still_gives_its_curves(run):
    whole, path = loss_curves(run), run / "log.jsonl"
    path.write_bytes(path.read_bytes()[:-20] + b'\n[1]\n{"kind": "train", "stage": 1}\n')
    assert loss_curves(run) == whole != {}


def test_a_stored_run_of_version_2_resumes_and_one_of_version_1_is_refused(tmp_path):
    formats = Path(__file__).parents[1] / "formats"
    run, stored = shutil.copytree(formats / "v1" / "run", tmp_path / "run"), formats / "v2" / "run" / "run.json"
    settings = Hijp.known_settings(json.loads(stored.read_text())["config"])
    options = {"method": "hijp", "preset": "smoke", "settings": settings, "max_minutes": 0}
    before = contents(run)
    with pytest.raises(hijp.HijpError, match=r"version 1.*--init"):
        hijp.train(formats / "v1" / "dataset", run, **options)
    assert contents(run) == before
    shutil.copy(stored, run)
    for done in (2, 3):
        assert hijp.train(formats / "v1" / "dataset", run, **options).training["steps_done"] == done
