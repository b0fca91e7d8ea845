"""Cutting a log into moves: each lasts until the things have changed and come to rest again."""

import numpy as np
import torch
from torch import Tensor

from hijp.nets.things import apart

_SETTLING_CHUNKS = 5
_FRAMES_AT_ONCE = 8192


class MoveTable:
    """For each frame of whole episodes laid end to end, on the CPU.

    `codes` (F, T) are the things' and `last_rows` (F,) the last frame of each frame's episode. A chunk is `hop` frames.
    """

    def __init__(self, codes: Tensor, last_rows: np.ndarray, hop: int, tolerance: float, most_chunks: int) -> None:
        self.codes, self.tolerance = codes, tolerance
        self._last_rows, self._hop, self._most_chunks = torch.from_numpy(last_rows), hop, most_chunks
        self.ends = torch.cat([self._move_ends(rows) for rows in torch.arange(len(codes)).split(_FRAMES_AT_ONCE)])
        """(F,) the frame at which the move that is under way, or else the next, has ended."""

    def later(self, rows: Tensor, chunks: Tensor | int) -> Tensor:
        """The frames so many chunks on, as far as their episodes go."""
        return torch.minimum(rows + self._hop * chunks, self._last_rows[rows])

    def settled(self, rows: Tensor) -> Tensor:
        """The codes (N, T) over the next few chunks, whose median passes over a moment when the arm hides a thing."""
        return self.codes[self.later(rows[:, None], torch.arange(_SETTLING_CHUNKS))].median(1).values

    def _move_ends(self, rows: Tensor) -> Tensor:
        ahead = self.later(rows[:, None], torch.arange(self._most_chunks + 3))
        codes = self.codes[ahead]
        there = codes[:, :-2]
        ended = apart(there, codes[:, :1]) > 2 * self.tolerance
        ended &= torch.maximum(apart(codes[:, 1:-1], there), apart(codes[:, 2:], there)) < self.tolerance
        ended[:, -1] = True
        return self.later(rows, 1 + ended.byte().argmax(1))
