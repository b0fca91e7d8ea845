"""Telling whether two episodes end alike, as demonstrations of one task do."""

import numpy as np
import torch
from torch import Tensor

from hijp.data.contact_sheet import spread
from hijp.data.dataset import Dataset

OUTLINE_FRAMES, LATE_FRAMES = 16, 4
"""An episode's *outline* is this many evenly spaced frames, from its first to its last. The last few are *late*."""
_SAMPLED_EPISODES, _VIEWED_PX = 32, 48


def ends_like(outline: Tensor, end: Tensor) -> Tensor:
    """Whether, of an outline (..., 16, n), a late frame is the nearest to another episode's `end` (..., n).

    What differs between two episodes throughout, such as a parked arm or the light, adds to every distance alike.
    """
    return (outline - end.unsqueeze(-2)).square().sum(-1).argmin(-1) >= OUTLINE_FRAMES - LATE_FRAMES


def share_ending_alike(dataset: Dataset) -> float:
    """Of pairs of training episodes, by their pixels. A sole episode ends like itself."""
    episodes = dataset.splits.train[dataset.index["frames"][dataset.splits.train] > 0]
    episodes, starts = episodes[spread(len(episodes), _SAMPLED_EPISODES)], dataset.frame_starts
    if len(episodes) < 2:
        return 1.0
    skip = -(-max(dataset.metadata.picture_shape) // _VIEWED_PX)
    rows = np.linspace(starts[episodes], starts[episodes + 1] - 1, OUTLINE_FRAMES).T.round().astype(int)
    outlines = torch.from_numpy(np.stack([dataset.frames.take(own, 0)[:, ::skip, ::skip] for own in rows]))
    outlines = outlines.flatten(2).float()
    is_alike = torch.stack([ends_like(outline, outlines[:, -1]) for outline in outlines])
    return float(is_alike[~torch.eye(len(episodes), dtype=torch.bool)].float().mean())
