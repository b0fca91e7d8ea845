"""What a robot knows that no goal picture can fix: its own readings, and its last actions.

A *state* is a picture's latent followed by this context: the standardised readings, the last N actions as chunks
have them, and the share of those actions that is known. Where there are no readings, a bare latent is a state too: one
that never has a past.
"""

import numpy as np
import torch
from torch import Tensor, nn

from hijp.core.specs import DataSpec
from hijp.nets.body import MOST_DEVIATIONS, Body
from hijp.nets.mlp import ResidualMlp, goal_features


class Context(Body):
    """Makes the context, and carries it through imagined chunks. It learns nothing."""

    action_mean: Tensor
    action_scale: Tensor
    step_gain: Tensor
    follow: Tensor

    def __init__(self, spec: DataSpec) -> None:
        super().__init__(spec)
        space = spec.actions
        self.readings, self.past_steps, self.action_size = spec.reading_size, spec.past_steps, space.size
        self.is_relative = space.relative is not None
        self.size = self.readings + (self.past_steps * space.size + 1 if self.past_steps else 0)
        constants = {
            "action_mean": space.mean,
            "action_scale": space.scale,
            "step_gain": np.divide(space.scale, space.step_scale or space.scale),
            "follow": space.relative.follow if space.relative else [],
        }
        for name, values in constants.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32), persistent=False)

    def forward(self, latent: Tensor, readings: Tensor, past_actions: Tensor, known: Tensor) -> Tensor:
        """The state, from readings (B, R) and past actions (B, N, A) in the log's units, and the share (B, 1) known.

        Unknown actions repeat the oldest known one.
        """
        parts = [latent, self.standardised(readings)] if self.readings else [latent]
        if self.past_steps:
            offsets = past_actions - readings[:, None, : self.action_size] if self.is_relative else past_actions
            parts += [((offsets - self.action_mean) / self.action_scale).flatten(1) * (known > 0), known]
        return torch.cat(parts, -1)

    def split(self, state: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """A state's latent, all that networks read of its context, and its past (..., N, A).

        That past is the last action and then the steps between earlier ones, which are small beside the actions.
        """
        latent, readings, past, known = self._parts(state)
        if not self.past_steps:
            return latent, readings, past
        last, steps = past[..., -1:, :], past[..., 1:, :] - past[..., :-1, :]
        scaled = (steps * self.step_gain).clamp(-MOST_DEVIATIONS, MOST_DEVIATIONS)
        features = torch.cat([readings, last.flatten(-2), scaled.flatten(-2), known, (known > 0).float()], -1)
        return latent, features, torch.cat([last, steps], -2)

    @property
    def features(self) -> int:
        return self.size + (self.past_steps > 0)

    def after(self, state: Tensor, chunk: Tensor, change: Tensor) -> Tensor:
        """The state after a chunk, given the `change` in its latent and readings."""
        latent, readings, past, known = self._parts(state)
        moved = torch.cat([latent, readings], -1) + change
        if not self.past_steps:
            return moved
        taken = chunk.reshape(*chunk.shape[:-1], -1, self.action_size)
        older = torch.where(known[..., None] > 0, past, taken[..., :1, :])
        past = torch.cat([older, taken], -2)[..., -self.past_steps :, :]
        if self.is_relative:
            move = ((taken * self.action_scale + self.action_mean) * self.follow[:-1]).sum(-2) + self.follow[-1]
            past = past - (move / self.action_scale)[..., None, :]
        share = chunk.shape[-1] / self.action_size / self.past_steps
        return torch.cat([moved, past.flatten(-2), (known + share).clamp(max=1)], -1)

    def _parts(self, state: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        latent, context = state[..., : -self.size], state[..., -self.size :]
        past = context[..., self.readings : self.readings + self.past_steps * self.action_size]
        past = past.reshape(*state.shape[:-1], self.past_steps, self.action_size)
        return latent, context[..., : self.readings], past, context[..., -1:]


class BodyPredictor(nn.Module):
    """g on states. It learns the change in the latent and in the readings."""

    def __init__(self, body: Context, latent_size: int, chunk_size: int, width: int, blocks: int) -> None:
        super().__init__()
        self.body = body
        self.mlp = ResidualMlp(latent_size + chunk_size, width, blocks, latent_size + body.readings)
        self.context = nn.Linear(body.features, width, bias=False)
        self._bare_size = None if body.readings else latent_size

    def forward(self, state: Tensor, chunk: Tensor, past: None = None) -> Tensor:
        if state.shape[-1] == self._bare_size:
            return state + self.mlp(torch.cat([state, chunk], -1))
        latent, features, _ = self.body.split(state)
        return self.body.after(state, chunk, self.mlp(torch.cat([latent, chunk], -1), self.context(features)))


class TimedHead(nn.Module):
    """h with a third input: in how many chunks (...) to reach the goal, or 0 where that is not known."""

    def __init__(self, latent_size: int, chunk_size: int, width: int, blocks: int, window_frames: int) -> None:
        super().__init__()
        self.mlp = ResidualMlp(4 * latent_size, width, blocks, chunk_size)
        self.horizons = nn.Embedding(window_frames, width)

    def forward(
        self, latent: Tensor, goal: Tensor, chunks_to_go: Tensor | None = None, context: Tensor | None = None
    ) -> Tensor:
        shift = self.horizons.weight[0] if chunks_to_go is None else self.horizons(chunks_to_go)
        return self.mlp(goal_features(latent, goal), shift if context is None else shift + context)


class BodyHead(TimedHead):
    """h on states. Beside the MLP, one linear filter for all joints carries each joint's last actions on."""

    def __init__(
        self, body: Context, latent_size: int, chunk_size: int, width: int, blocks: int, horizons: int
    ) -> None:
        super().__init__(latent_size, chunk_size, width, blocks, horizons)
        self.body = body
        self.context = nn.Linear(body.features, width, bias=False)
        self.carry = nn.Parameter(torch.zeros(chunk_size // body.action_size * body.past_steps))

    def forward(self, state: Tensor, goal: Tensor, chunks_to_go: Tensor | None = None) -> Tensor:  # type: ignore[override]
        if state.shape[-1] == goal.shape[-1] and not self.body.readings:
            return super().forward(state, goal, chunks_to_go)
        latent, features, past = self.body.split(state)
        chunk = super().forward(latent, goal, chunks_to_go, self.context(features))
        if not self.body.past_steps:
            return chunk
        carry = self.carry.reshape(-1, self.body.past_steps)
        # Absolute actions start by repeating the last. A step's effect adds up over the chunk, so it needs more gain.
        carry = torch.cat([carry[:, :1] + float(self.body.is_relative), carry[:, 1:] * len(carry) / 2], 1)
        return chunk + (carry @ past).flatten(-2).float()
