"""The offline measures, on a log whose right answers are known and with planners whose habits are known."""

from types import SimpleNamespace

import numpy as np
import pytest

import hijp
from hijp.evaluation.joints import measure_joints
from hijp.evaluation.log_floors import FloorData, guess_chunks
from hijp.evaluation.measures import _from_other_groups, measure
from hijp.evaluation.recordings import Viewer, Windows
from hijp.evaluation.verdict import is_fit_for_robot, verdict

K, STEPS = 4, 40


def write_log(folder, *, positions=True, labels=(None,), mask=None):
    """One joint that moves at a steady speed, of ±1 or ±2 by episode, and pictures whose level is its position."""
    rng = np.random.default_rng(0)
    with hijp.DatasetWriter(folder, image_size=16, chunk_steps=K) as writer:
        for number in range(20):
            joint = rng.integers(90, 160) + [1, -1, 2, -2][number % 4] * np.arange(STEPS + 1.0)[:, None]
            frames = np.broadcast_to(joint[:, None, None], (STEPS + 1, 16, 16, 3)).astype(np.uint8)
            own = {"label": labels[number % len(labels)], "intervention": mask if number == 0 else None}
            writer.add_episode(frames, joint[1:], positions=joint if positions else None, group=number, **own)
    return hijp.open_dataset(folder)


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return write_log(tmp_path_factory.mktemp("log"))


def level(pictures):
    return pictures.mean((-3, -2, -1))


class Watcher:
    """A controller that has `reached` within so many levels of its goal, and holds on the pictures that it `fears`."""

    def __init__(self, goal, within, fears):
        self.goal, self.within, self.fears = goal, within, fears

    def __call__(self, picture, **readings):
        self.reached = None if self.within is None else bool(abs(level(picture) - level(self.goal)) <= self.within)
        self.hold_reason = "it is afraid" if self.fears(picture) else None


def measured(log, speed_of, disturb=None, past_steps=0, held=True, within=0, fears=lambda picture: False, goals=()):
    """The measures of a model that moves at `speed_of(the goal's level less the observation's, past actions)`."""

    def plan(observation, goal, planner, *, seed, position=None, past_actions=None, **options):
        speed = speed_of(level(goal) - level(observation), past_actions).reshape(len(goal), 1, -1)
        start = level(observation)[:, None] if position is None else position
        reached = None if within is None else np.abs(level(goal) - level(observation)) <= within
        actions = start[:, None] + speed * np.arange(1, K + 1)[:, None]
        return SimpleNamespace(actions=actions, execute_steps=K, reached=reached)

    size = log.metadata.action_size
    model = SimpleNamespace(
        spec=SimpleNamespace(task=None, image_size=16, past_steps=past_steps, actions=SimpleNamespace(chunk_steps=K)),
        plan=plan,
        engine=SimpleNamespace(streams=SimpleNamespace(speeds=np.full(size, not held))),
        encode=lambda pictures: level(pictures)[:, None],
        controller=lambda goal, planner, seed: Watcher(goal, within, fears),
        typical_goal=np.array(log.episode(0).frames[-1]),
        goals=dict(goals),
    )
    model.for_datasets = model
    viewer, windows = Viewer(model, log, "", 0, disturb), Windows.spanning(log, np.arange(8), 5 * K, 1000, 0)
    floor_data = FloorData(log, np.arange(8, 16), np.arange(16, 20))
    joints = measure_joints(log, floor_data.train, viewer.speeds)
    measures = measure(viewer, windows, 5 * K, floor_data, np.ones(size), joints)
    return measures, " ".join(verdict(measures, disturb, log.positions is not None))


def seeker(distance, past):
    return np.clip(distance / np.where(np.abs(distance) > 2 * K, 5 * K, K), -2, 2)


def test_windows_cover_every_moment_with_an_action_before_and_a_frame_ahead(log):
    windows = Windows.spanning(log, np.array([3, 5]), 8, 1000, 0)
    assert windows.steps.tolist() == 2 * list(range(1, STEPS - 7))
    assert np.bincount(Windows.spanning(log, np.array([3, 5]), 8, 10, 1).episodes).tolist() == [0, 0, 0, 5, 0, 5]
    np.testing.assert_array_equal(log.frames[windows.later(8).frame_rows][:, 0, 0, 0], windows.actions(7, 8).ravel())
    assert not Windows.spanning(log, np.array([3]), STEPS, 10, 0)


