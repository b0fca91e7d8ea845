"""h, the inverse head: from a state and a goal to the next few chunks of actions."""

import numpy as np
import torch
from torch import Tensor, nn

from hijp.core.specs import DataSpec
from hijp.nets.mlp import ResidualMlp, goal_features
from hijp.recipe.config import HORIZON_CHUNKS, RecipeConfig

_LEAST_WEIGHT = 0.05


class Policy(nn.Module):
    """An MLP on the keypoints, the robot's readings, the goal, and perhaps the chunks in which to arrive.

    Where actions are offsets from the robot's position, small errors add up until the arm is in a pose that the log
    never shows. So the MLP also says where the robot should be now, and the offsets lead back there within a chunk.
    """

    pull: Tensor
    gains: Tensor
    error_weights: Tensor

    def __init__(self, spec: DataSpec, config: RecipeConfig, keypoint_size: int) -> None:
        super().__init__()
        space, steps = spec.actions, config.predicted_chunks * spec.actions.chunk_steps
        self._keypoint_size = keypoint_size
        self._sizes = [steps * space.size, space.size if spec.position else 0]
        inputs = 4 * keypoint_size + 2 * spec.reading_size
        self.mlp = ResidualMlp(inputs, config.width, config.blocks, sum(self._sizes))
        self.horizons = nn.Embedding.from_pretrained(torch.zeros(HORIZON_CHUNKS + 2, config.width), freeze=False)

        # A position's error counts against its deviation, and a speed's against its size, so jitter leads no loss.
        is_position, moves = np.array(space.held_at_rest), ~np.array(spec.position.parked if spec.position else False)
        deviations = spec.position.scale if spec.position else space.scale
        sizes = np.where(is_position, deviations, np.hypot(space.scale, space.mean)) / space.scale
        weights = np.where(is_position, (moves / sizes).clip(_LEAST_WEIGHT, 1), 1 / sizes)
        gains = np.where(is_position, 1, sizes)  # A steady speed lies many deviations from rest.
        ramp = (np.arange(1, steps + 1) / space.chunk_steps).clip(max=1)[:, None]
        constants = {
            "pull": ramp * (is_position & moves) * sizes,
            "gains": np.tile(gains, steps),
            "error_weights": np.tile(weights / (weights * gains).mean(), steps),
        }
        for name, values in constants.items():
            self.register_buffer(name, torch.tensor(values, dtype=torch.float32), persistent=False)

    def forward(self, state: Tensor, goal: Tensor, chunks_to_go: Tensor | None = None) -> Tensor:
        """States (..., D + R) and goals (..., D) to actions (..., m·C). `chunks_to_go` (...,) is 0 if not known."""
        size, joints = self._keypoint_size, self._sizes[1]
        keypoints, readings = state[..., :size], state[..., goal.shape[-1] :]
        way = goal[..., size:] - readings  # From the robot's pose to the one that the goal shows.
        inputs = [goal_features(keypoints, goal[..., :size]), readings, way]
        horizon = self.horizons.weight[0] if chunks_to_go is None else self.horizons(chunks_to_go)
        outputs = self.mlp(torch.cat(inputs, -1), horizon)
        if not joints:
            return outputs * self.gains
        offsets, usual_position = outputs.split(self._sizes, -1)
        pulls = self.pull * (usual_position - readings[..., :joints])[..., None, :]
        return offsets * self.gains + pulls.flatten(-2)
