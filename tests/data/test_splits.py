from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import TINY

import hijp
from hijp.data import seen
from hijp.data.layout import EPISODE_ROW, Metadata
from hijp.data.splits import split_dataset, split_groups
from hijp.evaluation.offline import judged_episodes

METADATA = Metadata(16, 5, 1, None, None, None, [], [], {})


def split(lengths, groups=None, metadata=METADATA):
    index = np.zeros(len(lengths), EPISODE_ROW)
    index["group"], index["frames"] = groups or range(len(lengths)), np.add(lengths, 1)
    return split_dataset(index, metadata)


def held_out(*arguments, **options):
    splits = split(*arguments, **options)
    return splits.validation.tolist(), splits.test.tolist()


def test_nearly_all_of_a_handful_of_episodes_train():
    assert held_out([30] * 19) == ([8], []) and "all but one" in split([30] * 19).note
    assert held_out([30] * 20) == ([8, 18], [9, 19]) and split([30] * 20).note is None
    masked = replace(METADATA, notes=["The split follows mask/valid: training never sees those episodes."])
    assert held_out([30] * 19, metadata=masked) == ([8, 18], [9])


@pytest.mark.parametrize("aborted", [3, 9])
def test_no_split_is_left_with_only_aborted_episodes(aborted):
    assert held_out([30] * 8 + [aborted, 30]) == ([9], [])
    assert held_out(([30] * 8 + [aborted, 30]) * 2) == ([0], [9, 19])
    assert held_out(([30] * 9 + [aborted]) * 2) == ([8, 18], [])
    assert held_out([30] * 8 + [aborted] * 2 + [30] * 10) == ([8, 18], [9, 19])


@given(st.lists(st.tuples(st.integers(0, 60), st.sampled_from([2, 30, 30])), min_size=1, max_size=50))
def test_training_and_validation_each_get_a_whole_episode_and_share_no_group(episodes):
    groups, lengths = map(np.array, zip(*episodes, strict=True))
    splits = split(lengths, groups.tolist())
    assert lengths[splits.train].max() == lengths[splits.validation].max() == lengths.max()
    parts = [set(groups[numbers]) for numbers in (splits.train, splits.validation, splits.test)]
    assert set.union(*parts) == set(groups)
    assert sum(map(len, parts)) == len(set(groups)) or "nothing is held out" in splits.note


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    """A model of eight whole episodes and an aborted one, whose hash says validation."""
    root, rng = tmp_path_factory.mktemp("handful"), np.random.default_rng(0)
    with hijp.DatasetWriter(root / "data", image_size=16) as writer:
        for group, steps in enumerate([30] * 8 + [9]):
            frames = rng.integers(256, size=(steps + 1, 16, 16, 3), dtype=np.uint8)
            writer.add_episode(frames, rng.normal(size=(steps, 2)), group=group)
    settings = TINY | {"predictor_width": 16, "head_width": 16}
    model = hijp.train(root / "data", root / "run", method="hijp", preset="smoke", steps=2, settings=settings)
    return model, hijp.open_dataset(root / "data")


def test_a_handful_is_judged_on_its_validation_episode(trained):
    model, dataset = trained
    record = hijp.evaluate(model, dataset.folder, episodes=2)
    assert (record["split"], record["held_out"], record["measures"]["episodes"]) == ("validation", True, 1)
    assert any("judged on the validation split" in line for line in record["verdict"])


@pytest.mark.parametrize("listed", [True, False])
def test_a_model_that_was_split_by_hash_is_not_judged_on_its_training_episodes(trained, listed):
    model, dataset = trained
    earlier = hijp.open_dataset(dataset.folder)
    earlier.splits = split_groups(dataset.index["group"])
    training = {name: value for name, value in model.training.items() if name != seen.KEY}
    training |= {seen.KEY: seen.describe_seen([earlier])} if listed else {}
    assert dataset.splits.validation.tolist() == [0]
    assert judged_episodes(hijp.Model(model.method, training), dataset, "test")[1].tolist() == [8]
