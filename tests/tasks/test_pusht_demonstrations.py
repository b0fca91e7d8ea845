"""Reading PushT demonstrations, and the replays made from them. Run with -s to see the measured figures."""

import json
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
import zarr

from hijp.core.errors import HijpError
from hijp.core.groups import group_of
from hijp.tasks.base import wrap_angle
from hijp.tasks.pusht import geometry
from hijp.tasks.pusht.replay import ReplaySettings
from hijp.tasks.pusht.task import PushT

pytestmark = pytest.mark.slow

HUMAN = Path(__file__).parents[2].parent / "shared/data/pusht_human.zip"
TASK = PushT()
ROWS = 40
CORNERS = np.array(geometry.BAR + geometry.STEM)


@pytest.fixture(scope="module")
def arrays():
    """Two scripted episodes, laid out as Diffusion Policy stores its demonstrations."""
    episodes = [TASK.rollout(np.random.default_rng(seed)) for seed in (0, 1)]
    states = np.concatenate([states[:ROWS, :5] for states, _ in episodes])
    targets = states[:, :2] + 100 * np.concatenate([actions[:ROWS] for _, actions in episodes])
    ends = np.array([ROWS, 2 * ROWS])
    return {"data/state": states.astype("f4"), "data/action": targets.astype("f4"), "meta/episode_ends": ends}


def write_store(folder, arrays):
    group = zarr.open_group(folder, mode="w", zarr_format=2)
    for name, values in arrays.items():
        group.create_array(name, data=values, chunks=(32, *values.shape[1:]))
    return folder


@pytest.fixture
def store(tmp_path, arrays):
    return write_store(tmp_path / "download/pusht/replay.zarr", arrays)


def zip_up(folder, path, macos=False):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in folder.rglob("*"):
            name = file.relative_to(folder)
            archive.write(file, name)
            if macos and file.is_file():
                archive.writestr(f"__MACOSX/{name.with_name('._' + name.name)}", b"\0\5\26\7")
    return path


def replay(source, index):
    return source.episode(index, np.random.default_rng(index))


def test_every_packaging_gives_the_same_source(store, tmp_path):
    origin = TASK.source(store).origin
    assert origin["demonstrations"] == 2 and tmp_path.name not in json.dumps(origin)
    mac_zip = zip_up(store.parents[1], tmp_path / "mac.zip", macos=True)
    shutil.unpack_archive(mac_zip, tmp_path / "unpacked")
    for path in (store.parent, store.parents[1], zip_up(store, tmp_path / "bare.zip"), mac_zip, tmp_path / "unpacked"):
        assert TASK.source(path).origin == origin


def test_the_origin_tells_contents_and_settings_apart(store, tmp_path, arrays):
    other = write_store(tmp_path / "other.zarr", arrays | {"data/action": arrays["data/action"] + 1})
    assert TASK.source(other).origin["sha256"] != TASK.source(store).origin["sha256"]
    assert TASK.source(store, ReplaySettings(noise_px=1.5)).origin["replay"]["noise_px"] == 1.5


def test_bad_paths_are_refused(store, tmp_path):
    whole = zip_up(store, tmp_path / "whole.zip").read_bytes()
    (tmp_path / "cut.zip").write_bytes(whole[: len(whole) // 2])
    (tmp_path / "empty").mkdir()
    shutil.copytree(store, store.with_name("second.zarr"))
    for name, message in [
        ("absent.zip", "does not exist"),
        ("cut.zip", "truncated"),
        ("empty", "no Diffusion Policy zarr"),
        ("download", "several zarr stores"),
    ]:
        with pytest.raises(HijpError, match=message):
            TASK.source(tmp_path / name)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("data/action/1.0", None, "incomplete"),
        ("data/action/1.0", b"short", "damaged"),
        ("data/state/.zarray", None, "no data/state"),
        ("data/state/.zarray", b"{", "damaged"),
        ("data/state/.zarray", b"{}", "damaged"),
        ("data/state/.zarray", b"[]", "damaged"),
    ],
)
def test_damaged_stores_are_refused(store, file, content, message):
    if content is None:
        (store / file).unlink()
    else:
        (store / file).write_bytes(content)
    with pytest.raises(HijpError, match=message):
        TASK.source(store)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("data/state", lambda states: states[:, :4], "does not hold PushT"),
        ("data/action", lambda targets: targets[1:], "does not hold PushT"),
        ("meta/episode_ends", lambda ends: ends + 1, "episode_ends"),
        ("data/action", lambda targets: np.where(targets == targets[ROWS], np.nan, targets), "Demonstration 1 .* NaN"),
    ],
)
def test_wrong_contents_are_refused(tmp_path, arrays, name, change, message):
    with pytest.raises(HijpError, match=message):
        TASK.source(write_store(tmp_path / "replay.zarr", arrays | {name: change(arrays[name])}))


