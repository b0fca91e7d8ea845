import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import write_counting

import hijp
from hijp.data.splits import split_groups


def episode(steps=6, width=2):
    return np.zeros((steps + 1, 16, 16, 3), np.uint8), np.ones((steps, width))


def test_episodes_read_back_from_memory_maps(tmp_path):
    dataset = write_counting(tmp_path, [7, 23, 11], stride=5)
    second = dataset.episode(1)
    assert len(dataset) == 3
    assert second.frame_steps.tolist() == second.frames[:, 0, 0, 1].tolist() == [1, 6, 11, 16, 21]
    assert second.actions.tolist() == [[1, step] for step in range(23)]
    assert second.states.tolist() == [[1, step] for step in range(24)]
    assert isinstance(dataset.frames.base, np.memmap)
    assert len(dataset.episode(-1).actions) == 11
    with pytest.raises(IndexError):
        dataset.episode(3)


@pytest.mark.parametrize("name", ["frames.bin", "actions.bin", "states.bin", "episodes.bin", "dataset.json"])
def test_a_truncated_file_is_named(tmp_path, name):
    write_counting(tmp_path, [7, 9])
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-5])
    with pytest.raises(hijp.HijpError, match=f"{name} is truncated"):
        hijp.open_dataset(tmp_path)


def test_a_newer_format_is_refused(tmp_path):
    write_counting(tmp_path, [7])
    (tmp_path / "dataset.json").write_text(json.dumps({"format": "hijp-dataset", "version": 99}))
    with pytest.raises(hijp.HijpError, match=r"version 99.*Upgrade"):
        hijp.open_dataset(tmp_path)


@pytest.mark.parametrize(
    ("frames", "actions", "message"),
    [
        (episode()[0][:-1], episode()[1], "6 actions need 7 frames"),
        (episode()[0].astype(float), episode()[1], "dtype float64"),
        (episode()[0].transpose(0, 3, 1, 2), episode()[1], "channels last"),
        (episode()[0], episode()[1] * np.nan, "NaN"),
        (*episode(width=3), "earlier episodes have 2"),
    ],
)
def test_a_bad_episode_is_refused_and_the_good_ones_kept(tmp_path, frames, actions, message):
    with hijp.DatasetWriter(tmp_path, image_size=16) as writer:
        writer.add_episode(*episode())
        with pytest.raises(hijp.HijpError, match=message):
            writer.add_episode(frames, actions)
        writer.add_episode(*episode(9))
    assert [len(hijp.open_dataset(tmp_path).episode(i).actions) for i in (0, 1)] == [6, 9]


def test_resuming_drops_a_half_written_episode(tmp_path):
    with pytest.raises(KeyboardInterrupt), hijp.DatasetWriter(tmp_path, image_size=16) as writer:
        writer.add_episode(*episode())
        raise KeyboardInterrupt
    with (tmp_path / "actions.bin").open("ab") as file:
        file.write(b"torn")
    with pytest.raises(hijp.HijpError, match="unfinished"):
        hijp.open_dataset(tmp_path)
    with hijp.DatasetWriter(tmp_path, image_size=16, resume=True) as writer:
        assert len(writer) == 1
        writer.add_episode(*episode())
    assert (hijp.open_dataset(tmp_path).actions == 1).all()


def test_other_files_are_never_lost(tmp_path):
    (tmp_path / "thesis.tex").write_text("mine")
    with pytest.raises(hijp.HijpError, match="--overwrite"):
        hijp.DatasetWriter(tmp_path)
    with hijp.DatasetWriter(tmp_path, overwrite=True) as writer:
        writer.add_episode(*episode())
        with pytest.raises(hijp.HijpError, match="Another process"):
            hijp.DatasetWriter(tmp_path, overwrite=True)
    assert (tmp_path / "thesis.tex").read_text() == "mine"


@given(st.lists(st.integers(0, 40), min_size=1, max_size=30))
def test_splits_share_no_group_and_leave_some_to_train_and_validate(groups):
    groups = np.array(groups, np.uint64)
    splits = split_groups(groups)
    parts = [set(groups[each].tolist()) for each in (splits.train, splits.validation, splits.test)]
    assert parts[0] and parts[1]
    assert set.union(*parts) == set(groups.tolist())
    assert sum(map(len, parts)) == len(set(groups.tolist())) or len(set(groups.tolist())) == 1


def test_a_group_keeps_its_split_in_any_dataset():
    groups = np.random.default_rng(0).integers(2**64, size=5000, dtype=np.uint64)
    whole, part = split_groups(groups), split_groups(groups[:500])
    assert part.test.tolist() == whole.test[whole.test < 500].tolist()
    assert [round(len(each) / 5000, 1) for each in (whole.train, whole.validation, whole.test)] == [0.8, 0.1, 0.1]
