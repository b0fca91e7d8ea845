"""The object state, on a robot that always moves and a block that mostly rests."""

import torch

from hijp.encoders.objects import gap, object_loss, settled
from hijp.nets.mlp import ResidualMlp


def test_it_follows_the_block_and_not_the_robot():
    torch.manual_seed(0)
    network, count = ResidualMlp(4, 128, 2, 3), 128
    optimiser = torch.optim.Adam(network.parameters(), 3e-3, fused=True)

    def moved(places, size, is_pushed):
        """The robot's x and y, and then the block's."""
        return places + size * torch.randn(count, 4) * torch.cat([torch.ones(count, 2), is_pushed.expand(-1, 2)], 1)

    for _ in range(250):
        first, is_pushed = torch.randn(count, 4), torch.rand(count, 1) < 0.4
        states = network(torch.cat([first, moved(first, 0.2, is_pushed), moved(first, 0.6, is_pushed)]))
        optimiser.zero_grad()
        object_loss(states, torch.ones(count, dtype=torch.bool)).backward()
        optimiser.step()
    gaps = [gap(network(first), network(first + 0.5 * step)).median() for step in torch.eye(4)]
    assert min(gaps[2:]) > 5 * max(gaps[:2])


def test_it_pays_to_keep_the_last_of_many_switches():
    switches = torch.randint(2, (256, 9), generator=torch.Generator().manual_seed(0)).float().repeat(3, 1) * 2 - 1
    kept, lost = (object_loss(switches[:, :count], torch.ones(256, dtype=torch.bool)) for count in (9, 8))
    assert kept < lost - 0.3


def test_a_goal_whose_objects_are_in_place_asks_only_for_the_rest():
    goals, states = torch.tensor([[0.0, 5], [0, 5]]), torch.tensor([[0.01, 1, 9], [1, 1, 9]])
    torch.testing.assert_close(settled(goals, states, 1), torch.tensor([[0.01, 5], [0, 5]]))
