import shutil

import numpy as np
import pytest
from PIL import Image

import hijp
from hijp.cli.printing import print_record
from hijp.data import seen
from hijp.evaluation.problems import draw_problems
from hijp.evaluation.rollout import Replay, roll_out
from hijp.evaluation.summary import jerk
from hijp.evaluation.tiers import TIERS
from hijp.results.intervals import success_interval, wilson_interval
from hijp.tasks.base import Trajectory

TASK = hijp.make_task("tworoom", 32)


def walk(steps, speed=2.0):
    """An episode straight down the left room."""
    states = np.stack([np.full(steps + 1, 50.0), 25 + speed * np.arange(steps + 1)], 1)
    return Trajectory(states, np.tile([0, speed / 5], (steps, 1)), group=steps)


@pytest.mark.parametrize("tier", TIERS.values())
def test_an_episode_of_k_plus_one_frames_holds_exactly_one_problem(tier):
    offset = tier.goal_offset_steps
    problems = draw_problems(TASK, {7: walk(offset), 8: walk(offset - 1)}, tier, 50, 0, skip_solved=True)
    assert (problems.episodes.tolist(), problems.start_steps.tolist()) == ([7], [0])
    assert problems.goals.tolist() == [[50, 25 + 2 * offset]]


def test_a_tier_longer_than_every_episode_gives_one_error(model, tworoom_data):
    for data in (tworoom_data, None):
        with pytest.raises(hijp.HijpError, match=r"needs an episode of 150 steps.*has 100"):
            hijp.evaluate(model, data, tiers=["easy", 150], episodes=2)


@pytest.mark.parametrize(("skip_solved", "count"), [(True, 10), (False, 40)])
def test_solved_starts_are_counted_and_left_out_when_asked(skip_solved, count):
    problems = draw_problems(TASK, {0: walk(19), 1: walk(39, speed=0)}, TIERS["easy"], 99, 0, skip_solved=skip_solved)
    assert (len(problems), problems.solved_at_start_share) == (count, 0.75)


def test_each_protocol_draws_from_its_split(model, tworoom_data):
    splits = hijp.open_dataset(tworoom_data).splits
    for options, episodes in (
        ({}, splits.test),
        ({"split": "validation"}, splits.validation),
        ({"protocol": "paper"}, splits.train),
    ):
        tier = hijp.evaluate(model, tworoom_data, planner="still", tiers=["easy"], episodes=60, **options)["tiers"][
            "easy"
        ]
        assert set(tier["outcomes"]["episode"]) <= set(episodes.tolist())
        assert tier["successes"] == (round(60 * tier["solved_at_start_share"]) if "protocol" in options else 0)


def test_every_planner_gets_the_same_problems(model, tworoom_data):
    def hard(planner, episodes):
        return hijp.evaluate(model, tworoom_data, planner=planner, episodes=episodes, tiers=["hard"])["tiers"]["hard"]

    inverse, replay, fewer = hard("inverse", 20), hard("replay", 20), hard("random", 5)
    assert inverse["problems_hash"] == replay["problems_hash"] != fewer["problems_hash"]
    assert fewer["outcomes"]["start_step"] == inverse["outcomes"]["start_step"][:5]
    assert replay["successes"] == 20


@pytest.mark.parametrize(
    ("budget", "success", "steps"), [(17, [True, True, False], [0, 17, 17]), (16, [True, False, False], [0, 16, 16])]
)
def test_success_counts_at_any_step_within_the_budget_and_no_later(model, budget, success, steps):
    starts, goals = np.full((3, 2), 50.0), np.array([[50, 55.0], [50, 150], [50, 200]])
    actions = np.tile([0.0, 1.0], (3, 30, 1))
    rollouts = roll_out(TASK, model, lambda _: Replay(actions), starts, goals, budget)
    assert (rollouts.success.tolist(), rollouts.steps.tolist()) == (success, steps)
    assert (~np.isnan(rollouts.latent_distances)).sum(1).tolist() == [1, 5, 5]


def test_an_actor_sees_the_present_picture_at_each_chunk_boundary(model):
    seen = []

    class Watching(Replay):
        def __call__(self, observation):
            seen.append(observation)
            return super().__call__(observation)

    actions = np.tile([0.0, 1.0], (1, 11, 1))
    rollouts = roll_out(TASK, model, lambda _: Watching(actions), np.array([[50.0, 50]]), np.array([[200.0, 200]]), 11)
    np.testing.assert_array_equal(np.concatenate(seen[::5]), TASK.render(rollouts.states[0, ::5]))


