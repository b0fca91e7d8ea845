"""Random numbers that are drawn on a device, so that a training step never waits for the host."""

import torch
from torch import Tensor


class Chance:
    """One seeded stream. Call it with a shape for uniform numbers from 0 to 1."""

    def __init__(self, seed: int, device: torch.device) -> None:
        self.device = device
        self._generator = torch.Generator("cpu" if device.type == "meta" else device).manual_seed(seed)

    def __call__(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self._generator, device=self.device)

    def between(self, low: float, high: float, *shape: int) -> Tensor:
        return low + (high - low) * self(*shape)

    def below(self, count: int, *shape: int) -> Tensor:
        """Whole numbers from 0 to `count` − 1."""
        return torch.randint(count, shape, generator=self._generator, device=self.device)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self._generator, device=self.device)
