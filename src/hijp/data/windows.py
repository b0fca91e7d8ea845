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

    def only(self, kept: np.ndarray) -> "WindowRows":
        """The windows with these numbers."""
        return WindowRows(**{name: each[kept] for name, each in vars(self).items()})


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

    def retraced(self, rows: WindowRows, ends: np.ndarray) -> np.ndarray:
        """The normalised chunks (B, C) that lead back from the windows' frames `ends` (B,) to the frames before.

        The actions come in reverse order. Those that name a place stay as they are, and speeds change their sign.
        """
        space, each = self.actions, np.arange(len(ends))
        actions = self.dataset.actions[rows.actions[each, ends - 1, None] + np.arange(space.chunk_steps)[::-1]]
        if space.relative:
            assert self.dataset.positions is not None
            return space.to_chunks(actions - self.dataset.positions[rows.states[each, ends], None])
        return space.to_chunks(np.where(space.held_at_rest or False, actions, -actions))

    def readings(self, state_rows: np.ndarray) -> np.ndarray:
        """The position and then the inputs (N, R), as far as the dataset has them."""
        columns = [each[state_rows] for each in (self.dataset.positions, self.dataset.inputs) if each is not None]
        return np.concatenate([np.empty((len(state_rows), 0), np.float32), *columns], 1)

    def past_actions(
        self, rows: WindowRows, anchors: np.ndarray, wanted: np.ndarray, most: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """The actions (B, most, A) before each anchor, of which up to `wanted` (B,) are real, and how many are.

        The others repeat the oldest real one. Where none is, they are 0.
        """
        first = rows.actions[np.arange(len(anchors)), anchors]
        known = np.minimum(wanted, first - self.dataset.action_starts[rows.episodes])
        actions = self.dataset.actions[first[:, None] - np.minimum(np.arange(most, 0, -1), known[:, None])]
        return actions * (known > 0)[:, None, None], known

    def resting(self, rows: WindowRows, anchors: np.ndarray, knows_past: np.ndarray) -> np.ndarray:
        """The normalised chunks (B, C) of a robot that stays where it is at each anchor.

        It holds its last command. If that is not known and there is a position, it holds the position.
        """
        space, first = self.actions, rows.actions[np.arange(len(anchors)), anchors]
        last = self.dataset.actions[np.maximum(first - 1, self.dataset.action_starts[rows.episodes])]
        if space.relative:
            assert self.dataset.positions is not None
            is_stepped = np.array([bool(each) for each in space.levels or [[]]])
            last = (last - self.dataset.positions[first + rows.episodes]) * (knows_past[:, None] | is_stepped)
        return space.to_chunks((last * (space.held_at_rest or 0))[:, None].repeat(space.chunk_steps, 1))
