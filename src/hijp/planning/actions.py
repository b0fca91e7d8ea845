"""Turning a planner's chunks into actions in the dataset's units."""

import torch
from torch import Tensor

from hijp.core.specs import ActionSpace


class ActionDecoder:
    """Normalised chunks (B, H, k·A) to actions (B, H·k, A) within the bounds, on the CPU."""

    def __init__(self, space: ActionSpace) -> None:
        self._shape = (space.chunk_steps, space.size)
        self._mean, self._scale, self._low, self._high = torch.tensor(
            [space.mean, space.scale, space.low, space.high]
        ).float()
        if space.relative:
            self._absolute_low, self._absolute_high = torch.tensor([space.relative.low, space.relative.high])
            self._follow = torch.tensor(space.relative.follow)

    def __call__(self, chunks: Tensor, position: Tensor | None = None) -> Tensor:
        """A relative model needs `position` (B, A). Each later chunk starts where the robot is expected by then."""
        actions = (chunks.unflatten(-1, self._shape) * self._scale + self._mean).clamp(self._low, self._high)
        if position is not None:
            moves = (actions * self._follow[:-1]).sum(2) + self._follow[-1]  # (B, H, A)
            starts = position[:, None] + moves.cumsum(1) - moves
            here = position[:, None, None]  # A robot outside the training range must not be snapped back into it.
            low, high = here.minimum(self._absolute_low), here.maximum(self._absolute_high)
            actions = (actions + starts[:, :, None]).clamp(low, high)
        return actions.flatten(1, 2)
