"""Planners on known linear dynamics: the next latent is the latent plus the chunk."""

from dataclasses import replace

import pytest
import torch

from hijp.model.legacy.horizon import HorizonPlanner
from hijp.planning.base import Bounds, Query
from hijp.planning.cem import CemPlanner
from hijp.planning.floors import RandomPlanner
from hijp.planning.inverse import InversePlanner

BOUNDS = Bounds(-torch.ones(2), torch.ones(2))


def query(*goals, chunks_left=None):
    return Query(torch.zeros(len(goals), 2), torch.tensor(goals), range(len(goals)), chunks_left)


def spread_evenly(latent, goal, chunks_to_go):
    return (goal - latent) / chunks_to_go[..., None]


def test_the_inverse_planner_alternates_head_and_predictor():
    proposal = InversePlanner(lambda z, goal: goal - z, torch.add, BOUNDS)(query([2.5, -1.0]))
    assert proposal.chunks.tolist() == [[[1, -1], [1, 0], [0.5, 0], [0, 0], [0, 0]]]
    assert proposal.latents[0, :, 0].tolist() == [0, 1, 2, 2.5, 2.5, 2.5]
    assert (proposal.execute_chunks, proposal.transitions) == (5, 5)


def test_cem_reaches_each_goal_of_a_batch_within_the_bounds():
    goals = [[2.5, -1.0], [-3.0, 0.0], [0.0, 4.0], [1.0, 1.0], [0.5, -2.0]]
    rolled_out = []

    def counted(latent, chunk):
        rolled_out.append((len(latent), chunk.abs().max()))
        return latent + chunk

    proposal = CemPlanner(counted, BOUNDS)(query(*goals))
    torch.testing.assert_close(proposal.chunks.sum(1), torch.tensor(goals), atol=0.02, rtol=0)
    assert max(largest for _, largest in rolled_out) <= 1
    assert sum(rows for rows, _ in rolled_out) == 5 * (proposal.transitions + 5) == 5 * 45_005


def test_cem_goes_as_far_as_it_can_towards_a_goal_out_of_reach():
    assert CemPlanner(torch.add, BOUNDS)(query([50.0, 0.0])).chunks[0, :, 0].tolist() == pytest.approx(
        [1] * 5, abs=0.01
    )


@pytest.mark.parametrize(("chunks_left", "first_actions"), [(None, [0.5, 0.75, 0.75]), (3, [0.5, 1.0, 1.0])])
def test_the_horizon_planner_takes_the_shortest_way_that_arrives_within_the_budget(chunks_left, first_actions):
    planner = HorizonPlanner(spread_evenly, torch.add, BOUNDS, (8, 4, 2, 1), cost_per_chunk=0.002)
    proposal = planner(query([0.5, 0.0], [3.0, 0.0], [6.0, 0.0], chunks_left=chunks_left))
    assert proposal.chunks[:, 0, 0].tolist() == first_actions
    torch.testing.assert_close(proposal.latents[:, 1:], proposal.chunks.cumsum(1))
    assert (proposal.execute_chunks, proposal.transitions) == (1, 8 + 5 + 5 + 5)


def test_between_choices_the_horizon_counts_down_with_no_rollout():
    planner = HorizonPlanner(spread_evenly, torch.add, BOUNDS, (8, 4, 2, 1), cost_per_chunk=0.002, choose_every=3)
    asked, proposals = query([1.5, 0.0], [6.0, 0.0]), []
    for _ in range(4):
        proposals.append(proposal := planner(asked))
        asked = replace(asked, latent=asked.latent + proposal.chunks[:, 0], schedule=proposal.schedule)
    assert proposals[0].schedule.tolist() == [[1, 1], [7, 6]]
    assert [each.transitions for each in proposals] == [23, 0, 0, 23]
    assert [each.chunks[:, 0, 0].tolist() for each in proposals[:3]] == [[0.75, 0.75], [0.75, 0.75], [0, 0.75]]


def test_random_actions_fill_the_bounds_and_differ_between_episodes():
    chunks = RandomPlanner(BOUNDS)(query(*[[0.0, 0.0]] * 100)).chunks
    assert 0.98 < chunks.max() <= 1 and -1 <= chunks.min() < -0.98
    assert len(chunks.unique()) == chunks.numel()
