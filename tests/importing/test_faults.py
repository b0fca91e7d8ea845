"""Faulty logs give the right result or one message, and never block the corrected command."""

import json

import numpy as np
import pytest
from importing import logs

import hijp
from hijp import HijpError
from hijp.data import writer
from hijp.importing.pictures import Camera


@pytest.fixture
def made():
    return logs.episodes()


@pytest.fixture
def run(tmp_path):
    return lambda source, **options: hijp.import_dataset(source, tmp_path / "out", **{"image_size": 16} | options)


@pytest.fixture
def refused(run, tmp_path):
    def check(source, message, **options):
        with pytest.raises(HijpError, match=message):
            run(source, **options)
        assert not list(tmp_path.glob("out/[!.]*"))

    return check


def test_nan_inside_an_episode(made, run, refused, tmp_path, caplog):
    made[0]["action"][-1] = made[1]["action"][3, 1] = np.nan
    source = logs.swm_hdf5(tmp_path, made)
    refused(source, "In episode 1, action holds NaN or infinity, first at step 3.*--skip-faulty")
    dataset = run(source, skip_faulty=True)
    assert dataset.index["steps"].tolist() == [11, 8]
    np.testing.assert_array_equal(dataset.episode(1).states, made[2]["state"])
    assert "Faulty episodes were left out (1): 1." in hijp.inspect(dataset.folder)["warnings"][0]
    assert "left out" in caplog.text


def test_nan_in_states_matters_only_if_they_were_asked_for(made, run, refused, tmp_path):
    made[2]["state"][0] = np.nan
    source = logs.swm_hdf5(tmp_path, made)
    refused(source, "In episode 2, state holds NaN", state_key="state")
    dataset = run(source)
    assert len(dataset) == 3 and dataset.states is None
    assert "States, which training does not use, are left out" in dataset.metadata.notes[0]


def test_missing_episodes(made, run, refused, tmp_path):
    source = logs.lerobot_v2(tmp_path, made)
    next(source.rglob("episode_000001.mp4")).unlink()
    refused(source, r"1 of 2 episodes are missing \(1\)", episodes="0-1")
    refused(source, "has no episode 3. Choose from: 0-2", episodes="0-99999999999")
    refused(source, "takes numbers and rising ranges", episodes="2-1")
    dataset = run(source)
    assert dataset.metadata.origin["episodes"] == "0,2"
    assert "1 of 3 episodes are missing (1)" in dataset.metadata.notes[0]


@pytest.mark.parametrize(
    ("write", "pattern"),
    [
        (logs.lerobot_v2, "*2.mp4"),
        (logs.lerobot_v2, "*2.parquet"),
        (logs.lerobot_v2, "episodes.jsonl"),
        (logs.lerobot_v3, "meta/*/*/*.parquet"),
        (logs.swm_hdf5, "*.h5"),
        (logs.minari, "*.hdf5"),
        (logs.ogbench, "*.npz"),
        (logs.diffusion_policy_zip, "*.zip"),
        (logs.swm_lance, "data/*.lance"),
    ],
)
def test_lfs_pointers_and_truncated_files(write, pattern, made, refused, tmp_path):
    source = write(tmp_path, made)
    file = next(tmp_path.rglob(pattern))
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    refused(source, "truncated or damaged")
    file.write_text(logs.LFS_POINTER)
    refused(source, f"{file.name} is a Git LFS pointer")


def test_mismatched_lengths(made, run, refused, tmp_path):
    robot = logs.lerobot_v2(tmp_path, made)
    logs.video(next(robot.rglob("*1.mp4")), made[1]["pixels"][:5])
    refused(robot, "In episode 1, the lengths do not match: .* has 5 frames, not 7")
    logs.video(next(robot.rglob("*1.mp4")), made[0]["pixels"])
    listing = (robot / "meta/episodes.jsonl").read_text()
    (robot / "meta/episodes.jsonl").write_text(listing.replace('"length": 9', '"length": 8'))
    refused(robot, "In episode 2, its length is listed as 8, but it has 9 rows")
    made[2]["pixels"] = made[2]["pixels"][:-1]
    refused(logs.swm_hdf5(tmp_path, made), "span 28 rows, but pixels has 27")
    refused(logs.robomimic(tmp_path, made), "In episode 2, .* has 8 frames, not 9")
    assert "outlast their rows" in run(robot, episodes=[1]).metadata.notes[0]


def test_discrete_actions(made, run, refused, tmp_path):
    choices = [each | {"action": np.arange(len(each["action"])) % 4} for each in made]
    refused(logs.minari(tmp_path, choices), "The actions are discrete: actions holds only whole numbers, from 0 to 3")
    ticks = [each | {"action": (2000 + 500 * each["action"]).astype(np.int32)} for each in made]
    assert "treated as continuous" in run(logs.swm_hdf5(tmp_path, ticks)).metadata.notes[0]
    for logged, warned in ((choices, True), (ticks, False)):
        floats = [each | {"action": each["action"].astype(np.float32)} for each in logged]
        assert bool(run(logs.swm_hdf5(tmp_path, floats), overwrite=True).metadata.notes) == warned


