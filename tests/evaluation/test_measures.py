"""The offline measures, on a log whose right answers are known and with planners whose habits are known."""

from types import SimpleNamespace

import numpy as np
import pytest

import hijp
from hijp.evaluation.log_floors import Lessons, guess_chunks
from hijp.evaluation.measures import measure
from hijp.evaluation.recordings import Viewer, Windows
from hijp.evaluation.verdict import verdict

K, STEPS, ONE = 4, 40, np.ones(1)


def write_log(folder, *, positions=True):
    """One joint that moves at a steady speed, of ±1 or ±2 by episode, and pictures whose level is its position."""
    rng = np.random.default_rng(0)
    with hijp.DatasetWriter(folder, image_size=16, chunk_steps=K) as writer:
        for number in range(20):
            joint = rng.integers(90, 160) + [1, -1, 2, -2][number % 4] * np.arange(STEPS + 1.0)[:, None]
            frames = np.broadcast_to(joint[:, None, None], (STEPS + 1, 16, 16, 3)).astype(np.uint8)
            writer.add_episode(frames, joint[1:], positions=joint if positions else None, group=number)
    return hijp.open_dataset(folder)


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    return write_log(tmp_path_factory.mktemp("log"))


def measured(log, speed_of, disturb=None, past_steps=0, held=True):
    """The measures of a model that moves at `speed_of(the goal's level less the observation's, past actions)`."""

    def plan(observation, goal, planner, *, position, seed, past_actions=None):
        speed = speed_of(goal.mean((1, 2, 3)) - observation.mean((1, 2, 3)), past_actions)
        return SimpleNamespace(actions=position[:, None] + speed[:, None, None] * np.arange(1, K + 1)[:, None])

    actions = SimpleNamespace(chunk_steps=K, held_at_rest=[held])
    spec = SimpleNamespace(image_size=16, past_steps=past_steps, actions=actions)
    windows = Windows.spanning(log, np.arange(8), 5 * K, 1000, 0)
    floors = guess_chunks(windows, Lessons(log, np.arange(8, 16), np.arange(16, 20)), K, ONE)
    measures = measure(Viewer(SimpleNamespace(spec=spec, plan=plan), log, "", 0, disturb), windows, 5 * K, floors, ONE)
    return measures, " ".join(verdict(measures, disturb, True))


def seeker(distance, past):
    return distance / np.where(np.abs(distance) > 2 * K, 5 * K, K)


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
    assert [measures["rest"]["model"][each]["value"] for each in ("own_goal", "far_goal")] == [0, 1.5 * (K - 1)]
    assert (measures["join"]["plan"]["value"], measures["join"]["log_95th_percentile"]) == (1.5, 2)
    assert all(each in words for each in ("beats every floor", "It uses its goal", "It rests", "join smoothly"))


def test_a_model_that_ignores_its_goal(log):
    _, words = measured(log, lambda distance, past: np.full(len(distance), 3.0))
    assert all(each in words for each in ("loses to hold still", "Record more", "little use", "not rest", "a jump"))


def test_a_steady_speed_is_no_rest(log):
    def steady(distance, past):
        return 0 * distance

    assert [measured(log, steady, held=held)[0]["rest"]["model"]["ratio"]["value"] for held in (True, False)] == [0, 1]


def test_past_actions_reach_the_model_oldest_first(log):
    def copier(distance, past):
        return 0 * distance if past is None else past[:, 1, 0] - past[:, 0, 0]

    errors = measured(log, copier, past_steps=2)[0]["errors"]
    assert errors["model"]["value"] == 3.75
    assert errors["model_with_past"]["value"] == pytest.approx(3.75 / 20), "only the first window has too few"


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
    guesses = guess_chunks(windows, None, K, ONE)
    errors = {name: np.abs(each - windows.actions(0, K)).mean() for name, each in guesses.items()}
    assert "hold_still" not in errors
    assert all(2 < errors[name] < errors["usual_action"] / 3 for name in ("look_up", "ridge"))


def test_a_lead_within_its_interval_is_not_called_a_win(log):
    measures, _ = measured(log, seeker)
    for each in measures["changes"]:
        if each["from"] == "ridge_with_past":
            each["interval"] = [-1.0, 0.1]
    words = " ".join(verdict(measures, None, True))
    assert "too little to be sure of it against ridge" in words and "beats every floor" not in words
