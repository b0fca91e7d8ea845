"""Each row gets the frame that was filmed at its time, or its episode is refused."""

import shutil

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from importing import logs

import hijp
from hijp.core.images import resize
from hijp.importing.shrinking import shrink
from hijp.importing.source import EpisodeFault
from hijp.importing.timestamps import match_frames

SEEDED = settings(derandomize=True, deadline=None, max_examples=200)
TIMES = st.lists(st.integers(0, 60), unique=True, max_size=40).map(lambda ticks: np.sort(ticks) / 30)
LISTING = "meta/episodes/chunk-000/file-000.parquet"


@SEEDED
@given(
    fps=st.sampled_from([5, 29.97, 30, 50]),
    frames_a_row=st.integers(1, 4),
    rowless=st.sets(st.integers(0, 59), max_size=15),
    unfilmed=st.sets(st.integers(0, 59), max_size=2),
    jitter=st.sampled_from([0, 0.1]),
)
def test_pauses_dropped_ticks_and_faster_cameras(fps, frames_a_row, rowless, unfilmed, jitter):
    ticks = np.setdiff1d(np.arange(60), list(rowless))
    filmed = np.arange(60 * frames_a_row) / frames_a_row
    filmed = filmed[~np.isin(np.floor(filmed + 0.5), list(unfilmed)) & ~np.isin(np.ceil(filmed - 0.5), list(unfilmed))]
    rows_s = np.float32((ticks + jitter * np.sin(7 * ticks)) / fps).astype(float)
    assume(len(filmed) != len(ticks) or np.ptp(np.diff(filmed)) > 0.1 or not unfilmed)
    if unfilmed - rowless:
        with pytest.raises(EpisodeFault, match="timestamp"):
            match_frames(filmed / fps, rows_s, "top")
    else:
        np.testing.assert_array_equal(filmed[match_frames(filmed / fps, rows_s, "top")], ticks)


@SEEDED
@given(TIMES, (TIMES | st.lists(st.floats(width=32), max_size=4).map(np.array)).filter(lambda rows: len(rows) > 1))
def test_any_times_give_a_nearest_frame_or_one_fault(frames_s, rows_s):
    try:
        numbers = match_frames(frames_s, rows_s, "top")
    except EpisodeFault as fault:
        assert "timestamp" in str(fault)
    else:
        nearest = np.abs(frames_s - rows_s[:, None]).argmin(axis=1)
        if len(frames_s) == len(rows_s):
            assert numbers.tolist() == list(range(len(rows_s)))
            assert np.ptp(np.diff(frames_s)) < 1e-9 or np.abs(numbers - nearest).max() <= 1
        else:
            assert np.abs(frames_s[nearest] - rows_s).max() < np.median(np.diff(rows_s)) / 2
            np.testing.assert_allclose(
                np.abs(frames_s[numbers] - rows_s), np.abs(frames_s[nearest] - rows_s), atol=1e-9
            )


def test_a_slower_camera_is_named():
    with pytest.raises(EpisodeFault, match="top has 15 frames a second, and the rows' rate is 30"):
        match_frames(np.arange(20) / 15, np.arange(40) / 30, "top")


def test_rows_cut_from_a_log_take_their_frames_with_them(tmp_path):
    made, kept = logs.episodes([12]), [1, 2, 3, 8, 9, 10, 11]
    robot = logs.lerobot_v2(tmp_path, made)
    logs.pq.write_table(logs.pq.read_table(table := next(robot.rglob("*.parquet"))).take(kept), table)
    (robot / "meta/episodes.jsonl").write_text('{"episode_index": 0, "length": 7}')
    dataset = hijp.import_dataset(robot, tmp_path / "out", image_size=(32, 48))
    np.testing.assert_allclose(dataset.frames, made[0]["pixels"][kept], atol=4)
    assert "timestamps skip steps in 1 episodes" in dataset.metadata.notes[0]


def relist(robot, changes):
    rows = logs.pq.read_table(robot / LISTING).to_pylist()
    for episode, change in changes.items():
        rows[episode] |= {key.replace("video", f"videos/{logs.CAMERA}"): value for key, value in change.items()}
    logs.pq.write_table(logs.pa.Table.from_pylist(rows), robot / LISTING)


