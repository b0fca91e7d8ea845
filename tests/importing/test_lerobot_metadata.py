"""LeRobot's metadata as other recorders write it, and as a killed one leaves it."""

import json

import numpy as np
import pytest
from importing import arm, logs

import hijp
from hijp import HijpError


def edit_info(robot, old, new):
    text = (robot / "meta/info.json").read_text()
    assert old in text
    (robot / "meta/info.json").write_text(text.replace(old, new))
    return robot


@pytest.mark.parametrize(
    ("write", "old", "new"),
    [
        (logs.lerobot_v2, "episode_chunk", "chunk_index"),
        (logs.lerobot_v2, "episode_index", "file_index"),
        (logs.lerobot_v2, "video_key", "camera"),
        (logs.lerobot_v3, "chunk_index", "episode_chunk"),
        (logs.lerobot_v2, '"shape": [3]', '"shape": [3.0]'),
        (logs.lerobot_v2, '"shape": [3]', '"shape": 3'),
        (logs.lerobot_v2, '"chunks_size": 2', '"chunks_size": 2.0'),
    ],
)
def test_other_spellings(tmp_path, write, old, new):
    robot = edit_info(write(tmp_path, made := logs.episodes()), old, new)
    dataset = hijp.import_dataset(robot, tmp_path / "out", image_size=(32, 48))
    np.testing.assert_allclose(dataset.frames, logs.joined(made)["pixels"], atol=4)
    assert len(dataset.metadata.notes) == ('"' not in old)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("episode_chunk", "session", "has the field {session}"),
        ('"shape": [3]', '"shape": [2.5]', "Put whole numbers there"),
        ('"dtype": "video"', '"dtype": "video", "info": {"is_depth_map": true}', "is a depth map"),
        ('"dtype": "video"', '"dtype": "video", "video_info": {"video.is_depth_map": true}', "is a depth map"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, old, new, message):
    with pytest.raises(HijpError, match=message):
        hijp.import_dataset(edit_info(logs.lerobot_v2(tmp_path, logs.episodes([2])), old, new), tmp_path / "out")


def test_an_unmarked_twelve_bit_video_is_not_read_as_colour(tmp_path):
    robot = logs.lerobot_v2(tmp_path, logs.episodes([2]))
    with logs.av.open(str(next(robot.rglob("*.mp4"))), "w", format="matroska") as file:
        stream = file.add_stream("ffv1", 10, width=48, height=32, pix_fmt="gray12le")
        for frame in (logs.av.VideoFrame(48, 32, "gray12le"), logs.av.VideoFrame(48, 32, "gray12le"), None):
            file.mux(stream.encode(frame))
    with pytest.raises(HijpError, match="is a depth video"):
        hijp.import_dataset(robot, tmp_path / "out")


@pytest.mark.parametrize("unfinished", [["data"], ["data", "meta/episodes"]])
def test_the_sessions_before_a_killed_one(tmp_path, unfinished):
    robot = logs.lerobot_v3(tmp_path, logs.episodes())
    listing = logs.pq.read_table(robot / "meta/episodes/chunk-000/file-000.parquet")
    for session, rows in enumerate((listing[:2], listing[2:])):
        logs.pq.write_table(rows, robot / f"meta/episodes/chunk-000/file-00{session}.parquet")
    for path in (robot / folder / "chunk-000/file-001.parquet" for folder in unfinished):
        path.write_bytes(path.read_bytes()[:-200])
    dataset = hijp.import_dataset(robot, tmp_path / "out", image_size=16)
    assert dataset.source_numbers.tolist() == [0, 1] and "recording is interrupted" in dataset.metadata.notes[0]


def test_discarded_takes_are_left_out_unless_asked_for(import_takes, tmp_path):
    takes, info = [arm.take(number) for number in range(4)], {"discarded_episode_indices": [1, 9]}
    assert import_takes(takes, info=info, episodes="1").source_numbers.tolist() == [1]
    dataset = import_takes(takes, info=info)
    assert (
        dataset.source_numbers.tolist() == [0, 2, 3] and "discarded were left out (1): 1" in dataset.metadata.notes[0]
    )
    rows = (json.dumps({"episode_index": number, "length": 30, "discarded": number == 3}) for number in range(4))
    (tmp_path / "log/meta/episodes.jsonl").write_text("\n".join(rows))
    assert hijp.import_dataset(tmp_path / "log", tmp_path / "b", camera="top").source_numbers.tolist() == [0, 2]
