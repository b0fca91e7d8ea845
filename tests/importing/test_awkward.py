"""Logs as their tools really write them give the right values."""

import io
import json
import zipfile

import numpy as np
import pytest
import zarr
from importing import logs
from PIL import Image

import hijp
from hijp import HijpError

pytestmark = pytest.mark.slow

RAMP = np.tile(np.linspace(0.1, 0.9, 48), (32, 1))
STACKS = {
    "grey, first": lambda stack: stack[..., 0],
    "grey, last": lambda stack: stack[..., 0].transpose(1, 2, 0),
    "three grey, newest first": lambda stack: stack[:0:-1, ..., 0],
    "colour": lambda stack: stack,
    "colour, joined": lambda stack: np.concatenate(stack.transpose(0, 3, 1, 2)),
}


@pytest.fixture
def made():
    return logs.episodes()


@pytest.fixture
def run(tmp_path):
    return lambda source, **options: hijp.import_dataset(source, tmp_path / "out", image_size=(32, 48), **options)


def with_pictures(folder, key, pictures):
    """A robomimic file of one episode."""
    with logs.h5py.File(path := folder / "logs.h5", "w") as file:
        file["data/demo_0/actions"] = np.random.default_rng(0).normal(size=(len(pictures), 2))
        file[f"data/demo_0/obs/{key}"] = pictures
    return path


def encoded(values, kind, **options):
    Image.fromarray(values).save(content := io.BytesIO(), kind, **options)
    return np.frombuffer(content.getvalue(), np.uint8)


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "array"])
@pytest.mark.parametrize(("key", "white"), [("cam", 65535), ("cam", 4095), ("depth", 2048)])
def test_16_bit_pictures_use_the_whole_range(run, tmp_path, kind, key, white):
    values = np.rint(RAMP * white).astype(np.uint16)
    values[0, 0] = 65535
    rows = [np.zeros_like(values), values]
    files = rows if kind == "array" else [encoded(each, kind) for each in rows]
    rows = rows if kind == "array" else [np.pad(each, (0, 9000 - len(each))) for each in files]
    dataset = run(with_pictures(tmp_path, key, np.stack(rows)))
    np.testing.assert_allclose(dataset.frames[1, 1:, :, 2], 255 * RAMP[1:], atol=1)
    assert f"0 to {white} are scaled" in dataset.metadata.notes[0]


@pytest.mark.parametrize(("key", "shape"), [("depth", (32, 48)), ("range", (32, 48, 1))])
def test_depth_in_metres(run, tmp_path, key, shape):
    dataset = run(with_pictures(tmp_path, key, np.stack([np.float32(4 * RAMP).reshape(shape)] * 2)))
    np.testing.assert_allclose(dataset.frames[1, ..., 0], 255 * RAMP, atol=1)


def test_pictures_stored_rotated(run, tmp_path):
    picture = np.dstack([np.uint8(255 * RAMP)] * 3)
    (exif := Image.Exif())[274] = 6
    dataset = run(with_pictures(tmp_path, "cam", np.stack([encoded(np.rot90(picture), "JPEG", exif=exif)] * 2)))
    np.testing.assert_allclose(dataset.frames[0], picture, atol=3)


@pytest.mark.parametrize("layout", STACKS)
def test_the_newest_frame_of_a_stack_is_taken(run, tmp_path, made, layout):
    frames = made[0]["pixels"]
    stacks = [STACKS[layout](frames[np.maximum(step + np.arange(-3, 1), 0)]) for step in range(len(frames))]
    dataset = run(with_pictures(tmp_path, "cam", np.stack(stacks)))
    np.testing.assert_array_equal(dataset.frames, frames[..., [0, 0, 0] if "grey" in layout else [0, 1, 2]])
    assert "is a stack" in dataset.metadata.notes[0]


def test_views_in_one_column_are_not_taken_for_a_stack(run, tmp_path, made):
    with pytest.raises(HijpError, match="neither pictures nor stacks"):
        run(with_pictures(tmp_path, "cam", np.stack([made[0]["pixels"], 255 - made[0]["pixels"]], axis=1)))