@pytest.mark.parametrize(
    ("changes", "kept", "message"),
    [
        ({2: {"data/file_index": 0}, 0: {"data/file_index": 7}}, [0, 1, 2], "wrong data file"),
        ({1: {"video/file_index": None}}, [0, 2], "lists no videos"),
        ({1: {"video/from_timestamp": 0.5, "video/to_timestamp": 1.2}}, [2], "overlap those of episode 1"),
        ({1: {"video/to_timestamp": 1.5}}, [0, 2], "has 3 frames, not 7"),
        (
            {
                1: {"video/from_timestamp": 1.7, "video/to_timestamp": 2.4},
                2: {"video/from_timestamp": 2.4, "video/to_timestamp": 3.3},
            },
            [0],
            "stale",
        ),
    ],
)
def test_a_stale_listing(tmp_path, changes, kept, message):
    relist(robot := logs.lerobot_v3(tmp_path, made := logs.episodes()), changes)
    dataset = hijp.import_dataset(robot, tmp_path / "out", image_size=(32, 48), skip_faulty=True)
    assert dataset.source_numbers.tolist() == kept and message in dataset.metadata.notes[0]
    np.testing.assert_allclose(dataset.frames, logs.joined([made[each] for each in kept])["pixels"], atol=4)


def retime(robot, rate_hz):
    for path in robot.glob("data/*/*.parquet"):
        table = logs.pq.read_table(path)
        times = logs.pa.array(table["frame_index"].to_numpy() / rate_hz)
        logs.pq.write_table(table.set_column(table.column_names.index("timestamp"), "timestamp", times), path)


@pytest.mark.parametrize(
    ("rate_hz", "span_s", "episodes", "said"),
    [
        (10, lambda rows: (rows - 1) / 10, [0, 1, 2], "time of an episode's last frame"),
        (10, lambda rows: (rows - 1) / 10, [0, 2], "time of an episode's last frame"),
        (8, lambda rows: rows / 10, [0, 1, 2], "clock drifts"),
        (8, lambda rows: (rows - 1) / 10, [0, 1, 2], "clock drifts"),
        (8, lambda rows: (rows - 1) / 8, [0, 1, 2], "clock drifts"),
        (12, lambda rows: rows / 12, [0, 1, 2], "clock drifts"),
    ],
)
def test_inclusive_ends_and_drifting_clocks(tmp_path, rate_hz, span_s, episodes, said):
    robot, starts_s = logs.lerobot_v3(tmp_path, made := logs.episodes()), (0, 1.2, 1.9)
    retime(robot, rate_hz)
    relist(robot, {n: {"video/to_timestamp": starts_s[n] + span_s(logs.LENGTHS[n])} for n in range(3)})
    logs.pq.write_table(logs.pq.read_table(robot / LISTING).take(episodes), robot / LISTING)
    dataset = hijp.import_dataset(robot, tmp_path / "out", image_size=(32, 48))
    np.testing.assert_allclose(dataset.frames, logs.joined([made[n] for n in episodes])["pixels"], atol=4)
    assert said in " ".join(dataset.metadata.notes) and dataset.metadata.rate_hz == rate_hz


def test_an_inclusive_end_does_not_borrow_the_next_episodes_frame(tmp_path):
    relist(robot := logs.lerobot_v3(tmp_path, logs.episodes()), {0: {"video/to_timestamp": 1.1}})
    relist(robot, {1: {"video/from_timestamp": 1.1, "video/to_timestamp": 1.8}})
    with pytest.raises(hijp.HijpError, match=r"In episode 0.*has 11 frames, not 12"):
        hijp.import_dataset(robot, tmp_path / "out")


def test_a_real_robots_video_may_end_a_little_early(tmp_path):
    robot = logs.real_robot(tmp_path, made := logs.episodes())
    logs.video(robot / "videos/0/0.mp4", made[0]["pixels"][:10].repeat(3, axis=0)[:-2], 30)
    shutil.rmtree(robot / "videos/1")
    dataset = hijp.import_dataset(robot / "replay_buffer.zarr", tmp_path / "out")
    assert (dataset.index["frames"].tolist(), dataset.metadata.origin["fps"]) == ([10, 9], 10)


def test_a_video_stored_rotated_is_turned_upright(tmp_path):
    made = logs.episodes([3])
    made[0]["pixels"][:, :16] = 255
    path = next((robot := logs.lerobot_v2(tmp_path, made)).rglob("*.mp4"))
    content = path.read_bytes()
    matrix = content.index(b"tkhd") + 44
    clockwise = np.array([0, 1 << 16, 0, -1 << 16, 0, 0, 0, 0, 1 << 30], ">i4").tobytes()
    path.write_bytes(content[:matrix] + clockwise + content[matrix + 36 :])
    frames = hijp.import_dataset(robot, tmp_path / "out", image_size=(48, 32)).frames
    assert np.abs(frames.astype(int) - np.rot90(made[0]["pixels"], -1, axes=(1, 2))).mean() < 4


@pytest.mark.parametrize(("shape", "size"), [((480, 640), 64), ((480, 640), (72, 96)), ((101, 75), 16), ((40, 20), 32)])
def test_video_frames_shrink_as_live_ones_do(shape, size):
    frame = np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8)
    gaps = np.abs(shrink(frame, size).astype(int) - resize(frame[None], size)[0])
    assert gaps.max() <= 1 and gaps.mean() < 0.02