def test_fresh_problems_are_announced_and_new(model, tworoom_data, caplog):
    record = hijp.evaluate(model, episodes=12)
    assert "fresh problems" in caplog.text and record["problems"] == {"source": "fresh"}
    assert [tier["episodes"] for tier in record["tiers"].values()] == [12] * 4
    trained_on = {f"{group:016x}" for group in hijp.open_dataset(tworoom_data).index["group"].tolist()}
    assert not trained_on & set(record["tiers"]["easy"]["outcomes"]["group"])


def test_training_data_that_was_rounded_otherwise_is_not_trusted_to_be_held_out(model, tworoom_data, tmp_path, caplog):
    hijp.evaluate(model, tworoom_data, episodes=1, tiers=["easy"])
    assert "near copies" not in caplog.text
    copy = shutil.copytree(tworoom_data, tmp_path / "copy")
    np.nextafter(np.fromfile(copy / "actions.bin", "<f4"), np.float32(0)).tofile(copy / "actions.bin")
    hijp.evaluate(model, copy, episodes=1, tiers=["easy"])
    assert "near copies" in caplog.text


def test_the_record_and_the_video_are_written_and_not_overwritten(model, tworoom_data, tmp_path):
    options = {"episodes": 3, "out": tmp_path / "record.json", "video": tmp_path / "clips.gif"}
    record = hijp.evaluate(model, tworoom_data, **options)
    assert hijp.load_record(options["out"])["tiers"] == record["tiers"]
    assert record["tiers"]["hard"]["outcomes"]["latent_progress"][0][0] == 1
    with Image.open(options["video"]) as video:
        assert video.n_frames > 5
    with pytest.raises(hijp.HijpError, match="--overwrite"):
        hijp.evaluate(model, tworoom_data, **options)


def test_jerk_is_the_mean_norm_of_second_differences():
    assert jerk(np.array([[0, 0], [0, 0], [3, 4], [6, 8]])) == 2.5
    assert jerk(np.zeros((2, 2))) is None


def test_intervals_widen_when_problems_share_groups():
    assert wilson_interval(50, 100) == pytest.approx((0.4038, 0.5962), abs=1e-4)
    success = np.arange(100) < 50
    assert success_interval(success, np.arange(100)) == wilson_interval(50, 100)
    assert success_interval(success, np.arange(100) // 10) == pytest.approx((0.2, 0.8))
    assert success_interval(np.ones(100, bool), np.arange(100) // 10) == pytest.approx((0.963, 1), abs=1e-3)


def test_held_out_problems_avoid_the_groups_that_the_model_trained_on(model, tworoom_data, tmp_path):
    source = hijp.open_dataset(tworoom_data)
    with hijp.DatasetWriter(tmp_path, image_size=32, task="tworoom", frame_stride_steps=5) as writer:
        for group, number in enumerate([*source.splits.train[:3], source.splits.test[0], *source.splits.train[3:19]]):
            episode = source.episode(number)
            first = episode.frame_steps[0]
            group = 10 * group + [9, 9, 9, 9, 8, *[0] * 15][group]
            writer.add_episode(
                episode.frames, episode.actions, states=episode.states, group=group, first_frame_step=first
            )
    model = hijp.Model(model.method, model.training | {seen.KEY: seen.describe_seen([source])})
    record = hijp.evaluate(model, tmp_path, planner="still", tiers=["easy"], episodes=20)
    assert set(record["tiers"]["easy"]["outcomes"]["episode"]) == {3}
    with pytest.raises(hijp.HijpError, match="trained on every validation episode"):
        hijp.evaluate(model, tmp_path, split="validation")


def test_a_task_s_stricter_figure_stands_beside_the_standard_one(model, tworoom_data, monkeypatch, capsys):
    monkeypatch.setattr(type(TASK), "stricter_test", "the goal is on the left")
    monkeypatch.setattr(type(TASK), "meets_stricter_test", lambda self, states, goals: goals[:, 0] < 112)
    record = hijp.evaluate(model, tworoom_data, planner="replay", tiers=["easy"], episodes=20)
    tier, dataset = record["tiers"]["easy"], hijp.open_dataset(tworoom_data)
    starts = zip(tier["outcomes"]["episode"], tier["outcomes"]["start_step"], strict=True)
    left = [dataset.episode(number).states[step + 10, 0] < 112 for number, step in starts]
    assert tier["outcomes"]["strict_success"] == left and 0 < tier["strict"]["successes"] == sum(left) < 20
    print_record(record)
    assert f"{5.0 * sum(left)} (" in capsys.readouterr().out