def test_a_model_that_follows_its_goal(log):
    measures, words = measured(log, seeker)
    errors = {name: each["value"] for name, each in measures["errors"].items()}
    assert errors["model"] == 0 and errors["model_with_other_goal"] > 1
    assert errors["hold_still"] == errors["repeat_last"] == pytest.approx(1.5 * 2.5)
    assert errors["ridge_with_past"] < 0.5 < errors["look_up"]
    assert measures["joints"]["errors"]["hold_still"] == [pytest.approx(3.75)]
    assert measures["weighted"]["errors"]["hold_still"]["value"] == pytest.approx(3.75 / 78), "78 is the travel"
    assert (measures["rest"]["distance"], measures["join"]["distance"], measures["join"]["limit"]) == (0, 2, 2)
    for said in ("beats every floor", "It uses its goal", "It rests", "join smoothly"):
        assert said in words
    assert is_fit_for_robot(measures) and "camera" not in words and "on 0.0% of 328 held-out steps" in words


def test_several_labels_are_judged_one_by_one_and_toward_their_own_goals(tmp_path):
    labels = [*("up", "down") * 4, *("up", "down") * 5, "up", "rare\n"]
    log = write_log(tmp_path, labels=labels, mask=np.arange(STEPS) >= 10)
    assert Windows.spanning(log, np.array([0]), K, 1000, 0).steps.min() == 10
    goals = {"up": np.full((16, 16, 3), 255, np.uint8), "down": np.zeros((16, 16, 3), np.uint8)}
    measures, words = measured(log, seeker, goals=goals)
    rows = measures["weighted"]["labels"]
    assert [row["episodes"] for row in rows.values()] == [4, 4, 0]
    assert all(rows[label]["toward_another_label"] > 4 * rows[label]["toward_its_goal"] for label in goals)
    assert "It uses its goal: another label's goal" in words and "for 2 of 2 labels" in words
    assert "judges 1 of 3 labels, such as 'rare\\n'" in words
    arrival = measures["arrival"]
    assert (arrival["own_goal"]["on_time"], arrival["typical_goal"]["never"]) == (7, 7), (
        "The corrected one is left out."
    )
    windows = Windows.spanning(log, np.arange(8), K, 100, 0)
    (others,) = _from_other_groups([windows], 0)
    assert (others.label_numbers == windows.label_numbers).all() and (others.groups != windows.groups).all()


def test_a_model_that_ignores_its_goal(log):
    measures, words = measured(log, lambda distance, past: np.full(len(distance), 3.0))
    assert all(said in words for said in ("loses to hold still", "Record more", "little use", "not rest", "a jump"))
    assert not is_fit_for_robot(measures) and "do not put it on a robot" in words


def test_a_jump_from_the_start_alone_is_found(log):
    def lunger(distance, past):
        return np.where(np.abs(distance) > 10 * K, 9, seeker(distance, past))

    measures, words = measured(log, lunger)
    assert (measures["start"]["distance"], measures["join"]["beyond"]) == (9, 0)
    assert "smoothly" not in words and "puts a[0] 9 from the robot, where the log keeps within 4" in words


def test_a_creep_that_one_chunk_would_hide_is_no_rest(log):
    def creeper(distance, past):
        return np.where(distance == 0, 0.1, seeker(distance, past))

    assert "Stop the robot yourself" in measured(log, creeper, within=-1)[1]
    measures, words = measured(log, creeper)
    assert "keeps the robot still in the 40 where" in words and "yourself" not in words
    assert measures["rest"]["distance"] == pytest.approx(0.1 * 10 * K, abs=1e-3)
    assert "does not rest" in words and "a[0] drifts by 4 within 40 steps" in words


def test_a_steady_command_is_never_called_rest_unless_it_is_known_to_be_a_position(tmp_path):
    log = write_log(tmp_path, positions=False)
    assert "gets a speed of" in measured(log, seeker, held=False)[1]
    words = measured(log, seeker)[1]
    assert "no rest if that is a speed" in words and "It rests" not in words


@pytest.mark.parametrize(("within", "counts"), [(0, (8, 0, 0)), (15, (4, 4, 0)), (-1, (0, 0, 8))])
def test_arrival_is_on_time_early_or_never(log, within, counts):
    measures, words = measured(log, seeker, within=within)
    own, typical = (measures["arrival"][goal] for goal in ("own_goal", "typical_goal"))
    assert (own["on_time"], own["early"], own["never"]) == counts
    assert typical["on_time"] < 7 and "`reached` comes on time." not in words
    assert ("on time only toward an episode's own" if within == 0 else "Do not rely on `reached`") in words


