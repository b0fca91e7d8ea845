import json
from types import SimpleNamespace

import numpy as np
import pytest
from support import kill_when, same_files

import hijp

pytestmark = pytest.mark.slow


def test_frames_show_the_states_at_their_steps(tworoom_data):
    dataset, task = hijp.open_dataset(tworoom_data), hijp.make_task("tworoom", 32)
    episodes = [dataset.episode(i) for i in range(40)]
    for episode in episodes:
        np.testing.assert_array_equal(episode.frames, task.render(episode.states[episode.frame_steps]))
    assert {episode.frame_steps[0] for episode in episodes} == set(range(5))


def test_the_number_of_workers_changes_nothing(tmp_path):
    for workers in (1, 3):
        hijp.collect("pusht", tmp_path / str(workers), episodes=26, image_size=16, workers=workers)
    assert same_files(tmp_path / "1", tmp_path / "3", "[a-z]*")


def test_a_killed_collection_resumes_to_the_same_data(tmp_path):
    killed, options = tmp_path / "killed", {"episodes": 2500, "image_size": 16}

    def some_are_committed():
        return (killed / "dataset.json").exists() and json.loads((killed / "dataset.json").read_text())["episodes"]

    arguments = ["collect", "tworoom", "--out", killed, "--episodes", 2500, "--image-size", 16]
    # A fast machine would finish before the first commit is due.
    kill_when(arguments, some_are_committed, "from hijp.data import writer; writer._COMMIT_SECONDS = 0.05")
    assert some_are_committed() < 2500
    hijp.collect("tworoom", killed, **options)
    hijp.collect("tworoom", tmp_path / "whole", **options)
    assert same_files(tmp_path / "whole", killed, "[a-z]*")


def test_other_settings_do_not_resume(tworoom_data):
    with pytest.raises(hijp.HijpError, match=r"origin\.seed was 0, now 1"):
        hijp.collect("tworoom", tworoom_data, episodes=200, image_size=32, seed=1)
    assert len(hijp.open_dataset(tworoom_data)) == 200


def test_a_collection_too_big_for_the_disk_stops_early(tmp_path):
    with pytest.raises(hijp.HijpError, match="GB free"):
        hijp.collect("tworoom", tmp_path, episodes=10_000_000, image_size=256, workers=1)


@pytest.mark.parametrize("replaces", [False, True])
def test_a_collection_refused_for_space_leaves_the_folder_as_it_was(tmp_path, monkeypatch, replaces):
    def contents():
        return {path.name: path.is_dir() or path.read_bytes() for path in tmp_path.iterdir() if path.name != ".lock"}

    if replaces:
        hijp.collect("tworoom", tmp_path, episodes=2, image_size=16, workers=1)
    before = contents()
    monkeypatch.setattr("shutil.disk_usage", lambda _: SimpleNamespace(free=0))
    with pytest.raises(hijp.HijpError, match="GB free"):
        hijp.collect("tworoom", tmp_path, episodes=40, image_size=16, workers=1, overwrite=replaces)
    assert contents() == before