@pytest.mark.parametrize("codec", ["jpeg2k", "jpegxl"])
def test_zarr_with_picture_codecs(run, tmp_path, made, codec):
    encode = getattr(pytest.importorskip("imagecodecs"), f"{codec}_encode")
    store, frames = logs.diffusion_policy(tmp_path, made), logs.joined(made)["pixels"]
    options = {"shape": frames.shape, "dtype": "u1", "chunks": (1, 32, 48, 3), "overwrite": True}
    zarr.open_group(store).create_array("data/img", **options)
    for row, frame in enumerate(frames):
        (store / f"data/img/{row}.0.0.0").write_bytes(encode(frame, level=100))
    header = json.loads((store / "data/img/.zarray").read_text())
    (store / "data/img/.zarray").write_text(json.dumps(header | {"compressor": {"id": "unheard_of"}}))
    with pytest.raises(HijpError, match="compressed by unheard_of"):
        run(store)
    (store / "data/img/.zarray").write_text(json.dumps(header | {"compressor": {"id": f"imagecodecs_{codec}"}}))
    np.testing.assert_allclose(run(store).frames, frames, atol=3)


@pytest.mark.parametrize("turn", [360, 2 * np.pi])
@pytest.mark.parametrize("low", [-0.5, 0])
def test_a_joint_that_wraps_is_unwrapped(run, tmp_path, made, turn, low):
    for way, episode in zip((1, -1, 1), made, strict=True):
        steps = np.arange(len(episode["action"]) + 1)
        angles = turn * ((way * 0.02 * (steps - 3.3)) % 1 + low)
        joints = np.stack([angles, 0.01 * steps, 3.0 * (-1) ** (steps // 5)], axis=1)  # The last is a gripper.
        episode["action"], episode["state"] = joints[1:], joints[:-1]
    source = logs.diffusion_policy(tmp_path, made)
    assert "A model learns that as a move" in run(source, position_key="none").metadata.notes[0]
    dataset = run(source, overwrite=True)
    assert len(dataset.metadata.notes) == 2 and "angle in dimension 0 wraps" in dataset.metadata.notes[1]
    (wrap,) = dataset.metadata.wraps
    assert (wrap.dimensions, wrap.turn, wrap.logged_centre) == ([0], turn, [turn * (low + 0.5)])
    assert np.ptp(dataset.positions[:, 0]) < 0.3 * turn
    for number, way in enumerate((1, -1, 1)):
        episode = dataset.episode(number)
        np.testing.assert_allclose((episode.actions - episode.positions[:-1])[:, 0], way * 0.02 * turn, rtol=1e-3)
        np.testing.assert_allclose(episode.actions[:, 1:], made[number]["action"][:-1, 1:], rtol=1e-6)


@pytest.mark.parametrize("states", [None, "states"])
@pytest.mark.parametrize("libero", [False, True])
def test_robomimics_states_beside_later_observations(run, tmp_path, made, libero, states):
    with logs.h5py.File(source := logs.robomimic_next(tmp_path, made[:1]), "r+") as file:
        file["data/demo_0/states"] = made[0]["state"][:-1]
        if libero:
            del file["data/demo_0/obs"]
            file.move("data/demo_0/next_obs", "data/demo_0/obs")
            file["data"].attrs["bddl_file_name"] = "task.bddl"
    episode, rows = run(source, state_key=states).episode(0), slice(int(libero), -1 if states else None)
    np.testing.assert_array_equal(episode.frames, made[0]["pixels"][rows])
    np.testing.assert_array_equal(episode.actions, made[0]["action"][rows][:-1])
    if states:
        np.testing.assert_array_equal(episode.states, made[0]["state"][rows])


def test_robomimics_masks(run, tmp_path):
    with logs.h5py.File(source := logs.robomimic(tmp_path, logs.episodes([3] * 30)), "r+") as file:
        for name, demos in {"valid": (2, 11), "test": (5,), "better": (7, 3)}.items():
            file[f"mask/{name}"] = np.array([f"demo_{each}" for each in demos], "S")
    splits = run(source).splits
    assert (splits.validation.tolist(), splits.test.tolist()) == ([2, 11], [5])
    assert run(source, episodes="mask/better", overwrite=True).source_numbers.tolist() == [3, 7]


@pytest.mark.parametrize("spoilt", [0, 1, 2])
@pytest.mark.parametrize("fault", ["file", "picture"])
def test_skip_faulty_covers_files_and_pictures(run, tmp_path, made, spoilt, fault):
    source = logs.aloha_compressed(tmp_path, made)
    sound = (path := source / f"episode_{spoilt}.hdf5").read_bytes()
    with logs.h5py.File(path, "r+") as file:
        file["observations/images/cam_high"][5 * bool(spoilt), 30:] = 0
    if fault == "file":
        path.write_text(logs.LFS_POINTER)
    with pytest.raises(HijpError, match=f"(?i)episode.{spoilt}"):
        run(source)
    kept = [each for each in range(3) if each != spoilt]
    for _ in range(2):
        dataset = run(source, skip_faulty=True)
        assert dataset.source_numbers.tolist() == kept and "left out" in dataset.metadata.notes[-1]
        np.testing.assert_allclose(dataset.frames, logs.joined([made[each] for each in kept])["pixels"], atol=4)
    path.write_bytes(sound)
    with pytest.raises(HijpError, match="--overwrite"):
        run(source, skip_faulty=True)


@pytest.mark.parametrize("compression", ["none", "jpeg"])
def test_changed_pictures_do_not_pass_as_imported(run, tmp_path, made, compression):
    for _ in range(2):
        assert len(run(logs.swm_hdf5(tmp_path, made), compression=compression)) == 3
    made[2]["pixels"][5, :4, :4] = 0
    with pytest.raises(HijpError, match="those of episode 2 differ"):
        run(source := logs.swm_hdf5(tmp_path, made), compression=compression)
    assert run(source, compression=compression, overwrite=True).episode(2).frames[5, 0, 0].max() < 9


@pytest.mark.parametrize(
    ("actions", "pictures"),
    [((9, 2), (9, 10**5, 10**5, 3)), ((10**10, 2), (10**10, 16, 16, 3)), ((9, 10**10), (9, 16, 16, 3))],
)
def test_huge_claims_are_refused(run, tmp_path, actions, pictures):
    with logs.h5py.File(source := tmp_path / "logs.h5", "w") as file:
        file.create_dataset("data/demo_0/actions", actions, "f4", chunks=True)
        file.create_dataset("data/demo_0/obs/cam", pictures, "u1", chunks=True)
    with pytest.raises(HijpError, match="over the limit"):
        run(source)


def test_an_uncompressed_npz_is_read_without_seeking(run, tmp_path, made, monkeypatch):
    with np.load(logs.ogbench(tmp_path, made)) as arrays:
        np.savez(source := tmp_path / "plain.npz", **arrays)
    monkeypatch.setattr("hijp.importing.arrays._BLOCK_BYTES", 1)
    monkeypatch.setattr(zipfile.ZipExtFile, "seek", None)
    np.testing.assert_array_equal(run(source, episodes="2").frames, made[2]["pixels"])


def test_inspect_finds_a_frozen_camera_an_idle_start_and_random_actions(tmp_path):
    rng = np.random.default_rng(0)
    with hijp.DatasetWriter(tmp_path, image_size=16, cameras=["top", "wrist"]) as writer:
        for group in range(10):
            top, wrist = rng.integers(250, size=(2, 101, 16, 16, 3), dtype=np.uint8)
            actions = np.stack([np.sin(np.arange(100) / 9 + group), rng.normal(size=100)], axis=1)
            if group == 4:
                wrist[50:] = wrist[50] + rng.integers(2, size=wrist[50:].shape)
            if group == 6:
                actions[:40], top[:40], wrist[:40] = actions[0], top[0], wrist[0]
            writer.add_episode({"top": top, "wrist": wrist}, actions, group=group)
    summary = hijp.inspect(tmp_path)
    frozen, idle = summary["warnings"][-2:]
    assert "picture of wrist" in frozen and "episode 4" in frozen and "40 steps in episode 6" in idle
    np.testing.assert_allclose(summary["actions"]["autocorrelation"], [1, 0], atol=0.15)