def test_a_model_with_no_arrival_and_a_guard_that_holds(log):
    words = measured(log, seeker, within=None, fears=lambda picture: level(picture) > 150)[1]
    share = np.mean(log.positions[: 8 * (STEPS + 1)] > 150)
    assert "cannot tell when it has arrived" in words and f"on {share:.1%} of 328" in words and "it is afraid" in words


def write_robot(folder, shown=lambda arm: arm):
    """An arm in radians, a hand of 0 to 250 units that the camera misses, and two joints that are parked."""
    rng = np.random.default_rng(0)
    with hijp.DatasetWriter(
        folder, image_size=16, chunk_steps=K, action_names=["arm", "hand", "left", "idle"]
    ) as writer:
        for number in range(20):
            arm, hand = (np.linspace(0, 1, STEPS + 1)[:: (-1) ** turns] for turns in (number, number // 2))
            parked = [0.7 + 0.002 * arm, rng.normal(0, 0.002, STEPS + 1)]
            joints = np.stack([arm, 250 * hand, *parked], 1)
            frames = np.broadcast_to(40 * shown(arm)[:, None, None, None], (STEPS + 1, 16, 16, 3))
            writer.add_episode(frames.round().astype(np.uint8), joints[1:], positions=joints, group=number)
    return hijp.open_dataset(folder)


def test_each_joint_is_weighed_and_limited_by_its_own_travel(tmp_path):
    robot = write_robot(tmp_path)
    joints = measure_joints(robot, np.arange(20), np.zeros(4, bool))
    assert joints.moves.tolist() == [True, True, False, False]
    assert joints.spans == pytest.approx([0.975, 243.75, 0.975, 0.975])
    arm, hand, *parked = joints.travel / joints.error_scale
    assert arm == pytest.approx(hand) and max(parked) < arm / 1000
    for name, speeds in (("arm", [0.2, 5, 0, 0]), ("left", [0, 5, 0.2, 0])):
        measures, words = measured(robot, lambda distance, past, speeds=speeds: np.tile(speeds, (len(distance), 1)))
        assert f"puts {name} 0.2 from the robot" in words and measures["rest"]["joint"] == name


def test_what_the_camera_misses_is_named_in_place_of_more_episodes(tmp_path):
    def still(distance, past):
        return 0 * distance

    measures, words = measured(write_robot(tmp_path / "whole"), still)
    assert measures["visibility"]["r2"]["arm"] > 0.99 and measures["visibility"]["unseen_share"] == 0
    assert "pictures tell little of hand (" in words and "Record more" not in words
    measures, words = measured(write_robot(tmp_path / "half", lambda arm: arm.clip(0.5)), still)
    assert 0.3 < measures["visibility"]["unseen_share"] < 0.6 and "the picture hardly changes" in words


def test_past_actions_reach_the_model_oldest_first(log):
    def copier(distance, past):
        return 0 * distance if past is None or past.shape[1] < 2 else past[:, -1, 0] - past[:, -2, 0]

    measures, words = measured(log, copier, past_steps=2)
    assert measures["errors"]["model"]["value"] == 3.75
    assert measures["errors"]["model_with_past"]["value"] == pytest.approx(3.75 / 20), "the first window has too few"
    assert "does not rest" in words, "it rests if it starts afresh, but not as it arrives"


def test_a_disturbance_is_set_beside_the_clean_error(log):
    def timid(distance, past):
        return seeker(distance, past) / 2

    clean, (disturbed, words) = measured(log, timid)[0]["errors"]["model"], measured(log, timid, "light")
    assert disturbed["clean"]["model"]["error"] == clean
    rise = disturbed["clean"]["model"]["rise"]["value"]
    assert rise == pytest.approx(disturbed["errors"]["model"]["value"] / clean["value"] - 1) and rise > 0.1
    assert "Under light" in words


def test_with_no_position_the_floors_read_pictures_and_with_no_lessons_other_episodes(tmp_path):
    windows = Windows.spanning(write_log(tmp_path, positions=False), np.arange(20), K, 200, 0)
    guesses = guess_chunks(windows, None, K, np.ones((1, 1)))
    errors = {name: np.abs(each - windows.actions(0, K)).mean() for name, each in guesses.items()}
    assert "hold_still" not in errors
    assert all(2 < errors[name] < errors["usual_action"] / 3 for name in ("look_up", "ridge"))


def test_a_lead_within_its_interval_is_not_called_a_win(log):
    measures, _ = measured(log, seeker)
    for each in measures["weighted"]["changes"]:
        if each["from"] == "ridge_with_past":
            each["interval"] = [-1.0, 0.1]
    words = " ".join(verdict(measures, None, True))
    assert "too little to be sure of it against ridge" in words and "beats every floor" not in words
