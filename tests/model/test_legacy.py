"""Stored models that no longer train: what their planner `stitched` does, and what training them says."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch

import hijp
from hijp.evaluation.problems import draw_apart
from hijp.model.legacy.stitched import Memory
from hijp.model.legacy.stitching import Components
from hijp.tasks.registry import make_task

FORMATS = Path(__file__).parents[1] / "formats"


@pytest.fixture(scope="module")
def pusht():
    model = hijp.load("pusht")
    model.use_graphs(False)
    model.planners["moving"] = replace(model.planners["stitched"], direct_chunks=0)
    return model


@pytest.fixture(scope="module")
def pictures():
    task = make_task("pusht")
    return task.render(draw_apart(task, "any", 3, 0, "validation").starts)


def blank(planner, **fields):
    return Memory(*torch.zeros(1, planner.memory_size).split(planner._columns, 1))._replace(**fields)


def test_a_second_look_changes_the_chunks_end_only_where_the_mover_acts_and_the_picture_is_new(pusht, pictures):
    start, later, goal = pictures
    goals, chunks = np.stack([goal, goal, start]), []
    for seen in ([start] * 3, [later, start, later]):
        controller, plans = pusht.controller(goals, "moving"), []
        actions = []
        for step in range(5):
            plans.append(controller.will_replan)
            actions.append(controller(np.stack([start] * 3 if step < 3 else seen)))
        assert plans == [True, False, False, True, False] and controller.will_replan
        chunks.append(np.array(actions))
    assert (chunks[0] != chunks[1]).any(2).T.tolist() == [[False] * 3 + [True] * 2, [False] * 5, [False] * 5]
    assert controller.replans == 3 + 1


def test_the_poser_takes_the_pusher_round_the_block_without_touching_it(pusht):
    task = make_task("pusht")
    start, goal = np.array([[256, 200, 256, 230, 0, 0, 0], [256, 440, 256, 230, 0, 0, 0]], float)[:, None]
    simulator, state = task.simulator(1), start
    simulator.restore(start)
    wanted, space = torch.from_numpy(pusht.encode(task.render(goal))), pusht.spec.actions
    for _ in range(12):
        answers = pusht.method.poser(torch.from_numpy(pusht.encode(task.render(state))), wanted)
        for action in answers.ranked(torch.zeros(1, dtype=torch.long)).detach().numpy().reshape(5, 1, 2):
            state = simulator.step(action * space.scale + space.mean, np.ones(1, bool))
    np.testing.assert_allclose(state[0, 2:5], start[0, 2:5], atol=0.5)
    np.testing.assert_allclose(state[0, :2], goal[0, :2], atol=10)


def test_a_lingering_mover_retreats_for_two_chunks_and_then_tries_again(pusht):
    planner = pusht.planners["stitched"]
    for moves, expected in ((True, [0, 0, 0, 0, 1, 1] * 2), (False, [0] * 12)):
        now, retreats = blank(planner, latent=torch.full((1, 16), 3.0)), []
        for _ in range(12):
            now, retreat = planner._linger(now, torch.tensor([[moves]]))
            retreats.append(retreat.item())
        assert retreats == expected


def test_the_next_move_is_neither_one_that_failed_nor_one_just_undone_nor_a_step_back(pusht):
    here, near, far, target = torch.tensor([1.0, 4.0, 3.0, 5.0])[:, None, None].expand(-1, 1, 6)
    answers = Components(torch.stack([near, far], 1), torch.full((1, 2), 0.5).log())
    planner = replace(pusht.planners["stitched"], proposer=lambda *_: answers)

    def chosen(target, **fields):
        return planner._next_move(blank(planner, things=here, **fields), target)[0, 0].item()

    assert chosen(target, subgoal=near, origin=near) == 4
    assert chosen(target, subgoal=near, age=torch.tensor([[99.0]])) == 3
    assert chosen(target, origin=near, origin_before=here) == 3
    assert chosen(here + 0.5) == 1.5


def test_things_thrown_far_off_get_the_movers_full_care_again(pusht):
    planner, goal = pusht.planners["stitched"], torch.zeros(2, 6)
    tired = Memory(*torch.zeros(2, planner.memory_size).split(planner._columns, 1))._replace(
        things=torch.tensor([[0.1], [1.0]]).expand(2, 6), tries=torch.full((2, 1), 60.0)
    )
    after, _ = planner._take_turns(tired, goal, torch.ones(2, 1, dtype=torch.bool), torch.zeros(2, 17), None)
    assert after.tries.tolist() == [[60], [0]]


@pytest.mark.slow
def test_stitching_reaches_goals_that_the_direct_planner_misses():
    stitched, alone = (
        hijp.evaluate("pusht", goals="any", planner=each, episodes=40, split="validation")["tiers"]["any"]["successes"]
        for each in (None, "checked")
    )
    assert alone < stitched >= 33


@pytest.mark.parametrize(
    "options",
    [
        {"method": "hijp-plus"},
        {"init": FORMATS / "v2" / "stitched"},
        {"init": FORMATS / "v2" / "robust-gcbc", "method": "gcbc"},
    ],
)
def test_training_what_is_retired_names_the_remedy_and_writes_nothing(options, tmp_path):
    with pytest.raises(hijp.HijpError, match=r"no longer train.*leave out --method and --init"):
        hijp.train(FORMATS / "v1" / "dataset", tmp_path / "run", **options)
    assert not (tmp_path / "run").exists()


def test_repeating_the_command_of_a_retired_run_says_the_same(tmp_path):
    run = shutil.copytree(FORMATS / "v2" / "run", tmp_path / "run")
    (run / "run.json").write_text((run / "run.json").read_text().replace('"hijp"', '"hijp-plus"'))
    with pytest.raises(hijp.HijpError, match="no longer train"):
        hijp.train(FORMATS / "v1" / "dataset", run)
