"""The networks that move things: which move to make next, the actions that make it, and the way out afterwards."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from hijp.nets.mlp import goal_features, log_distance
from hijp.nets.peaks import Answers, Peaks

_MOTION_GAIN = 3.0
_POSER_PEAKS = 4
_HALTED_SHARE, _RETREAT_GAIN = 0.1, 2.5
_TIME_UNIT_CHUNKS, _TIME_WEIGHT = 10, 0.15


class Mover(nn.Module):
    """An inverse head whose goal is a code of things, so that it cannot care where a goal picture shows the robot.

    If it is `timed`, each answer ends with how long its way takes. A gripper closed round a cube on the table may be
    about to lift it or to let go, and play does both equally often. Only the time tells which leads to the goal.
    """

    usual_change: Tensor
    """Of a latent in one chunk."""

    def __init__(
        self,
        latent_size: int,
        thing_size: int,
        chunk_size: int,
        width: int,
        blocks: int,
        peaks: int,
        motion: bool,
        timed: bool,
    ) -> None:
        super().__init__()
        self._reads_motion, self._is_timed = motion, timed
        self.head = Peaks((1 + motion) * latent_size + 4 * thing_size + 1, width, blocks, peaks, chunk_size + timed)
        self.register_buffer("usual_change", torch.tensor(0.0))

    def forward(self, latent: Tensor, motion: Tensor, things: Tensor, goal: Tensor) -> Answers:
        """Chunks, from latents (N, D), their change in the last chunk or 0, and the codes (N, T) now and wanted."""
        seen = [latent, _MOTION_GAIN * motion] if self._reads_motion else [latent]
        return self.head(torch.cat([*seen, goal_features(things, goal), log_distance(things, goal, 1e-3)], -1))

    def errors(self, answers: Answers, chunk: Tensor, chunks_to_go: Tensor) -> Tensor:
        """(N, K), against the logged chunks (N, C) and the time (N,) that their goals then took."""
        errors = (answers.values[..., : chunk.shape[1]] - chunk[:, None]).abs().mean(-1)
        if not self._is_timed:
            return errors
        return errors + _TIME_WEIGHT * (answers.values[..., -1] - chunks_to_go[:, None] / _TIME_UNIT_CHUNKS).abs()

    def choose(self, answers: Answers, rank: Tensor, haste: float) -> Tensor:
        """Chunks (N, C). Each chunk that an answer takes to the goal costs `haste`, beside the log of its chance."""
        if not self._is_timed:
            return answers.ranked(rank)
        costs = haste * _TIME_UNIT_CHUNKS * answers.values[..., -1] - answers.log_chances
        return answers.ranked(rank, answers.merits(costs))[:, :-1]


class Retreat(nn.Module):
    """The way in which the log's robot usually comes to a halt, reversed. A gripper opens and rises."""

    chunk: Tensor

    def __init__(self, chunk_size: int) -> None:
        super().__init__()
        self.register_buffer("chunk", torch.zeros(chunk_size))

    def survey(self, chunks: Tensor, changes: Tensor, rest: Tensor) -> None:
        """From chunks (N, C), how much the picture changed (N,) in the chunk after each, and the chunk (C,) of rest."""
        way_in = chunks[changes <= changes.quantile(_HALTED_SHARE)].mean(0) - rest
        self.chunk.copy_(rest - _RETREAT_GAIN * way_in)


class Poser(nn.Module):
    """Latents (N, D) and goals that differ from them only in the robot, to chunks that leave the things alone."""

    def __init__(self, latent_size: int, chunk_size: int, width: int) -> None:
        super().__init__()
        self.head = Peaks(4 * latent_size + 1, width, 2, _POSER_PEAKS, chunk_size)

    def forward(self, latent: Tensor, goal: Tensor) -> Answers:
        return self.head(torch.cat([goal_features(latent, goal), log_distance(latent, goal, 1e-3)], -1))


class Proposer(nn.Module):
    """Codes (N, T) and a goal's to those at which the things may next come to rest."""

    def __init__(self, thing_size: int, width: int, peaks: int) -> None:
        super().__init__()
        self.head = Peaks(2 * thing_size, width, 2, peaks, thing_size)

    def forward(self, things: Tensor, goal: Tensor) -> Answers:
        changes = self.head(torch.cat([things, goal], -1))
        return replace(changes, values=things[:, None] + changes.values)
