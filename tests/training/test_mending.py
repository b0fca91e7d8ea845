"""`--init` of a recipe model, with new episodes."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from support import same_files

import hijp
from hijp.data import seen
from hijp.training import mending
from hijp.training.networks import as_start_expects


def write(folder, seeds, *, speed=1.0, corrections=False, brightness=255):
    """A bar that a position drives across the picture. Each seed gives one episode."""
    with hijp.DatasetWriter(folder, image_size=16, chunk_steps=2, speeds="none") as writer:
        for rng in map(np.random.default_rng, seeds):
            joints = (rng.uniform(0, 3, 2) + speed * np.cumsum(rng.uniform(0.1, 0.4, (17, 2)), 0)).astype(np.float32)
            frames = np.zeros((17, 16, 16, 3), np.uint8)
            frames[np.arange(17), :, joints[:, 0].astype(int) % 16] = brightness
            mask = np.arange(16) >= 4 if corrections else None
            writer.add_episode(frames, joints[1:], positions=joints, intervention=mask)
    return hijp.open_dataset(folder)


def train(data, out, **options):
    return hijp.train([dataset.folder for dataset in data], out, method="recipe", preset="smoke", **options)


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    return write(tmp_path_factory.mktemp("old"), range(6))


@pytest.fixture(scope="module")
def start(old, tmp_path_factory):
    return train([old], tmp_path_factory.mktemp("start"), steps=20)


def as_if_trained_on(*datasets, start=None):
    described = {"dataset": seen.describe_data(datasets[-1]), seen.KEY: seen.describe_seen(datasets, start)}
    return SimpleNamespace(training=described)


@pytest.mark.parametrize("added", [1, 2, 30])
def test_a_log_that_has_grown_keeps_its_held_out_episodes_and_trains_on_a_few_new_ones(old, tmp_path, added):
    splits = mending.split_after(as_if_trained_on(old), write(tmp_path, range(6 + added))).splits
    assert splits.new.tolist() == list(range(6, 6 + added))
    assert splits.train[splits.train < 6].tolist() == old.splits.train.tolist()
    assert splits.validation[splits.validation < 6].tolist() == old.splits.validation.tolist()
    assert np.isin(splits.new, splits.train).all() == (added < 30) and np.isin(splits.new, splits.validation).any()


def test_old_actions_that_are_replayed_in_a_changed_scene_are_new(old, tmp_path):
    start = as_if_trained_on(old)
    assert mending.split_after(start, write(tmp_path, range(3), brightness=90)).splits.new.tolist() == [0, 1, 2]
    assert not len(mending.split_after(start, old).splits.new)


def test_a_second_round_finds_nothing_new_in_the_first_one_s_data(old, tmp_path):
    first = as_if_trained_on(old)
    grown = mending.split_after(first, write(tmp_path, range(8)))
    splits = mending.split_after(as_if_trained_on(grown, start=first.training), hijp.open_dataset(tmp_path)).splits
    assert not len(splits.new) and splits.train.tolist() == grown.splits.train.tolist()
    assert splits.validation.tolist() == old.splits.validation.tolist()


@pytest.mark.slow
def test_the_schedule_follows_the_new_data_and_samples_the_old(old, start, tmp_path, monkeypatch):
    monkeypatch.setattr(mending, "schedule", lambda new_chunks: {"steps": new_chunks, "control_steps": 2})
    monkeypatch.setattr(mending, "_REPLAYED_CHUNKS", 10)
    grown = as_start_expects(write(tmp_path, range(8)), start)
    config, dataset = mending.shortened(type(start.method.config)(), grown)
    assert config.stage_steps() == {"steps": 16, "control_steps": 2}
    assert len(dataset.splits.train) == 4 and dataset.splits.train[2:].tolist() == [6, 7]


@pytest.mark.slow
def test_one_correction_mends_in_the_model_s_units_and_widens_its_limits(start, tmp_path):
    new = write(tmp_path / "new", [100], speed=2, corrections=True)
    mended = train([new], tmp_path / "run", init=start.folder, steps=40)
    before, after = mended.training[mending.OUTCOME]["errors"]["new"]
    assert after < before and not mended.training[mending.OUTCOME]["kept_start"]
    was, now = start.spec, mended.spec
    assert (was.actions.mean, was.position.scale) == (now.actions.mean, now.position.scale)
    assert np.greater(now.actions.step_limit, was.actions.step_limit).all()
    assert now.actions.relative.low == was.actions.relative.low and now.position.high > was.position.high


@pytest.mark.slow
def test_a_run_that_ends_worse_returns_its_start_even_if_it_is_interrupted(old, start, tmp_path, monkeypatch):
    """Keeping the last weights of each stage leaves the judgement to the comparison of the whole models."""
    data, out = [old, write(tmp_path / "new", [100])], tmp_path / "run"
    options = {"init": start.folder, "steps": 4, "settings": {"learning_rate": 1.0}}
    monkeypatch.setattr("hijp.training.stepper._FINE_TUNING_WARM_UP_STEPS", 0)  # So that this rate does real harm.
    monkeypatch.setattr("hijp.training.keeper.Keeper.restore_best", lambda _: 0)
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(mending, "_error", lambda *_: 1 / 0)
        train(data, out, **options)
    for _ in range(2):
        assert train(data, out, **options).training[mending.OUTCOME]["kept_start"]
    assert same_files(start.folder, out, "weights.safetensors")
    kept, started = (json.loads((folder / "model.json").read_text()) for folder in (out, start.folder))
    assert kept["data"] == started["data"]
    assert mending.split_after(hijp.load(out), data[1]).splits.new.tolist() == [0]
