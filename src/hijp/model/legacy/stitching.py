"""The networks of the planner `stitched`. *Things* (N, T) are the state of a scene's objects, without the robot."""

import math
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from hijp.nets.mlp import ResidualMlp, goal_features, log_distance

_WIDTH, _POSER_COMPONENTS = 128, 4
_MOTION_GAIN, _TIME_UNIT_CHUNKS, _LEAST_CHANCE = 3.0, 10, 0.03


@dataclass(frozen=True)
class Components:
    """The K components of each of N mixtures."""

    values: Tensor  # (N, K, C)
    log_chances: Tensor  # (N, K)

    def chosen(self, which: Tensor) -> Tensor:
        """The components (N, C) with these numbers (N,)."""
        return self.values.gather(1, which[:, None, None].expand(-1, 1, self.values.shape[2]))[:, 0]

    def merits(self, costs: Tensor) -> Tensor:
        """(N, K): less for more cost, and far less for a component too unlikely to have been learnt."""
        return -costs - 1e4 * (self.log_chances < math.log(_LEAST_CHANCE))

    def ranked(self, rank: Tensor, merits: Tensor | None = None) -> Tensor:
        """The best component (N, C), by default the likeliest, where `rank` (N,) is 0, and the next where it is 1."""
        order = (self.log_chances if merits is None else merits).topk(self.log_chances.shape[1]).indices
        return self.chosen(order.gather(1, rank[:, None])[:, 0])


class Mixture(nn.Module):
    def __init__(self, inputs: int, width: int, blocks: int, components: int, outputs: int) -> None:
        super().__init__()
        self.components, self._outputs = components, outputs
        self.mlp = ResidualMlp(inputs, width, blocks, components * (1 + outputs))

    def forward(self, inputs: Tensor) -> Components:
        outputs = self.mlp(inputs).reshape(-1, self.components, 1 + self._outputs)
        return Components(outputs[..., 1:], outputs[..., 0].log_softmax(-1))


class Things(nn.Module):
    """Latents (..., D) to things (..., T). Any estimated readings at the latent's end are left out."""

    def __init__(self, latent_size: int, size: int) -> None:
        super().__init__()
        self.mlp = ResidualMlp(latent_size, _WIDTH, 2, size)

    def forward(self, latent: Tensor) -> Tensor:
        return self.mlp(latent[..., : self.mlp.first.in_features])


class Mover(nn.Module):
    """A policy whose goal is the things alone. If it is `timed`, each component ends with how long its way takes."""

    usual_change: Tensor
    """Of a latent in one chunk."""

    def __init__(
        self,
        latent_size: int,
        size: int,
        chunk_size: int,
        width: int,
        blocks: int,
        count: int,
        motion: bool,
        timed: bool,
    ) -> None:
        super().__init__()
        self._reads_motion, self._is_timed = motion, timed
        self.head = Mixture((1 + motion) * latent_size + 4 * size + 1, width, blocks, count, chunk_size + timed)
        self.register_buffer("usual_change", torch.tensor(0.0))

    def forward(self, latent: Tensor, motion: Tensor, things: Tensor, goal: Tensor) -> Components:
        """Chunks, from latents (N, D), their change in the last chunk or 0, and the things now and wanted."""
        seen = [latent, _MOTION_GAIN * motion] if self._reads_motion else [latent]
        return self.head(torch.cat([*seen, goal_features(things, goal), log_distance(goal - things, 1e-3)], -1))

    def choose(self, chunks: Components, rank: Tensor, haste: float) -> Tensor:
        """Chunks (N, C). Each chunk that a component takes to the goal costs `haste`, beside the log of its chance."""
        if not self._is_timed:
            return chunks.ranked(rank)
        costs = haste * _TIME_UNIT_CHUNKS * chunks.values[..., -1] - chunks.log_chances
        return chunks.ranked(rank, chunks.merits(costs))[:, :-1]


class Retreat(nn.Module):
    """The way in which the log's robot usually comes to a halt, reversed. A gripper opens and rises."""

    chunk: Tensor

    def __init__(self, chunk_size: int) -> None:
        super().__init__()
        self.register_buffer("chunk", torch.zeros(chunk_size))


class Poser(nn.Module):
    """Latents (N, D) and goals that differ from them only in the robot, to chunks that leave the things alone."""

    def __init__(self, latent_size: int, chunk_size: int, width: int) -> None:
        super().__init__()
        self.head = Mixture(4 * latent_size + 1, width, 2, _POSER_COMPONENTS, chunk_size)

    def forward(self, latent: Tensor, goal: Tensor) -> Components:
        return self.head(torch.cat([goal_features(latent, goal), log_distance(goal - latent, 1e-3)], -1))


class Proposer(nn.Module):
    """The things now and wanted, to where they may next come to rest."""

    def __init__(self, size: int, components: int) -> None:
        super().__init__()
        self.head = Mixture(2 * size, _WIDTH, 2, components, size)

    def forward(self, things: Tensor, goal: Tensor) -> Components:
        changes = self.head(torch.cat([things, goal], -1))
        return replace(changes, values=things[:, None] + changes.values)


class Routes(nn.Module):
    """`next[i, j]` is the first landmark after i on the shortest way to j, or j itself if there is no way."""

    landmarks: Tensor
    next: Tensor

    def __init__(self, count: int, size: int) -> None:
        super().__init__()
        self.register_buffer("landmarks", torch.zeros(count, size))
        self.register_buffer("next", torch.zeros(count, count, dtype=torch.int16))

    def forward(self, things: Tensor, goal: Tensor) -> Tensor:
        """The next landmark (N, T) on the way, or the goal itself if it is one move off."""
        last = self._nearest(goal)
        first = self.next.flatten()[self._nearest(things) * len(self.landmarks) + last].long()
        return torch.where((first == last)[:, None], goal, self.landmarks[first])

    def _nearest(self, things: Tensor) -> Tensor:
        return (self.landmarks.square().sum(1) - 2 * things @ self.landmarks.T).argmin(1)