def test_no_images(made, refused, tmp_path):
    source = logs.swm_hdf5(tmp_path, [{"action": each["action"], "state": each["state"]} for each in made])
    refused(source, r"has no images, only: action \(3\), state \(4\).*--rerender")


def test_constant_dimensions_and_stepless_episodes_are_reported(run, tmp_path, caplog):
    made = logs.episodes((8, 1, 0, 8))
    for episode in made:
        episode["action"][:, 2] = 0.5
    assert len(run(logs.swm_hdf5(tmp_path, made))) == 2
    assert "under two frames were left out (2): 1-2" in caplog.text
    assert "Action dimensions [2] never change" in caplog.text


def test_missing_zarr_chunks_are_not_read_as_zeros(made, refused, tmp_path):
    source = logs.diffusion_policy(tmp_path, made)
    (source / "data/img/1.0.0.0").unlink()
    refused(source, "lacks 1 of the 3 chunk files of data/img")


def test_pickles_are_never_read(made, run, refused, tmp_path):
    source = logs.diffusion_policy(tmp_path, made)
    header = source / "data/action/.zarray"
    pickled = {"dtype": "|O", "fill_value": None, "filters": [{"id": "vlen-utf8"}], "compressor": {"id": "pickle"}}
    header.write_text(json.dumps(json.loads(header.read_text()) | pickled))
    refused(source, "data/action in .* is pickled")
    dataset = run(logs.ogbench(tmp_path, made, infos=np.array([{}] * 28)))
    assert dataset.metadata.notes == ["Pickled arrays are never read: infos."]


def test_unknown_sources(made, refused, tmp_path):
    refused(tmp_path / "absent", "does not exist")
    (tmp_path / "logs.h5.xz").touch()
    refused(tmp_path / "logs.h5.xz", "Unpack it first")
    logs.h5py.File(tmp_path / "empty.h5", "w").close()
    refused(tmp_path / "empty.h5", "The formats are: stable-worldmodel HDF5, ")
    logs.minari(tmp_path / "all", made)
    refused(tmp_path / "all", "Pass one of the datasets inside it, such as: .*all/minari")


def test_too_little_disk_is_refused_before_any_frame(made, refused, tmp_path, monkeypatch):
    source = logs.swm_hdf5(tmp_path, made)
    usage = writer.shutil.disk_usage(tmp_path)._replace(free=28 * 16 * 16 * 3)
    monkeypatch.setattr(writer.shutil, "disk_usage", lambda path: usage)
    refused(source, "needs .* GB more")


def test_a_stopped_import_is_not_replaced_by_another(made, run, tmp_path):
    for episode in made:
        episode["pixels"] = episode["pixels"].astype(np.float32)
    made[2]["pixels"][4] = -1
    source = logs.swm_hdf5(tmp_path, made)
    with pytest.raises(HijpError, match="In episode 2, pixels has values from -1"):
        run(source)
    with pytest.raises(HijpError, match=r"other settings.*origin\.episodes"):
        run(source, episodes="0")
    assert len(run(source, episodes="0,1", overwrite=True)) == 2


def test_an_interrupted_import_resumes_to_the_same_bytes(made, run, tmp_path, monkeypatch):
    source, frames, read = logs.swm_hdf5(tmp_path, made), Camera.frames, []
    whole = hijp.import_dataset(source, tmp_path / "whole", image_size=16)

    def interrupted_once(camera, episode, *stride):
        read.append(episode)
        for step, frame in enumerate(frames(camera, episode, *stride)):
            if read == [0, 0, 1, 2] and step == 5:
                raise KeyboardInterrupt
            yield frame

    monkeypatch.setattr(Camera, "frames", interrupted_once)
    monkeypatch.setattr(writer, "_COMMIT_SECONDS", -1)
    monkeypatch.setattr("hijp.importing.writing._BATCH_FRAMES", 2)
    with pytest.raises(KeyboardInterrupt):
        run(source)
    resumed = run(source.rename(tmp_path / "moved.h5"))
    assert read[4:] == [0, 0, 1, 2]  # A moved source is compared with what was written.
    assert len(run(tmp_path / "moved.h5")) == 3 and read[8:] == [0]  # An untouched one is not.
    for name in ("dataset.json", "frames.bin", "actions.bin", "states.bin", "episodes.bin"):
        assert (resumed.folder / name).read_bytes() == (whole.folder / name).read_bytes()
    made[1]["action"][0, 0] += 1
    with pytest.raises(HijpError, match=r"other settings.*origin\.sha256"):
        run(logs.swm_hdf5(tmp_path, made))
