"""The parts of stitching, each on a problem with a known answer, and then together."""

import itertools

import numpy as np
import pytest
import torch

import hijp
from hijp.methods.hijp_plus import HijpPlus
from hijp.nets.guide import Guide
from hijp.nets.moments import ColourMoments
from hijp.nets.peaks import Answers, Peaks
from hijp.nets.routes import Routes
from hijp.nets.things import Things, apart
from hijp.planning.stitched import Memory
from hijp.training.moves import MoveTable

SMALL = {"thing_size": 3, "things_steps": 30, "mover_steps": 30, "mover_width": 16, "mover_peaks": 2}
SMALL |= {"subgoal_peaks": 2, "subgoal_steps": 10, "landmarks": 12, "mover_motion": True, "move_chunks": 4}
SMALL |= {"guided_things": True, "guide_steps": 10, "poser_width": 8, "poser_steps": 10}
SMALL |= {"retreats": True, "second_look": True}


def fit(network, loss, steps):
    optimiser = torch.optim.Adam(network.parameters(), 1e-2)
    for _ in range(steps):
        optimiser.zero_grad()
        loss().backward()
        optimiser.step()


def test_the_code_keeps_a_thing_that_rests_and_drops_an_arm_that_does_not():
    torch.manual_seed(0)
    mixing, things = torch.linalg.qr(torch.randn(4, 4)).Q, Things(4, 2, 16)

    def windows():
        jumps = torch.randn(64, 4, 2) * (torch.rand(64, 4, 1) < 0.2)
        return torch.cat([torch.randn(64, 1, 2) + jumps.cumsum(1), torch.randn(64, 4, 2)], -1) @ mixing

    fit(things, lambda: things.loss(windows()), 150)
    scenes, step = torch.randn(200, 4), torch.randn(200, 4)
    thing, arm = (
        apart(things(scenes @ mixing), things((scenes + step * torch.tensor(part)) @ mixing)).median()
        for part in ([1, 1, 0, 0], [0, 0, 1, 1])
    )
    assert thing > 10 * arm


def test_the_guide_sets_scenes_apart_by_what_the_robot_did_and_not_by_what_is_slow():
    torch.manual_seed(0)
    guide, generator = Guide(2, 2, 1, 16), torch.Generator().manual_seed(0)

    def loss():
        """Two things move once each. The actions show only where the first went."""
        before, after = torch.randn(2, 128, 1, 2)
        latents = torch.cat([before, after.expand(-1, 24, -1)], 1)
        return guide.loss(latents, (after - before)[..., :1].expand(-1, 4, -1), generator)

    fit(guide, loss, 150)
    scenes = torch.randn(200, 2)
    first, second = (apart(guide(scenes), guide(scenes + step)).median() for step in torch.eye(2))
    assert first > 3 * second


def test_a_head_with_peaks_takes_the_likelier_way_and_then_the_other_but_never_their_mean():
    torch.manual_seed(0)
    head, question = Peaks(1, 8, 1, 2, 1), torch.zeros(100, 1)
    ways = torch.tensor([1.0] * 70 + [-1.0] * 30)
    fit(head, lambda: (answers := head(question)).loss((answers.values[..., 0] - ways[:, None]).abs()), 150)
    np.testing.assert_allclose(head(question[:2]).ranked(torch.tensor([0, 1])).detach(), [[1], [-1]], atol=0.1)


def test_the_loss_of_one_peak_is_its_error():
    errors = torch.tensor([[0.2], [0.6]])
    assert Answers(torch.zeros(2, 1, 3), torch.zeros(2, 1)).loss(errors).item() == pytest.approx(0.4)


def test_a_move_ends_once_things_have_changed_and_rest_and_never_in_the_next_episode():
    codes = torch.tensor([0, 0, 0, 1, 2, 3, 3, 3, 3, 3, 9, 9, 9.0])[:, None]
    table = MoveTable(codes, np.repeat([9, 12], [10, 3]), hop=1, tolerance=0.1, most_chunks=20)
    assert table.ends.tolist() == [6] * 5 + [9] * 5 + [12] * 3


