"""The frames that training uses, end to end on the device, with how often each is drawn and where it leads."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from hijp.core.errors import HijpError
from hijp.data.dataset import Dataset
from hijp.recipe.endings import OUTLINE_FRAMES, ends_at_goal

_CORRECTIONS_SHARE, _NEW_SHARE = 0.3, 0.5  # The least share of each batch that these fill, however few they are.
_DRAWS_AN_ANCHOR = 4


@dataclass(frozen=True)
class Timeline:
    """The F frames of some episodes. A frame's *number* is its row here."""

    frame_rows: np.ndarray  # (F,) in the dataset
    state_rows: np.ndarray  # (F,) in the dataset
    frames_a_chunk: int
    tasks: int  # how many labels have a demonstration
    action_rows: Tensor  # (F,) in the dataset, of the action that was taken from the frame
    first_action_rows: Tensor  # (F,) of its episode
    first: Tensor  # (F,), the number of its episode's first frame
    last: Tensor  # (F,), and that of its last
    readings: Tensor  # (F, R) in the log's units
    labels: Tensor  # (F,), the number of its episode's label
    is_finished: Tensor  # (F,), whether its episode ends at the goal, which a correction need not
    demonstration_ends: Tensor  # the numbers of the demonstrations' last frames, in the order of their labels
    peers: Tensor  # (F, 2), where those of its label begin among them, and how many they are
    anchors: Tensor  # the numbers of frames that have another a chunk later, each as often as it should be drawn

    @classmethod
    def of(cls, dataset: Dataset, episodes: np.ndarray, every: int, device: torch.device) -> "Timeline":
        """One frame in `every`, counted back from each episode's last. `every` must divide a chunk's frames."""
        stride = dataset.metadata.frame_stride_steps
        counts = -(-dataset.index["frames"][episodes].astype(np.int64) // every)
        ends, labels = np.cumsum(counts) - 1, dataset.label_numbers[episodes]
        episode, last = np.repeat(episodes, counts), np.repeat(ends, counts)
        frames_left = last - np.arange(len(last))
        frame = dataset.index["frames"][episode] - 1 - every * frames_left
        step = dataset.index["first_frame_step"][episode] + stride * frame
        state_rows, action_rows = dataset.state_starts[episode] + step, dataset.action_starts[episode] + step
        columns = [values[state_rows] for values in (dataset.positions, dataset.inputs) if values is not None]
        frames_a_chunk = dataset.metadata.chunk_steps // stride // every
        if not len(anchors := np.flatnonzero(frames_left >= frames_a_chunk)):
            raise HijpError(
                f"No episode in this split of {dataset.folder} has two frames {dataset.metadata.chunk_steps} steps "
                "apart. Use longer episodes or a shorter chunk."
            )
        shown = np.flatnonzero(dataset.is_demonstration[episodes])
        shown = shown[np.argsort(labels[shown], kind="stable")]
        begins, stops = (np.searchsorted(labels[shown], labels, side) for side in ("left", "right"))
        # A label with no demonstration of its own belongs to the task that the others show, if there is only one.
        if (tasks := len(np.unique(labels[shown]))) == 1:
            labels, begins, stops = np.full_like(labels, labels[shown[0]]), 0 * begins, 0 * stops + len(shown)
        tensors = {
            "action_rows": action_rows,
            "first_action_rows": dataset.action_starts[episode],
            "first": last + 1 - np.repeat(counts, counts),
            "last": last,
            "readings": np.concatenate([np.empty((len(last), 0), np.float32), *columns], 1),
            "labels": np.repeat(labels, counts),
            "is_finished": np.repeat(ends_at_goal(dataset, episodes), counts),
            "demonstration_ends": ends[shown],
            "peers": np.repeat(np.stack([begins, stops - begins], 1), counts, 0),
        }
        weights = _weights(dataset, episode[anchors], tensors["labels"][anchors], action_rows[anchors])
        tensors["anchors"] = anchors[_in_proportion(weights)]
        on_device = {name: torch.from_numpy(values).to(device) for name, values in tensors.items()}
        return cls(dataset.frame_starts[episode] + frame, state_rows, frames_a_chunk, tasks, **on_device)

    def outline(self, frames: Tensor) -> Tensor:
        """(N, 16): evenly spaced frames of each one's episode, from its first to its last."""
        first, shares = self.first[frames, None], torch.linspace(0, 1, OUTLINE_FRAMES, device=frames.device)
        return first + (shares * (self.last[frames, None] - first)).round().long()


def _weights(dataset: Dataset, episodes: np.ndarray, labels: np.ndarray, action_rows: np.ndarray) -> np.ndarray:
    """How much each anchor counts. Labels count alike, and a few new episodes or corrections count for much."""
    _, places, counts = np.unique(labels, return_inverse=True, return_counts=True)
    weights = 1 / counts[places]
    for is_scarce, least_share in (
        (np.isin(episodes, dataset.splits.new) & dataset.is_expert[action_rows], _NEW_SHARE),
        (dataset.is_correction[action_rows], _CORRECTIONS_SHARE),
    ):
        if 0 < (share := weights[is_scarce].sum() / weights.sum()) < least_share:
            weights[is_scarce] *= least_share / (1 - least_share) * (1 - share) / share
    return weights


def _in_proportion(weights: np.ndarray) -> np.ndarray:
    """Indices that repeat in proportion to their weights."""
    count = len(weights) * (1 if weights.min() == weights.max() else _DRAWS_AN_ANCHOR)
    return np.searchsorted(np.cumsum(weights), (np.arange(count) + 0.5) / count * weights.sum())
