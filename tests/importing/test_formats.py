"""Each reader gives back the frames and actions that were logged, in step."""

import json
import shutil
from collections import Counter
from pathlib import PureWindowsPath
from types import SimpleNamespace

import numpy as np
import pytest
import zarr
from importing import logs

import hijp
from hijp import HijpError
from hijp.core.groups import group_of
from hijp.importing import arrays, video
from hijp.importing.registry import hub_id, recognises

WRITERS = [
    logs.swm_hdf5, logs.swm_lance, logs.diffusion_policy, logs.diffusion_policy_zip, logs.minari, logs.ogbench,
    logs.robomimic, logs.robomimic_next, logs.lerobot_v2, logs.lerobot_v3, logs.lerobot_v3_images,
    logs.zarr_3, logs.real_robot, logs.aloha, logs.aloha_compressed,
]  # fmt: skip
LOSSY = (logs.lerobot_v2, logs.lerobot_v3, logs.real_robot, logs.aloha_compressed)


def assert_holds(dataset, made, tolerance=0):
    assert len(dataset) == len(made)
    for number, logged in enumerate(made):
        episode = dataset.episode(number)
        np.testing.assert_array_equal(episode.actions, logged["action"][:-1])
        assert episode.frames.shape == (len(logged["pixels"]), 16, 16, 3)
        assert np.abs(episode.frames.astype(int) - logged["pixels"][:, :16, :16]).max() <= tolerance


@pytest.mark.parametrize("write", WRITERS)
def test_whole_and_in_part(write, tmp_path):
    made = logs.episodes()
    source, tolerance = write(tmp_path, made), 4 * (write in LOSSY)
    assert recognises(source)
    whole = hijp.import_dataset(source, tmp_path / "whole", image_size=16)
    assert_holds(whole, made, tolerance)
    last = -1 if write in (logs.minari, logs.robomimic_next) else None
    assert whole.index["group"].tolist() == [group_of(episode["action"][:last]) for episode in made]
    assert whole.metadata.notes == []
    assert str(tmp_path) not in (whole.folder / "dataset.json").read_text()
    assert not recognises(whole.folder)
    assert_holds(hijp.import_dataset(source, tmp_path / "part", image_size=16, episodes="2"), made[2:], tolerance)


@pytest.mark.parametrize("write", [logs.robomimic, logs.minari])
def test_groups_of_a_file_are_taken_in_numeric_order(write, tmp_path):
    made = logs.episodes([3] * 12)
    assert_holds(hijp.import_dataset(write(tmp_path, made), tmp_path / "out", image_size=16), made)


@pytest.mark.parametrize(
    "store",
    [
        lambda pixels: pixels.transpose(0, 3, 1, 2),
        lambda pixels: (pixels / 255).astype(np.float32),
        lambda pixels: np.concatenate([pixels, pixels[..., :1]], axis=-1),
    ],
    ids=["channels first", "floats to 1", "alpha"],
)
def test_picture_layouts(store, tmp_path):
    made = logs.episodes()
    source = logs.swm_hdf5(tmp_path, [each | {"pixels": store(each["pixels"])} for each in made])
    assert_holds(hijp.import_dataset(source, tmp_path / "out", image_size=16), made)


@pytest.mark.parametrize(("repeats", "size"), [(1, (32, 48)), (4, 96)])
def test_pictures_are_not_enlarged_by_default(tmp_path, repeats, size):
    (made,) = logs.episodes([2])
    made["pixels"] = made["pixels"].repeat(repeats, 1).repeat(repeats, 2)
    assert hijp.import_dataset(logs.swm_hdf5(tmp_path, [made]), tmp_path / "out").metadata.image_size == size


def test_a_wide_frame_is_squashed_and_not_cropped(tmp_path):
    made = logs.episodes([2])
    made[0]["pixels"][:, :, :3] = 255
    frame = hijp.import_dataset(logs.swm_hdf5(tmp_path, made), tmp_path / "out", image_size=16).frames[0]
    assert (frame[:, 0] == 255).all() and (frame[:, 1:] == (20, 40, 90)).all()