def test_settings_out_of_range_are_refused():
    with pytest.raises(HijpError, match="noise"):
        ReplaySettings(noise_px=-1)


def test_replays_share_their_demonstrations_group_and_only_the_first_is_faithful(store, arrays):
    source = TASK.source(store)
    assert source.default_episodes == 200
    for index in range(6):
        episode, rows = replay(source, index), np.s_[index % 2 * ROWS : (index % 2 + 1) * ROWS]
        assert episode.group == group_of(arrays["data/action"][rows])
        assert episode.augmented == (index >= 2)
        assert np.allclose(episode.states[:, :5], arrays["data/state"][rows], atol=0.01) == (index < 2)


def test_stored_actions_reproduce_the_stored_states(store):
    source = TASK.source(store)
    episodes = [replay(source, index) for index in range(8)]
    states, actions = (np.stack([getattr(one, name) for one in episodes], axis=1) for name in ("states", "actions"))
    simulator = TASK.simulator(8)
    simulator.restore(states[0])
    assert actions.dtype == np.float32
    assert np.array_equal([simulator.step(action) for action in actions], states[1:])


def test_moving_a_demonstration_keeps_what_it_does_to_the_block(store):
    def effect(states):
        turn = abs(wrap_angle(states[-1, 4] - states[0, 4]))
        return np.linalg.norm(states[-1, 2:4] - states[0, 2:4]), 100 * turn

    source = TASK.source(store, ReplaySettings(noise_px=0))
    expected = effect(replay(source, 0).states)
    assert expected[0] > 20
    for index in range(2, 60, 2):
        states = replay(source, index).states
        assert effect(states) == pytest.approx(expected, abs=1)
        assert np.abs(geometry.block_points(states[:1, 2:5], CORNERS) - 255.5).max() <= 248.5


@pytest.mark.parametrize(("share", "expected"), [(1, 8), (0, 1)])
def test_the_symmetries_all_occur(store, share, expected):
    source = TASK.source(store, ReplaySettings(symmetry_share=share, rotation_rad=0, shift_px=0))
    assert len({tuple(replay(source, index).states[0].round(6)) for index in range(2, 130, 2)}) == expected


def test_each_replay_has_a_noise_scale_of_its_own(store, arrays):
    source = TASK.source(store, ReplaySettings(symmetry_share=0, rotation_rad=0, shift_px=0))
    episodes = [replay(source, index) for index in range(2, 62, 2)]
    scales = [np.std(one.states[:-1, :2] + 100 * one.actions - arrays["data/action"][: ROWS - 1]) for one in episodes]
    assert min(scales) < 1.5 and 4.5 < max(scales) < 7.5


@pytest.mark.skipif(not HUMAN.exists(), reason=f"the human demonstrations are not at {HUMAN}")
def test_human_demonstrations_replay_to_within_a_pixel():
    source = TASK.source(HUMAN)
    errors, speeds = [], []
    for index, demonstration in enumerate(source.demonstrations):
        states = replay(source, index).states
        ends = np.stack([states[-1, :5], demonstration.states[-1]])
        points = np.concatenate([ends[:, None, :2], geometry.block_points(ends[:, 2:], CORNERS)], axis=1)
        errors.append(np.linalg.norm(points[0] - points[1], axis=1).max())
        speeds.extend(np.linalg.norm(np.diff(states[:, :2], axis=0), axis=1))
    close = np.array(errors) < 1
    print(
        f"{close.sum()} of {len(close)} end with the pusher and every corner within 1 px; "
        f"pusher {np.percentile(speeds, [50, 90]).round(1)} px a step (median, 90%)"
    )
    assert close.mean() >= 0.98
