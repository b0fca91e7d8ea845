"""The robot's own readings, as networks read them."""

import torch
from torch import Tensor, nn

from hijp.core.specs import DataSpec

MOST_DEVIATIONS = 10.0


class Body(nn.Module):
    """The statistics of the training episodes' readings. It learns nothing."""

    reading_mean: Tensor
    reading_scale: Tensor

    def __init__(self, spec: DataSpec) -> None:
        super().__init__()
        means = [value for reading in spec.readings for value in reading.mean]
        scales = [value for reading in spec.readings for value in reading.scale]
        self.register_buffer("reading_mean", torch.tensor(means, dtype=torch.float32), persistent=False)
        self.register_buffer("reading_scale", torch.tensor(scales, dtype=torch.float32), persistent=False)

    def standardised(self, readings: Tensor) -> Tensor:
        return ((readings - self.reading_mean) / self.reading_scale).clamp(-MOST_DEVIATIONS, MOST_DEVIATIONS)
