"""A dataset is replaced only by a finished one, and its description is not trusted."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hijp

V2 = Path(__file__).parents[1] / "formats/v2/dataset"
EPISODE = np.zeros((3, 16, 16, 3), np.uint8), np.ones((2, 2))
SCALARS = st.sampled_from([None, True, -1, 0, 1, 2, 17, 10**6, 10**30, 0.5, float("nan"), "", "png", "1-99999999999"])
KEYS = st.sampled_from(["force", "episodes"])
VALUES = st.recursive(SCALARS, lambda each: st.lists(each, max_size=3) | st.dictionaries(KEYS, each), max_leaves=3)


@pytest.mark.parametrize("resume", [False, True])
def test_the_old_dataset_stands_until_the_new_one_is_finished(tmp_path, resume):
    old = hijp.open_dataset(folder := shutil.copytree(V2, tmp_path / "data")).fingerprint
    with pytest.raises(hijp.HijpError, match="No episode"), hijp.DatasetWriter(folder, overwrite=True):
        pass
    with pytest.raises(KeyboardInterrupt), hijp.DatasetWriter(folder, overwrite=True) as writer:
        writer.add_episode(*EPISODE)
        raise KeyboardInterrupt
    assert hijp.open_dataset(folder).fingerprint == old
    with hijp.DatasetWriter(folder, overwrite=True, resume=resume) as writer:
        writer.add_episode(*EPISODE)
    assert len(hijp.open_dataset(folder)) == 1 + resume
    assert {each.stem for each in folder.glob("[!.]*")} == {"dataset", "episodes", "frames", "actions"}


@pytest.mark.parametrize(
    ("name", "beside_ours"), [("dataset.json", False), ("frames.bin", False), ("states.bin", True)]
)
def test_a_users_file_with_one_of_our_names_is_kept(tmp_path, name, beside_ours):
    if beside_ours:
        shutil.copytree(V2, tmp_path, dirs_exist_ok=True)
    (tmp_path / name).write_text("{}")
    with pytest.raises(hijp.HijpError, match=f"{name} is in the way"):
        hijp.DatasetWriter(tmp_path, overwrite=True)
    assert (tmp_path / name).read_text() == "{}"


@settings(derandomize=True, deadline=None, max_examples=300)
@given(key=st.sampled_from(list(json.loads((V2 / "dataset.json").read_text()))), value=VALUES)
def test_any_description_gives_a_summary_or_one_error(tmp_path_factory, key, value):
    folder = shutil.copytree(V2, tmp_path_factory.getbasetemp() / "described", dirs_exist_ok=True)
    (folder / "dataset.json").write_text(json.dumps(json.loads((V2 / "dataset.json").read_text()) | {key: value}))
    try:
        summary = hijp.inspect(folder)
    except hijp.HijpError as error:
        assert str(folder) in str(error)
    else:
        assert (summary["episodes"], summary["steps"], summary["frames"]) == (1, 2, 3)
