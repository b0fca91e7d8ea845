import numpy as np
import pytest

import hijp
from hijp.data import seen


def written(folder, groups, first=0, origin=None):
    """Episodes in these groups, each with actions of its own."""
    with hijp.DatasetWriter(folder, image_size=16, origin=origin or {}) as writer:
        for number, group in enumerate(groups, first):
            writer.add_episode(np.zeros((3, 16, 16, 3), np.uint8), np.full((2, 1), number + 0.5), group=group)
    return hijp.open_dataset(folder)


def trained_on(dataset, start=None, *, listed=True):
    about = {"dataset": {"fingerprint": dataset.fingerprint, "origin": dataset.metadata.origin}}
    about |= {"init": {}} if start else {}
    return about | ({seen.KEY: seen.describe_seen([dataset], start)} if listed else {})


def unseen(training, dataset):
    return seen.unseen_episodes(training, dataset, np.arange(len(dataset))).tolist()


@pytest.fixture
def own(tmp_path):
    return written(tmp_path / "own", range(10))


@pytest.mark.parametrize(("listed", "held_out"), [(True, [8]), (False, [8, 9])])
def test_its_own_dataset_leaves_what_its_release_held_out(own, listed, held_out):
    assert unseen(trained_on(own, listed=listed), own) == held_out


def test_regrouped_episodes_and_their_siblings_are_found(own, tmp_path):
    regrouped = written(tmp_path / "other", [19, 29, 39, 29], first=6)
    assert unseen(trained_on(own), regrouped) == [2]
    siblings = written(tmp_path / "siblings", [3, 53], first=100)
    assert unseen(trained_on(own), siblings) == [1]


def test_a_model_inherits_the_episodes_of_its_start(own, tmp_path, caplog):
    later = written(tmp_path / "later", range(20, 30), first=20)
    assert unseen(trained_on(later, trained_on(own)), own) == [8]
    assert len(unseen(trained_on(later, trained_on(own, listed=False)), own)) == 10
    assert "started from one that does not list" in caplog.text


def test_an_older_model_gets_a_warning_if_the_grouping_differs(own, tmp_path, caplog):
    unseen(trained_on(own, listed=False), written(tmp_path / "other", range(20), origin={"group_size": 2}))
    assert "grouped otherwise" in caplog.text


def test_past_the_limit_a_sample_still_shows_an_overlap(own, tmp_path, monkeypatch):
    monkeypatch.setattr(seen, "MAX_HASHES", 3)
    training = trained_on(own)
    assert len(training[seen.KEY]["actions"]) == 16
    assert len(unseen(training, written(tmp_path / "new", range(50, 60), first=50))) == 10
    with pytest.raises(hijp.HijpError, match="too many in all"):
        unseen(training, written(tmp_path / "other", range(50, 60)))
