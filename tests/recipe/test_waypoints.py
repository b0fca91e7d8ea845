"""Waypoints on a U-shaped track of nine stops, where the nearest way as the crow flies is a dead end."""

import pytest
import torch

from hijp.methods.batches import Moves
from hijp.recipe.waypoints import Waypoints

STOPS = torch.tensor([[0.0, 3], [0, 2], [0, 1], [0, 0], [0.6, -0.6], [1.2, 0], [1.2, 1], [1.2, 2], [1.2, 3]]) / 1.5


def moves(count):
    def beside(stops):
        return 8 - (8 - (stops + 2 * torch.randint(2, (count,)) - 1).abs()).abs()

    first, goal = torch.randint(9, (2, count))
    second = beside(first)
    return Moves(*(STOPS[stops] + 0.01 * torch.randn(count, 2) for stops in (first, second, beside(second), goal)))


@pytest.fixture(scope="module")
def waypoints():
    torch.manual_seed(0)
    network = Waypoints(2)
    optimiser = torch.optim.Adam(network.parameters(), 1e-3, fused=True)
    for _ in range(300):
        optimiser.zero_grad()
        network.losses(moves(64), None)["waypoint"].backward()
        optimiser.step()
    with torch.no_grad():
        network.survey([moves(500)])
    return network


def test_the_table_counts_the_moves_between_the_stops(waypoints):
    landmarks, stops = torch.cdist(STOPS, waypoints.landmarks).argmin(1), torch.arange(9)
    assert waypoints.moves[landmarks][:, landmarks].long().equal((stops[:, None] - stops).abs())


def test_the_best_proposal_follows_the_track_even_away_from_the_goal(waypoints):
    proposals = waypoints(STOPS[:8], STOPS[8].expand(8, -1), torch.zeros(8, 1))
    assert torch.cdist(proposals, STOPS).argmin(1).tolist() == list(range(1, 9))
