"""Action statistics, gathered in bounded memory."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hijp.core.errors import HijpError
from hijp.core.specs import ActionSpace, Relative
from hijp.data.dataset import Dataset


def measure_actions(dataset: Dataset, episodes: np.ndarray) -> dict[str, np.ndarray]:
    """The `mean`, `deviation`, `minimum` and `maximum` (A,) of these episodes' actions."""
    starts = dataset.action_starts
    return _measure(dataset.actions[starts[episode] : starts[episode + 1]] for episode in episodes)


def action_space(dataset: Dataset) -> ActionSpace:
    """The normalisation and bounds that the training split gives. A constant dimension keeps the scale 1."""
    measured, relative = measure_actions(dataset, dataset.splits.train), None
    if (limit := dataset.metadata.action_limit) is not None:
        measured["minimum"][:], measured["maximum"][:] = -limit, limit
    if dataset.positions is not None:
        relative = Relative(
            measured["minimum"].tolist(), measured["maximum"].tolist(), _fit_following(dataset).tolist()
        )
        measured = _measure(offsets.swapaxes(1, 2).reshape(-1, offsets.shape[1]) for offsets, _ in _offsets(dataset))
    return ActionSpace(
        mean=measured["mean"].tolist(),
        scale=np.where(measured["deviation"] > 0, measured["deviation"], 1.0).tolist(),
        low=measured["minimum"].tolist(),
        high=measured["maximum"].tolist(),
        chunk_steps=dataset.metadata.chunk_steps,
        relative=relative,
    )


def _measure(blocks: Iterable[np.ndarray]) -> dict[str, np.ndarray]:
    """Statistics of the rows of arrays (N, A). The variance is that within each plus that between them."""
    parts = [
        (
            np.full(block.shape[1], len(block)),
            block.mean(0, np.float64),
            block.var(0, np.float64),
            block.min(0),
            block.max(0),
        )
        for block in blocks
    ]
    counts, means, variances, minima, maxima = np.array(parts, np.float64).swapaxes(0, 1)
    mean, minimum, maximum = np.average(means, 0, counts), minima.min(0), maxima.max(0)
    deviation = np.sqrt(np.average(variances + (means - mean) ** 2, 0, counts)) * (minimum < maximum)
    return {"mean": mean, "deviation": deviation, "minimum": minimum, "maximum": maximum}


def _offsets(dataset: Dataset) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each training episode, every chunk's offsets (N, A, k) from its first position, and its move (N, A)."""
    k = dataset.metadata.chunk_steps
    long_enough = dataset.splits.train[dataset.index["steps"][dataset.splits.train] >= k]
    if not len(long_enough):
        raise HijpError(f"No training episode of {dataset.folder} has {k} steps. Use longer ones or a shorter chunk.")
    for episode in map(dataset.episode, long_enough):
        assert episode.positions is not None
        starts = episode.positions[:-k]
        yield sliding_window_view(episode.actions, k, 0) - starts[..., None], episode.positions[k:] - starts


def _fit_following(dataset: Dataset) -> np.ndarray:
    """`Relative.follow` (k + 1, A), by ridge regression for each dimension."""
    size, terms = dataset.metadata.action_size, dataset.metadata.chunk_steps + 1
    gram, products = np.zeros((size, terms, terms)), np.zeros((size, terms, 1))
    for offsets, moves in _offsets(dataset):
        inputs = np.concatenate([offsets, np.ones((*moves.shape, 1))], -1).transpose(1, 2, 0)  # (A, k + 1, N)
        gram += inputs @ inputs.swapaxes(1, 2)
        products += inputs @ moves.T[..., None]
    return np.linalg.solve(gram + np.eye(terms) * (1e-4 * gram + 1e-12), products)[..., 0].T
