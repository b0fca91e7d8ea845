"""Random numbers that are drawn on a device, so that a training step never waits for the host."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

import torch
from torch import Tensor

from hijp.core.seeding import derive_seed

Drawn = TypeVar("Drawn", covariant=True)


class Chance:
    """One seeded stream. Call it with a shape for uniform numbers from 0 to 1."""

    def __init__(self, seed: int, device: torch.device) -> None:
        self.device = device
        self._generator = torch.Generator("cpu" if device.type == "meta" else device).manual_seed(seed)
        self._seed, self._parts = seed, dict[int, Chance]()

    def restart(self, seed: int) -> None:
        """Become the stream of another seed. The generators stay the same objects, as a CUDA graph needs."""
        self._seed = seed
        self._generator.manual_seed(seed)
        for number, part in self._parts.items():
            part.restart(derive_seed(seed, number))

    def part(self, number: int) -> "Chance":
        """A stream of its own, for a part of the work that another rank may skip."""
        if number not in self._parts:
            self._parts[number] = Chance(derive_seed(self._seed, number), self.device)
        return self._parts[number]

    def generators(self) -> list[torch.Generator]:
        return [self._generator, *(own for part in self._parts.values() for own in part.generators())]

    def __call__(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self._generator, device=self.device)

    def between(self, low: float, high: float, *shape: int) -> Tensor:
        return low + (high - low) * self(*shape)

    def below(self, count: int, *shape: int) -> Tensor:
        """Whole numbers from 0 to `count` − 1."""
        return torch.randint(count, shape, generator=self._generator, device=self.device)

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self._generator, device=self.device)


@dataclass(frozen=True)
class Draw(Generic[Drawn]):
    """A batch that is still to be drawn, wholly on the device, from a stream that has been seeded for its step."""

    sample: Callable[[Chance], Drawn]
    chance: Chance

    def __call__(self) -> Drawn:
        return self.sample(self.chance)
