"""A graph of the log's own scenes, joined by the moves that any episode made between them."""

import torch
from torch import Tensor, nn

_REFINEMENTS = 4
_NO_WAY = 1e3
_DELAY_COST = 3.0  # What takes twice the usual time may be two moves with no rest seen between them.
_RARITY_COST = 0.5  # A move seen once may be a misreading, so it costs this much more than a common one.


class Routes(nn.Module):
    """`next[i, j]` is the first landmark after i on the shortest way to j, or j itself if there is no way."""

    landmarks: Tensor
    next: Tensor

    def __init__(self, count: int, size: int) -> None:
        super().__init__()
        self.register_buffer("landmarks", torch.zeros(count, size))
        self.register_buffer("next", torch.arange(count, dtype=torch.int16).repeat(count, 1))

    def forward(self, things: Tensor, goal: Tensor) -> Tensor:
        """Codes (B, T) and their goals to the next landmark on the way, or the goal itself if it is one move off."""
        last = self.nearest(goal)
        first = self.next.flatten()[self.nearest(things) * len(self.landmarks) + last].long()
        return torch.where((first == last)[:, None], goal, self.landmarks[first])

    def nearest(self, things: Tensor) -> Tensor:
        return (self.landmarks.square().sum(1) - 2 * things @ self.landmarks.T).argmin(1)

    @torch.no_grad()
    def survey(self, before: Tensor, after: Tensor, chunks: Tensor) -> None:
        """Place the landmarks and find every shortest way, from the codes (N, T) on either side of N moves and their
        lengths (N,)."""
        self._place(torch.cat([before, after]))
        size, moves = len(self.landmarks), torch.cat([before, after, chunks[:, None]], 1).unique(dim=0)
        starts, ends = map(self.nearest, moves[:, :-1].chunk(2, 1))
        delays = (moves[:, -1] / moves[:, -1].median() - 1).relu()
        seen, delay = (torch.bincount(starts * size + ends, each, size * size) for each in (None, delays))
        costs = torch.where(seen > 0, 1 + (_RARITY_COST + _DELAY_COST * delay) / seen, _NO_WAY)
        costs = costs.reshape(size, size).fill_diagonal_(0)
        first = torch.arange(size, device=costs.device).repeat(size, 1)
        for via in range(size):  # Floyd and Warshall's algorithm.
            through = costs[:, via, None] + costs[via]
            first, costs = torch.where(through < costs, first[:, via, None], first), costs.minimum(through)
        self.next.copy_(first)

    def _place(self, codes: Tensor) -> None:
        """k-means++."""
        generator, squares = torch.Generator().manual_seed(0), torch.full_like(codes[:, 0], _NO_WAY)
        for landmark in self.landmarks:
            landmark.copy_(codes[int(torch.multinomial(squares.cpu() + 1e-9, 1, generator=generator))])
            squares = squares.minimum((codes - landmark).square().sum(1))
        for _ in range(_REFINEMENTS):
            own = self.nearest(codes)
            counts = torch.bincount(own, minlength=len(self.landmarks))[:, None]
            means = torch.zeros_like(self.landmarks).index_add_(0, own, codes) / counts
            self.landmarks.copy_(torch.where(counts > 0, means, self.landmarks))
