"""Choosing columns, groups, positions and a task."""

import numpy as np
import pytest
from importing import logs

import hijp
from hijp import HijpError
from hijp.cli.main import main
from hijp.core.groups import group_of
from hijp.core.progress import log
from hijp.core.recording import LoggedPosition


@pytest.fixture
def run(tmp_path):
    def import_from(made, write=logs.swm_hdf5, **options):
        return hijp.import_dataset(write(tmp_path, made), tmp_path / "out", image_size=16, overwrite=True, **options)

    return import_from


def test_candidates_are_listed_when_unsure(run):
    made = [
        {
            "obs/top": each["pixels"],
            "obs/wrist": 255 - each["pixels"],
            "action": each["action"],
            "actions": each["state"],
        }
        for each in logs.episodes()
    ]
    with pytest.raises(HijpError, match="Pass --camera one of: obs/top, obs/wrist"):
        run(made)
    with pytest.raises(HijpError, match=r"Pass --action-key .*: action \(3\), actions \(4\)"):
        run(made, camera="wrist")
    with pytest.raises(HijpError, match=r"--action-key joints names no one column .* Choose from: action \(3\)"):
        run(made, camera="wrist", action_key="joints")
    episode = run(made, camera="wrist", action_key="actions[1:3],action").episode(0)
    np.testing.assert_array_equal(episode.frames, made[0]["obs/wrist"][:, :16, :16])
    np.testing.assert_array_equal(episode.actions, np.hstack([made[0]["actions"][:, 1:3], made[0]["action"]])[:-1])


def test_frame_stride_keeps_every_action(run):
    made = logs.episodes()
    episode = run(made, frame_stride_steps=3).episode(1)  # It starts part of the way through a stored chunk.
    assert episode.frame_steps.tolist() == [0, 3, 6] and len(episode.actions) == 6
    np.testing.assert_array_equal(episode.frames, made[1]["pixels"][::3, :16, :16])


def test_sibling_groups(run):
    def partition(made, **options):
        groups = run(made, **options).index["group"].tolist()
        return [groups.index(group) for group in groups]

    made = logs.episodes([3] * 4)
    for episode, person in zip(made, (b"ann", b"bob", b"bob", b"ann"), strict=True):
        episode["person"] = np.array([person] * 3)
    assert partition(made) == [0, 1, 2, 3]
    assert partition(made, group_key="person") == [0, 1, 1, 0]
    assert partition(made, group_size=2, episodes="1-3") == [0, 1, 1]
    made[2]["state"][0] = made[0]["state"][0]
    assert partition(made) == [0, 1, 0, 3]
    assert partition(made, group_size=1) == partition(made, write=logs.lerobot_v3_images) == [0, 1, 2, 3]
    made[1]["state"][0] = made[3]["state"][0] = made[0]["state"][0]
    assert partition(made) == [0, 1, 2, 3]


def test_a_last_action_of_nan_stays_out_of_the_group(run):
    made = logs.episodes([4])
    made[0]["action"][-1] = np.nan
    assert run(made).episode(0).group == group_of(made[0]["action"][:-1])


def test_absolute_positions(run):
    made = logs.episodes()
    assert "state[0:3] does not follow the actions" in run(made, position_key="state[:3]").metadata.notes[0]
    with pytest.raises(HijpError, match="The position state has 4 dimensions, but the actions have 3"):
        run(made, position_key="state")
    for episode in made:
        episode["action"] = episode["state"][:, :3] + 0.1 * episode["action"]
        episode["state"] = np.roll(episode["state"], 1, axis=0)
    assert run(made).metadata.logged_position == LoggedPosition("state", 4, [0, 1, 2], [])
    assert run(made, position_key="none").positions is None
    dataset = run(made, position_key="state[0:3]")
    np.testing.assert_array_equal(dataset.episode(2).positions, made[2]["state"][:, :3])
    np.testing.assert_array_equal(dataset.episode(2).actions, made[2]["action"][:-1])
    assert dataset.metadata.notes == []


def test_pusht_targets_and_velocity_are_recovered(run):
    task = hijp.make_task("pusht", 16)
    states, actions = task.rollout(np.random.default_rng(0))
    targets = np.vstack([states[:-1, :2] + 100.0 * actions.astype(float), [256, 256]])
    made = [{"state": states[:, :5], "action": targets}]
    with pytest.raises(HijpError, match="--rerender"):
        run(made, task="pusht")
    dataset = run(made, task="pusht", rerender=True)
    np.testing.assert_allclose(dataset.actions, actions, atol=1e-6)
    np.testing.assert_allclose(dataset.states[:, 5:], states[:, 5:], atol=1e-3)
    assert np.abs(dataset.frames.astype(int) - task.render(states)).max() <= 1
    assert dataset.episode(0).group == group_of(targets)
    metadata = dataset.metadata
    assert (metadata.task, metadata.render_quality, metadata.angle_names) == ("pusht", "fast", ["block_angle"])
    assert not any("does not reproduce" in note for note in metadata.notes)


def test_the_wrong_task_is_refused_or_doubted(run):
    with pytest.raises(HijpError, match="tworoom has 2 action dimensions, but action has 3"):
        run(logs.episodes(), task="tworoom")
    with pytest.raises(HijpError, match=r"needs states of 2 dimensions.*state \(4\)"):
        run(logs.episodes(), task="tworoom", action_key="action[0:2]")
    states, actions = hijp.make_task("tworoom").rollout(np.random.default_rng(0))
    made = logs.episodes([len(states)])
    made[0] |= {"state": states, "action": np.vstack([actions, [0, 0]])}
    metadata = run(made, task="tworoom").metadata
    assert (metadata.notes, metadata.render_quality, metadata.action_limit) == ([], "reference", 1)
    made[0]["action"] = np.roll(made[0]["action"], 1, axis=0)
    assert "simulator does not reproduce this data" in run(made, task="tworoom").metadata.notes[0]


def test_the_command(tmp_path, capsys, monkeypatch):
    for name in ("handlers", "propagate", "level"):  # The command reconfigures the logger.
        monkeypatch.setattr(log, name, getattr(log, name))
    source, out = logs.swm_hdf5(tmp_path, logs.episodes()), tmp_path / "out"
    more = ["--crop", "pixels=0,0,8,8", "--speeds", "0,2"]
    main(["import", str(source), "--out", str(out), "--episodes", "1,2", "--image-size", "128", *more])
    printed = capsys.readouterr()
    assert printed.out == f"{out}: 2 episodes, 14 steps, 16 frames\n"
    assert "This needs 0.8 MB of disk" in printed.err
    assert "get 0 to stand still: 0, 2." in printed.err and hijp.open_dataset(out).metadata.crops["pixels"].width == 8
    main(["inspect", str(out), "--sheet", str(tmp_path / "sheet.png")])
    assert "episodes: 2" in capsys.readouterr().out and (tmp_path / "sheet.png").exists()
