"""Telling whether two episodes end alike, as demonstrations of one task do."""

import numpy as np
import torch
from torch import Tensor

from hijp.data.dataset import Dataset
from hijp.data.numbering import spread

OUTLINE_FRAMES, LATE_FRAMES = 16, 4
"""An episode's *outline* is this many evenly spaced frames, from its first to its last. The last few are *late*."""
_SAMPLED_LABELS, _SAMPLED_EPISODES, _COMPARED_EPISODES, _VIEWED_PX = 12, 32, 8, 48


def ends_like(outline: Tensor, end: Tensor) -> Tensor:
    """Whether, of an outline (..., 16, n), a late frame is the nearest to another episode's `end` (..., n).

    What differs between two episodes throughout, such as a parked arm or the light, adds to every distance alike.
    """
    return (outline - end.unsqueeze(-2)).square().sum(-1).argmin(-1) >= OUTLINE_FRAMES - LATE_FRAMES


def share_ending_alike(dataset: Dataset) -> float:
    """Of pairs of training demonstrations with one label, by their pixels. A sole one ends like itself."""
    episodes, found = _demonstrations(dataset), []
    labels = np.unique(dataset.label_numbers[episodes])
    for label in labels[spread(len(labels), _SAMPLED_LABELS)]:
        own = episodes[dataset.label_numbers[episodes] == label]
        outlines = _outlines(dataset, own[spread(len(own), _SAMPLED_EPISODES)])
        is_alike = torch.stack([ends_like(outline, outlines[:, -1]) for outline in outlines])
        found += is_alike[~torch.eye(len(outlines), dtype=torch.bool)].tolist()
    return float(np.mean(found)) if found else 1.0


def ends_at_goal(dataset: Dataset, episodes: np.ndarray) -> np.ndarray:
    """Whether each episode is a demonstration, or a correction that a person took to where demonstrations end."""
    finishes, demonstrations = dataset.is_demonstration[episodes], _demonstrations(dataset)
    for place in np.flatnonzero(dataset.is_correction[dataset.action_starts[episodes + 1] - 1]):
        own = demonstrations[dataset.label_numbers[demonstrations] == dataset.label_numbers[episodes[place]]]
        if len(peers := own if len(own) else demonstrations):
            outlines = _outlines(dataset, peers[spread(len(peers), _COMPARED_EPISODES)])
            finishes[place] = ends_like(outlines, _outlines(dataset, episodes[[place]])[:, -1]).float().mean() >= 0.5
    return finishes


def _demonstrations(dataset: Dataset) -> np.ndarray:
    train = dataset.splits.train
    return train[(dataset.index["frames"][train] > 0) & dataset.is_demonstration[train]]


def _outlines(dataset: Dataset, episodes: np.ndarray) -> Tensor:
    """(E, 16, n): the pixels of small pictures."""
    skip, starts = -(-max(dataset.metadata.picture_shape) // _VIEWED_PX), dataset.frame_starts
    rows = np.linspace(starts[episodes], starts[episodes + 1] - 1, OUTLINE_FRAMES).T.round().astype(int)
    return (
        torch.from_numpy(np.stack([dataset.frames.take(own, 0)[:, ::skip, ::skip] for own in rows])).flatten(2).float()
    )
