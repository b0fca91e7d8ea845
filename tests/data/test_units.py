from types import SimpleNamespace

import numpy as np
import pytest

import hijp
from hijp.core.recording import Crop, LoggedPosition, Wrap
from hijp.data.mixture import open_datasets
from hijp.data.statistics import data_spec
from hijp.evaluation.offline import open_for
from hijp.training.networks import as_start_expects

JOINTS = ["pan", "roll", "grip"]
RADIANS = np.pi / 180


def write(folder, seed, change=lambda joints: joints, *, force=1, spike=0, order=(0, 1, 2), positions=True, **options):
    """An arm in degrees whose roll lies about 170, with a gripper of 0 to 100 and a force reading."""
    rng, order = np.random.default_rng(seed), list(order)
    options = {"rate_hz": 30, "speeds": "none", "action_names": [JOINTS[joint] for joint in order]} | options
    with hijp.DatasetWriter(folder, image_size=16, cameras=["top"], **options) as writer:
        for episode in range(4):
            waves = np.sin(np.linspace(0, 5, 41)[:, None] + rng.uniform(0, 6, 4))
            joints = change(np.array([10, 170, 50]) + np.array([40, 30, 50]) * waves[:, :3])[:, order]
            joints[7, 0] += spike if episode == 1 else 0
            frames, inputs = np.zeros((41, 16, 16, 3), np.uint8), {"force": force * waves[:, 3:]}
            writer.add_episode(frames, joints[1:], positions=joints if positions else None, inputs=inputs)
    return folder


def joinings(first, second):
    """Each way in which the second log can meet the first: in one run, under --init, and in an evaluation."""
    model = SimpleNamespace(spec=data_spec(hijp.open_dataset(first)), training={"dataset": {"fingerprint": ""}})
    return [
        lambda: open_datasets([first, second]),
        lambda: open_for(model, second),
        lambda: as_start_expects(hijp.open_dataset(second), model),
    ]


@pytest.mark.parametrize("positions", [True, False])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"change": lambda joints: joints * RADIANS}, "units: joint pan goes from -0.5"),
        ({"change": lambda joints: 2048 + joints * 4096 / 360}, "units: joint pan"),
        ({"change": lambda joints: joints * [1, 1, 0.01]}, "units: joint grip"),
        ({"change": lambda joints: joints - [0, 360, 0]}, "units: joint roll goes from -220 to -160 against 140 to"),
        ({"force": 1000}, "units: force 0"),
        ({"rate_hz": 50}, "steps a second: 50.0 against 30.0"),
    ],
)
def test_other_units_and_rates_are_refused(tmp_path, options, message, positions):
    logs = write(tmp_path / "a", 0, positions=positions), write(tmp_path / "b", 1, positions=positions, **options)
    for join in joinings(*logs):
        with pytest.raises(hijp.HijpError, match=f"b differs from .* in its {message}"):
            join()


@pytest.mark.parametrize(
    "options",
    [
        {"change": lambda joints: joints * [1, 1, 0]},
        {"change": lambda joints: joints * [0, 1, 1] + np.random.default_rng(0).normal(0, 0.05, joints.shape)},
        {"change": lambda joints: joints / 4 + [60, 0, 0]},
        {"change": lambda joints: joints * [1, 1e-3, 1] + [0, 170, 0]},
        {"spike": 65535},
        {"rate_hz": 29.97},
        {"rate_hz": None},
    ],
)
def test_another_task_of_the_same_robot_is_accepted(tmp_path, options):
    logs = write(tmp_path / "a", 0), write(tmp_path / "b", 1, **options)
    assert [len(join()) for join in (*joinings(*logs), *joinings(*logs[::-1]))] == [8, 4, 4] * 2


def test_every_pair_is_compared_and_a_user_can_confirm_the_units(tmp_path):
    idle = write(tmp_path / "idle", 0, lambda joints: joints * [1, 1, 0], rate_hz=None)
    usual, small = write(tmp_path / "a", 1), write(tmp_path / "b", 2, lambda joints: joints * [1, 1, 0.01])
    with pytest.raises(hijp.HijpError, match="steps a second"):
        open_datasets([idle, usual, write(tmp_path / "fast", 3, rate_hz=50)])
    with pytest.raises(hijp.HijpError, match="units_confirmed"):
        open_datasets([idle, usual, small])
    path = small / "dataset.json"
    path.write_text(path.read_text().replace('"units_confirmed": false', '"units_confirmed": true'))
    assert open_datasets([idle, usual, small]).metadata.rate_hz == 30


@pytest.mark.parametrize("wraps", [[], [Wrap([0], 360, [-190], [0])]])
def test_an_angle_that_was_unwrapped_a_turn_apart_is_moved(tmp_path, wraps):
    first = write(tmp_path / "a", 0, wraps=[Wrap([1], 360, [170], [0])])
    second = write(tmp_path / "b", 1, lambda joints: joints - [0, 360, 0], order=(1, 0, 2), wraps=wraps)
    expected = hijp.open_dataset(write(tmp_path / "expected", 1)).episode(-1)
    for join in joinings(first, second):
        joined = join()
        assert joined.metadata.wraps == [Wrap([1], 360, [170], [0])]
        np.testing.assert_allclose(joined.episode(-1).actions, expected.actions, atol=1e-4)
        np.testing.assert_allclose(joined.episode(-1).positions, expected.positions, atol=1e-4)
    assert open_datasets([write(tmp_path / "plain", 2), second] if wraps else [second, first]).metadata.wraps


def test_a_rotation_vector_that_was_flipped_is_turned_back(tmp_path):
    def flipped(vectors):
        return vectors * (1 - 360 / np.linalg.norm(vectors, axis=1, keepdims=True))

    first = write(tmp_path / "a", 0, wraps=[Wrap([0, 1, 2], 360, [10, 170, 50], [0, 0, 0])])
    joined = open_datasets([first, write(tmp_path / "b", 1, flipped)])
    expected = hijp.open_dataset(write(tmp_path / "expected", 1)).episode(-1)
    np.testing.assert_allclose(joined.episode(-1).actions, expected.actions, atol=1e-3)


def test_speeds_crops_and_the_position_s_order_agree_or_are_refused(tmp_path):
    crop, logged = Crop(10, 0, 20, 20, 40, 30), LoggedPosition("state", 3, [2, 1, 0], [])
    first = write(tmp_path / "a", 0, speeds="grip", crops={"top": crop}, logged_position=logged)
    same = {"speeds": "grip", "crops": {"top": Crop(20, 0, 40, 40, 80, 60)}, "order": (2, 0, 1)}
    for join in joinings(first, write(tmp_path / "b", 1, **same)):
        assert (join().metadata.speeds, join().metadata.logged_position) == ([False, False, True], logged)
    with pytest.raises(hijp.HijpError, match="same --speeds"):
        open_datasets([first, write(tmp_path / "c", 1, **same | {"speeds": "pan"})])
    *refused, fine_tuning = joinings(first, write(tmp_path / "d", 1, **same | {"crops": {}}))
    assert fine_tuning().metadata.crops == {}
    for join in refused:
        with pytest.raises(hijp.HijpError, match="crop of top"):
            join()
