"""Windows of frames k steps apart, with the action chunks between them."""

from dataclasses import dataclass

import numpy as np

from hijp.core.errors import HijpError
from hijp.core.specs import ActionSpace
from hijp.data.dataset import Dataset


@dataclass(frozen=True)
class WindowRows:
    """Where B windows lie in a dataset. A window shorter than W repeats its last frame and chunk."""

    episodes: np.ndarray  # (B,)
    frames: np.ndarray  # (B, W) rows of Dataset.frames
    states: np.ndarray  # (B, W) rows of Dataset.states
    actions: np.ndarray  # (B, W - 1) the first row of each chunk in Dataset.actions
    lengths: np.ndarray  # (B,) real frames, at least 2


class WindowSampler:
    """Draws windows from some of a dataset's episodes, in proportion to their frames."""

    def __init__(self, dataset: Dataset, episodes: np.ndarray, actions: ActionSpace) -> None:
        self.dataset = dataset
        self.actions = actions
        self.frames_per_chunk = actions.chunk_steps // dataset.metadata.frame_stride_steps
        starts = np.maximum(dataset.index["frames"][episodes].astype(np.int64) - self.frames_per_chunk, 0)
        if not starts.any():
            raise HijpError(
                f"No episode in this split of {dataset.folder} has two frames {actions.chunk_steps} steps apart. "
                "Use longer episodes or a shorter chunk."
            )
        self._episodes = episodes
        self._ends = np.cumsum(starts)
        self._starts = starts

    def rows(self, rng: np.random.Generator, count: int, window_frames: int, *, whole: bool = True) -> WindowRows:
        """Windows that are `whole` wherever the episode is long enough, or else that start at any frame."""
        dataset, hop = self.dataset, self.frames_per_chunk
        choice = np.searchsorted(self._ends, rng.integers(self._ends[-1], size=count), side="right")
        episode, starts = self._episodes[choice], self._starts[choice]
        if whole:
            starts = np.maximum(starts - (window_frames - 2) * hop, np.minimum(starts, hop))
        first = rng.integers(starts)
        lengths = np.minimum((dataset.index["frames"][episode] - 1 - first) // hop + 1, window_frames)
        frames = first[:, None] + hop * np.minimum(np.arange(window_frames), lengths[:, None] - 1)
        steps = dataset.index["first_frame_step"][episode, None] + frames * dataset.metadata.frame_stride_steps
        chunk_steps = np.minimum(steps[:, :-1], steps[:, -1:] - self.actions.chunk_steps)
        return WindowRows(
            episodes=episode,
            frames=dataset.frame_starts[episode, None] + frames,
            states=dataset.state_starts[episode, None] + steps,
            actions=dataset.action_starts[episode, None] + chunk_steps,
            lengths=lengths,
        )

    def chunks(self, rows: WindowRows, count: int | None = None) -> np.ndarray:
        """The windows' normalised chunks (B, W - 1, C), or only the first `count` of each."""
        first_rows = rows.actions[:, :count]
        actions = self.dataset.actions.take(first_rows[..., None] + np.arange(self.actions.chunk_steps), 0)
        if self.actions.relative:
            assert self.dataset.positions is not None
            actions -= self.dataset.positions[first_rows + rows.episodes[:, None]][:, :, None]
        return self.actions.to_chunks(actions)
