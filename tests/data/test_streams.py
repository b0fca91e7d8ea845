"""Several cameras, pictures that are not square, and the robot's readings."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import hijp
from hijp.core.images import parse_size

FORMATS = Path(__file__).parents[1] / "formats"
STEPS = np.arange(3.0)[:, None]
VIDEO = {"wrist": np.full((3, 40, 30, 3), 200, np.uint8), "top": np.full((3, 16, 24, 3), 10, np.uint8)}
INPUTS = {"force": STEPS * [1, 2, 3], "grip": -STEPS}


def write(folder, **options):
    names = {"cameras": ["top", "wrist"], "action_names": ["lift", "turn"], "input_names": {"force": list("xyz")}}
    with hijp.DatasetWriter(folder, image_size="16x24", chunk_steps=1, **names, **options) as writer:
        writer.add_episode(VIDEO, STEPS[:2] * [1, -1], positions=STEPS * [2, -2], inputs=INPUTS)
    return folder


@pytest.mark.parametrize("kind", ["none", "png", "the stored version 2"])
def test_streams_come_back_as_a_model_takes_them(tmp_path, kind):
    dataset = hijp.open_dataset(FORMATS / "v2/dataset" if " " in kind else write(tmp_path, compression=kind))
    metadata, pictures, readings = dataset.metadata, dataset.pictures([0, 2]), dataset.readings([0, 2])
    assert (metadata.image_size, metadata.inputs) == ((16, 24), {"force": 3, "grip": 1})
    assert (metadata.action_names, metadata.input_names) == (["lift", "turn"], {"force": ["x", "y", "z"]})
    assert dataset.frames.shape == (3, 32, 24, 3) and dataset.frames[0][[15, 16], 0, 0].tolist() == [10, 200]
    assert pictures["wrist"].shape == (2, 16, 24, 3) and (pictures["wrist"] == 200).all()
    assert (dataset.episode(0).pictures["top"] == 10).all()
    assert readings["position"].tolist() == [[0, 0], [4, -4]]
    assert readings["inputs"]["force"].tolist() == [[0, 0, 0], [2, 4, 6]]
    assert dataset.episode(0).inputs["grip"].tolist() == [[0], [-1], [-2]]


@pytest.mark.parametrize(
    ("frames", "inputs", "message"),
    [
        (VIDEO["top"], INPUTS, "cameras"),
        (VIDEO | {"top": VIDEO["top"][:2]}, INPUTS, "as many"),
        (VIDEO, {"force": INPUTS["force"]}, "earlier episodes"),
        (VIDEO, INPUTS | {"grip": STEPS * np.nan}, "grip.*NaN"),
    ],
)
def test_streams_that_do_not_match_are_refused(tmp_path, frames, inputs, message):
    with hijp.DatasetWriter(tmp_path, cameras=["top", "wrist"]) as writer:
        writer.add_episode(VIDEO, STEPS[:2], inputs=INPUTS)
        with pytest.raises(hijp.HijpError, match=message):
            writer.add_episode(frames, STEPS[:2], inputs=inputs)
        writer.add_episode(VIDEO, STEPS[:2], inputs=dict(reversed(INPUTS.items())))
    np.testing.assert_array_equal(*np.split(hijp.open_dataset(tmp_path).inputs, 2))


def test_sizes():
    assert [parse_size(each) for each in (64, "64", "64x64", "72x96", [72, 96])] == [64, 64, 64, (72, 96), (72, 96)]
    for wrong in ("72x", "8x96", 64.5, (1, 2, 3), None):
        with pytest.raises(hijp.HijpError, match="image size"):
            parse_size(wrong)


def test_the_sheet_shows_every_camera_undistorted(tmp_path):
    hijp.inspect(write(tmp_path / "data"), sheet=tmp_path / "sheet.png")
    first = np.asarray(Image.open(tmp_path / "sheet.png"))[16:, 4:132, 0]
    assert (first == 10).sum() == (first == 200).sum() == 128 * round(128 * 16 / 24)


def test_a_version_1_dataset_keeps_its_fingerprint_when_it_is_resumed(tmp_path):
    before = hijp.open_dataset(shutil.copytree(FORMATS / "v1/dataset", tmp_path / "data"))
    kept = ("image_size", "chunk_steps", "frame_stride_steps", "task", "render_quality", "action_limit", "origin")
    settings = {name: getattr(before.metadata, name) for name in (*kept, "state_names", "angle_names")}
    hijp.DatasetWriter(before.folder, **settings, resume=True).close()
    assert hijp.open_dataset(before.folder).fingerprint == before.fingerprint == "fa58fa1a20a93da2"
