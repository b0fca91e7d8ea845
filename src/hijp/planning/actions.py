"""Turning a planner's chunks into actions in the dataset's units."""

import torch
from torch import Tensor

from hijp.core.specs import ActionSpace


class ActionDecoder:
    """Normalised chunks (B, H, k·A) to actions (B, H·k, A) within the bounds, on the CPU.

    A dimension that took only a few values in the log gets the nearest of them.
    """

    def __init__(self, space: ActionSpace) -> None:
        self._shape = (space.chunk_steps, space.size)
        self._mean, self._scale, self._low, self._high = torch.tensor(
            [space.mean, space.scale, space.low, space.high]
        ).float()
        self._levels = None
        if most := max(map(len, space.levels), default=0):
            self._levels = torch.tensor([(each or [0.0])[-1:] * (most - len(each)) + each for each in space.levels])
            self._is_stepped = torch.tensor([bool(each) for each in space.levels])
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
        if self._levels is not None:
            nearest = (actions[..., None] - self._levels).abs().argmin(-1)
            actions = torch.where(self._is_stepped, self._levels[torch.arange(len(self._levels)), nearest], actions)
        return actions.flatten(1, 2)
