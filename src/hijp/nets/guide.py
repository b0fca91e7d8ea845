"""A first code for the things, whose distances say how much a change matters to the robot's actions."""

import torch
from torch import Tensor, nn

from hijp.nets.mlp import ResidualMlp
from hijp.nets.things import standardised

NEAREST_GOAL, FURTHEST_GOAL, SPAN = 5, 19, 5
"""In chunks: from an anchor to its goal, and from the goal to the frames on either side that it is compared with."""
FORESEEN_CHUNKS = 4
_NOISE, _EXCURSION_WEIGHT, _LEAST_SQUARED = 0.12, 0.6, 1e-3


class Guide(nn.Module):
    """Latents (..., D) to codes (..., T) that tell a head, through noise, what the robot did long before.

    Slowness alone prizes a drawer left ajar as highly as one that was opened. The actions differ only for the second.
    """

    def __init__(self, latent_size: int, size: int, action_size: int, width: int) -> None:
        super().__init__()
        self.mlp = ResidualMlp(latent_size, width, 2, size)
        self.head = ResidualMlp(latent_size + 3 * size, width, 2, FORESEEN_CHUNKS * action_size)

    def forward(self, latents: Tensor) -> Tensor:
        return self.mlp(latents)

    def loss(self, latents: Tensor, actions: Tensor, generator: torch.Generator) -> Tensor:
        """From windows' latents (B, W, D) and the mean actions (B, 4, A) of their first chunks.

        A thing goes from one place to another, but a robot comes and goes. So a code that leaves the range between an
        earlier and a later one is penalised.
        """
        count = len(latents)
        goals = torch.randint(NEAREST_GOAL, FURTHEST_GOAL + 1, (count,), generator=generator)
        back, ahead = torch.randint(1, SPAN + 1, (2, count), generator=generator)
        frames = torch.stack([0 * goals, goals, goals - back, goals + ahead]).to(latents.device)
        (now, goal, before, after), off_scale = standardised(self(latents[torch.arange(count), frames]))
        excursions = goal - goal.clamp(before.minimum(after), before.maximum(after))
        now, goal = now.detach(), goal + _NOISE * torch.randn(goal.shape, generator=generator).to(goal)
        ways = actions.cumsum(1) * torch.arange(1, FORESEEN_CHUNKS + 1).to(actions).rsqrt()[:, None]
        errors = self.head(torch.cat([latents[:, 0], now, goal, goal - now], 1)) - ways.flatten(1)
        excursion = (excursions.square().mean(1) + _LEAST_SQUARED).sqrt().mean()
        return errors.abs().mean() + _EXCURSION_WEIGHT * excursion + 0.01 * off_scale