def lights_out():
    """The 16 scenes of four lights in a row, each switched with the one after it, and every move between them."""
    scenes = torch.tensor(list(itertools.product((0.0, 1.0), repeat=4)))
    presses = torch.eye(4) + torch.eye(4).roll(1, 1).triu()
    before = scenes.repeat_interleave(4, 0)
    return before, (before + presses.repeat(16, 1)) % 2, presses


def test_routes_join_moves_into_the_shortest_way_even_where_it_first_leads_away():
    before, after, presses = lights_out()
    routes = Routes(16, 4)
    routes.survey(before, after, torch.ones(len(before)))
    for needed in itertools.product((0.0, 1.0), repeat=4):
        goal, scene, moves = (torch.tensor([needed]) @ presses) % 2, torch.zeros(1, 4), 0
        while (scene != goal).any() and moves < 9:
            following = routes(scene, goal)
            assert ((following + scene) % 2 == presses).all(1).any()
            scene, moves = following, moves + 1
        assert moves == sum(needed)


def test_routes_avoid_a_slow_move_and_head_straight_for_a_goal_with_no_way():
    a, b, c, island = torch.eye(4)
    routes = Routes(4, 4)
    routes.survey(torch.stack([a, b, a, island]), torch.stack([b, c, c, island]), torch.tensor([5, 5, 12, 5]))
    assert routes(torch.stack([a, a]), torch.stack([c, 0.9 * island])).tolist() == [b.tolist(), (0.9 * island).tolist()]


def test_a_tiles_moments_are_those_of_its_own_pixels():
    torch.manual_seed(0)
    tiled, plain, pixels = ColourMoments(12, 2, tiles=3), ColourMoments(4, 2), torch.rand(5, 3, 12, 12)
    plain.mix = tiled.mix
    own = tiled(pixels).reshape(5, 2, 3, 3, -1)[:, :, 1, 2]
    torch.testing.assert_close(own.flatten(1), plain(pixels[:, :, 4:8, 8:]))


def test_a_threshold_lets_a_small_bright_thing_outweigh_a_wide_faint_one():
    torch.manual_seed(0)
    pixels = torch.zeros(8, 3, 16, 16)
    pixels[:, 0, :, :8], pixels[:, 0, 0, 15] = 0.1, 1
    centroids = []
    for thresholds in (False, True):
        moments = ColourMoments(16, 1, thresholds)
        moments.calibrate(pixels)
        centroids.append(moments(pixels)[0, 0].item() / 3)
    assert centroids[0] < 0 < 0.9 < centroids[1]


@pytest.mark.parametrize("change", [{"clock_width": 0}, {"predictor": "transformer"}, {"thing_size": 0}])
def test_settings_that_rule_stitching_out_leave_its_stages_out(change):
    assert "mover_steps" in HijpPlus.configure("cpu", "pusht", {}).stage_steps()
    assert "mover_steps" not in HijpPlus.configure("cpu", "pusht", change).stage_steps()


def test_things_thrown_far_off_get_the_movers_full_care_again():
    planner, goal = hijp.load("pusht").planners["stitched"], torch.zeros(2, 6)
    tired = Memory(*torch.zeros(2, planner.memory_size).split(planner._columns, 1))._replace(
        things=torch.tensor([[0.1], [1.0]]).expand(2, 6), tries=torch.full((2, 1), 60.0)
    )
    after, _ = planner._take_turns(tired, goal, torch.ones(2, 1, dtype=torch.bool), torch.zeros(2, 17), None)
    assert after.tries.tolist() == [[60], [0]]


@pytest.mark.slow
@pytest.mark.parametrize(("task", "direct", "least"), [("tworoom", "paced", 39), ("pusht", "checked", 33)])
def test_shipped_models_reach_goals_that_their_direct_planners_miss(task, direct, least):
    stitched, alone = (
        hijp.evaluate(task, goals="any", planner=each, episodes=40, split="validation")["tiers"]["any"]["successes"]
        for each in (None, direct)
    )
    assert alone < stitched >= least
