"""What to head for next, where a goal is several moves away. A *move* takes the objects from one rest to the next.

A network proposes where they may next come to rest, and a graph of the log's moves says which is nearest the goal.
"""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

from hijp.encoders.objects import MOVED, gap
from hijp.methods.batches import Moves
from hijp.nets.mlp import ResidualMlp, goal_features
from hijp.nets.ranks import spread
from hijp.recipe.policy import Mixture

_PROPOSALS, _WIDTH, _LANDMARKS, _REFINEMENTS, _MOST_MOVES = 12, 192, 768, 3, 12
_IDLE_WEIGHT = 0.01  # It draws a component that explains nothing back among the moves.
_MOVES_A_GAP = 1.5
_NOWHERE = 100.0  # Where a spare landmark lies. Two for one scene would split its moves between them.


class Waypoints(nn.Module):
    """`moves[i, j]` counts the fewest moves from landmark i to landmark j, which are typical object states at rest.

    Such a table stays exact where a learnt distance is too rough to rank the next move, as in a puzzle.
    """

    landmarks: Tensor
    moves: Tensor

    def __init__(self, object_size: int) -> None:
        super().__init__()
        self.mlp = ResidualMlp(4 * object_size, _WIDTH, 2, _PROPOSALS * (object_size + 1))
        nn.init.normal_(self.mlp.last.bias, 0, 0.3)
        self.register_buffer("landmarks", torch.zeros(_LANDMARKS, object_size))
        self.register_buffer("moves", torch.zeros(_LANDMARKS, _LANDMARKS, dtype=torch.uint8))

    def forward(self, objects: Tensor, goal: Tensor, rank: Tensor) -> Tensor:
        """The best proposal (B, T) where `rank` (B, 1) is 0, the next best where it is 1, and so on."""
        proposed = self._proposals(self.mlp(goal_features(objects, goal)), objects)
        entries = self._nearest(proposed.values) * _LANDMARKS + self._nearest(goal)[:, None]
        costs = self.moves.flatten()[entries] + _MOVES_A_GAP * gap(proposed.values, goal[:, None])[..., 0]
        return proposed.cheapest(costs, rank)

    def losses(self, batch: Moves, generator: torch.Generator) -> dict[str, Tensor]:
        proposed = self._proposals(spread(self.mlp, goal_features(batch.objects, batch.goal)), batch.objects)
        errors = (proposed.values - batch.next_rest[:, None]).abs().mean(2)
        return {"waypoint": proposed.loss(errors) + _IDLE_WEIGHT * errors.mean()}

    def survey(self, batches: Iterable[Moves]) -> None:
        """Place the landmarks by k-means, starting far apart, and count the moves between them."""
        starts, ends = map(torch.cat, zip(*((batch.next_rest, batch.rest_after) for batch in batches), strict=True))
        gaps = torch.ones_like(starts[:, 0]) * torch.inf
        for landmark in self.landmarks:
            landmark.copy_(starts[gaps.argmax()].where(gaps.max() > MOVED, _NOWHERE))
            gaps = gaps.minimum(gap(starts, landmark)[:, 0])
        for _ in range(_REFINEMENTS):
            nearest = self._nearest(starts)
            self.landmarks.index_add_(0, nearest, starts).div_(1 + nearest.bincount(minlength=_LANDMARKS)[:, None])
        is_within = torch.eye(_LANDMARKS, device=starts.device)
        edges = is_within.index_put((self._nearest(starts), self._nearest(ends)), starts.new_ones(()))
        self.moves.zero_()
        for _ in range(_MOST_MOVES):
            self.moves += is_within == 0
            is_within = (is_within @ edges).clamp(max=1)

    def _proposals(self, outputs: Tensor, objects: Tensor) -> Mixture:
        outputs = outputs.reshape(-1, _PROPOSALS, objects.shape[1] + 1)
        return Mixture(objects[:, None] + outputs[..., 1:], outputs[..., 0].log_softmax(-1))

    def _nearest(self, objects: Tensor) -> Tensor:
        return (self.landmarks.square().sum(1) - 2 * objects @ self.landmarks.T).argmin(-1)