@pytest.mark.parametrize(("write", "kind"), [(logs.swm_hdf5, logs.h5py.Dataset), (logs.diffusion_policy, zarr.Array)])
def test_each_chunk_of_pictures_is_read_once(write, kind, tmp_path, monkeypatch):
    made, reads, read = logs.episodes(), Counter(), kind.__getitem__
    source = write(tmp_path, made)

    def counting(array, rows):
        if isinstance(rows, slice):
            reads.update((array.name, chunk) for chunk in {r // array.chunks[0] for r in range(rows.start, rows.stop)})
        return read(array, rows)

    monkeypatch.setattr(arrays, "_BLOCK_BYTES", 1)
    monkeypatch.setattr(kind, "__getitem__", counting)
    assert_holds(hijp.import_dataset(source, tmp_path / "out", image_size=16), made)
    assert len(reads) >= 9 and max(reads.values()) == 2  # A sample of the numbers is read beforehand.
    assert {count for (name, _), count in reads.items() if name.endswith(("pixels", "img"))} == {1}


def test_a_shared_video_is_read_in_one_pass_or_from_any_point(tmp_path):
    frames = logs.joined(logs.episodes((12, 12, 12, 12)))["pixels"]
    logs.video(tmp_path / "all.mp4", frames)
    reader = video.Video(tmp_path / "all.mp4")
    np.testing.assert_allclose(reader.times_s, np.arange(48) / 10)
    for numbers, in_one_pass in (([0, 1, 1], False), ([1, 4, 7], True), ([41, 47], False), ([14, 15], False)):
        decoder = reader._decoded
        read = np.concatenate(list(reader.frames(np.array(numbers))))
        assert np.abs(read.astype(int) - frames[numbers]).max() <= 4
        assert (reader._decoded is decoder) == in_one_pass
    reader.close()


def test_chunk_length_suits_the_frame_rate(tmp_path):
    def chunk_steps(source, **options):
        return hijp.import_dataset(source, tmp_path / "out", overwrite=True, **options).metadata.chunk_steps

    made = logs.episodes()
    robot = logs.lerobot_v3_images(tmp_path, made)
    info = json.loads((robot / "meta/info.json").read_text())
    (robot / "meta/info.json").write_text(json.dumps(info | {"fps": 30}))
    assert chunk_steps(robot) == 15
    assert chunk_steps(robot, frame_stride_steps=4) == 16
    assert chunk_steps(robot, chunk_steps=3) == 3
    assert chunk_steps(logs.robomimic(tmp_path, made)) == 10
    assert chunk_steps(logs.ogbench(tmp_path, made)) == 5


@pytest.fixture
def mock_hub(tmp_path, monkeypatch):
    """Serves `someone/robot` from a folder, and records the files asked for."""
    client, errors = map(pytest.importorskip, ("huggingface_hub", "huggingface_hub.errors"))
    remote, snapshot, asked = logs.lerobot_v2(tmp_path, logs.episodes()), tmp_path / "cache/c0ffee", []

    def snapshot_download(repo_id, *, repo_type, allow_patterns, revision):
        response = SimpleNamespace(headers={}, request=None)
        if repo_id == "someone/gated":
            raise errors.GatedRepoError("403 Client Error.\n\nYou are not in the list.", response=response)
        if repo_id == "someone/busy" and revision == "v3.0":
            raise errors.LocalEntryNotFoundError("Not cached") from errors.HfHubHTTPError("503", response=response)
        if revision not in ("v2.1", "main"):
            raise errors.RevisionNotFoundError("404", response=response)
        assert revision == "v2.1"
        if (repo_id, repo_type, allow_patterns) != ("someone/robot", "dataset", "meta/*"):
            raise OSError("404")
        return str(shutil.copytree(remote / "meta", snapshot / "meta", dirs_exist_ok=True).parent)

    def hf_hub_download(repo_id, filename, *, repo_type, revision):
        assert (repo_id, repo_type, revision) == ("someone/robot", "dataset", "c0ffee")
        asked.append(filename)
        (snapshot / filename).parent.mkdir(parents=True, exist_ok=True)
        return shutil.copy(remote / filename, snapshot / filename)

    monkeypatch.setattr(client, "snapshot_download", snapshot_download)
    monkeypatch.setattr(client, "hf_hub_download", hf_hub_download)
    monkeypatch.chdir(tmp_path)
    return asked


def test_hub_downloads_only_what_is_chosen(mock_hub):
    assert_holds(hijp.import_dataset("hf:someone/robot", "out", image_size=16, episodes=[1]), logs.episodes()[1:2], 4)
    assert [name.rpartition("/")[2] for name in mock_hub] == ["episode_000001.parquet", "episode_000001.mp4"]
    with pytest.raises(HijpError, match="Fetching someone/else from the Hugging Face Hub failed"):
        hijp.import_dataset("hf:someone/else", "other")
    with pytest.raises(HijpError, match=r"gated dataset\. Ask for access.*not in the list"):
        hijp.import_dataset("hf:someone/gated", "other")
    with pytest.raises(HijpError, match="HfHubHTTPError: 503"):
        hijp.import_dataset("hf:someone/busy", "other")
    with pytest.raises(HijpError, match=r"does not exist.*hf:OWNER/NAME"):
        hijp.import_dataset("someone/robot", "other")


def test_a_mistyped_local_path_is_not_a_hub_id(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert recognises("hf:lerobot/pusht")
    assert not any(map(recognises, ["data/pusht", "data", "logs/robot.h5", "a/b/c", "../pusht", tmp_path / "x"]))
    assert hub_id("hf:data/pusht") == hub_id(PureWindowsPath("hf:data/pusht")) == "data/pusht"
