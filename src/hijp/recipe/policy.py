"""h, the inverse head: from a state and a goal to the next few chunks of actions."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from hijp.core.specs import DataSpec
from hijp.nets.mlp import ResidualMlp, direction_of, log_distance
from hijp.recipe.config import HORIZON_CHUNKS, RecipeConfig

_LEAST_WEIGHT, _FIRST_OFFSET_SHARE = 0.05, 0.2
_ABSOLUTE_SHARE, _POSE_GAIN, _MOTION_GAIN = 0.5, 3.0, 3.0
_SOFTNESS = 0.05  # The error that halves a component's likelihood, roughly.
_LEAST_LOG_CHANCE = -3.5  # A component that is less likely than that has hardly been learnt.


class Mixture(NamedTuple):
    """K components, for choices whose mean is no choice at all: left or right, this cube or that."""

    values: Tensor  # (..., K, n)
    log_chances: Tensor  # (..., K)

    def chosen(self, components: Tensor) -> Tensor:
        """The values (..., n) of the components with these numbers (..., 1)."""
        is_chosen = components == torch.arange(self.log_chances.shape[-1], device=components.device)
        return (self.values * is_chosen[..., None]).sum(-2)

    def likeliest(self) -> Tensor:
        return self.chosen(self.log_chances.argmax(-1, keepdim=True))

    def cheapest(self, costs: Tensor, rank: Tensor) -> Tensor:
        """The values (B, n) of the cheapest component where `rank` (B, 1) is 0, and of the next where it is 1."""
        count = self.log_chances.shape[-1]
        order = (costs + 1e4 * (self.log_chances < _LEAST_LOG_CHANCE)).topk(count, largest=False).indices
        return self.chosen(order.gather(1, rank.long() % count))

    def loss(self, errors: Tensor) -> Tensor:
        """The negative log-likelihood, from each component's error (N, K). With one component it is the mean error."""
        return -_SOFTNESS * (self.log_chances - errors / _SOFTNESS).logsumexp(-1).mean()


class Policy(nn.Module):
    """An MLP on what the picture shows, the robot's readings, the goal, and perhaps the chunks in which to arrive."""

    gains: Tensor
    error_weights: Tensor
    pull: Tensor

    def __init__(self, spec: DataSpec, config: RecipeConfig, scene_size: int) -> None:
        super().__init__()
        space, steps = spec.actions, config.predicted_chunks * spec.actions.chunk_steps
        self.components, self._chunk_size, self._size = config.components or 1, space.chunk_size, steps * space.size
        self._scene_size, self._object_size = scene_size, config.object_size or 0
        self._joints, self._reading_size = space.size, spec.reading_size
        self._goal_weight, self._is_relative = config.goal_weight or 0.0, bool(space.relative)
        inputs = 3 * scene_size + (2 if self._is_relative else 3) * spec.reading_size
        inputs += self._object_size + 2 + scene_size if self._object_size else 0
        width = config.width or 0
        self.mlp = ResidualMlp(inputs, width, config.blocks, self.components * (self._size + 1) - 1)
        if self.components > 1:
            nn.init.normal_(self.mlp.last.bias, 0, 0.3)  # Components that start alike would stay alike.
        self.horizons = nn.Embedding.from_pretrained(torch.zeros(HORIZON_CHUNKS + 2, width), freeze=False)

        # A position's error counts against its deviation, and a speed's against its size, so jitter leads no loss.
        is_position, moves = np.array(space.held_at_rest), ~np.array(spec.position.parked if spec.position else False)
        deviations = spec.position.scale if spec.position else space.scale
        sizes = np.where(is_position, deviations, np.hypot(space.scale, space.mean)) / space.scale
        weights = np.where(is_position, (moves / sizes).clip(_LEAST_WEIGHT, 1), 1 / sizes)
        gains = np.where(is_position, 1, sizes)  # A steady speed lies many deviations from rest.
        # Offsets from the position start small, and an error in the first of them is a jolt.
        is_offset, ramp = is_position & self._is_relative, np.linspace(0, 1, space.chunk_steps + 1)
        ramp = ramp[np.minimum(np.arange(steps + 1), space.chunk_steps), None]
        growth = np.where(is_offset, _FIRST_OFFSET_SHARE + (1 - _FIRST_OFFSET_SHARE) * ramp[:-1], 1)
        # Mere offsets let small errors add up, and absolute targets jump where the picture is misread. So by the end of
        # a chunk, the network's output counts from halfway between the position and its mean.
        absolute_share = _ABSOLUTE_SHARE * ramp[1:] * is_offset
        error_weights = weights / (weights * gains).mean() / growth
        gains = gains * growth * (1 + absolute_share * (sizes - 1).clip(0))
        for name, values in {"gains": gains, "error_weights": error_weights, "pull": absolute_share * sizes}.items():
            self.register_buffer(name, torch.tensor(values.ravel(), dtype=torch.float32), persistent=False)

    def forward(
        self, state: Tensor, goal: Tensor, chunks_to_go: Tensor | None = None, before: Tensor | None = None
    ) -> Tensor:
        """States (..., D + R) and goals (..., D) to `mixture`'s input. `chunks_to_go` (...,) is 0 if not known.

        `before` is the latent a chunk earlier. Only a policy that plans far reads it: it then carries on round an
        object, where it would otherwise dither. With few episodes it would learn to copy its own motion.
        """
        size, latent_size = self._scene_size, goal.shape[-1]
        scene, pictured_pose, readings = state[..., :size], state[..., size:latent_size], state[..., latent_size:]
        difference, goal_pose = goal[..., :size] - scene, goal[..., size:]
        # The pictured pose errs as the goal's does, so the way from it is the truer one near the goal. A policy that
        # gives offsets would copy the other way, with all its error.
        way = goal_pose - pictured_pose
        inputs = [scene, readings, *([_POSE_GAIN * way] if self._is_relative else [goal_pose - readings, way])]
        inputs += [self._goal_weight * difference, self._goal_weight * direction_of(difference)]
        if self._object_size:
            objects, rest = difference.split([self._object_size, size - self._object_size], -1)
            inputs += [direction_of(objects), log_distance(objects, 1e-3), log_distance(rest, 1e-4)]
            inputs.append(_MOTION_GAIN * (scene - (state if before is None else before)[..., :size]))
        horizon = self.horizons.weight[0] if chunks_to_go is None else self.horizons(chunks_to_go)
        return self.mlp(torch.cat(inputs, -1), horizon)

    def mixture(self, outputs: Tensor, state: Tensor) -> Mixture:
        """Each component has m chunks. The last one's logit is 0."""
        count = self.components * self._size
        actions = outputs[..., :count].reshape(*outputs.shape[:-1], self.components, self._size) * self.gains
        if self._is_relative:
            position = state[..., None, -self._reading_size :][..., : self._joints]
            actions = actions - self.pull * position.tile(self._size // self._joints)
        return Mixture(actions, F.pad(outputs, (0, 1))[..., count:].log_softmax(-1))

    def next_chunk(
        self, state: Tensor, goal: Tensor, chunks_to_go: Tensor | None = None, before: Tensor | None = None
    ) -> Mixture:
        mixture = self.mixture(self(state, goal, chunks_to_go, before), state)
        return mixture._replace(values=mixture.values[..., : self._chunk_size])
