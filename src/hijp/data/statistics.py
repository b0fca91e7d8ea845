"""Statistics of actions and readings, gathered in bounded memory."""

from collections.abc import Iterable, Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hijp.core.errors import HijpError
from hijp.core.specs import ActionSpace, DataSpec, Reading, Relative
from hijp.data.dataset import Dataset

_MOST_LEVELS, _STEPS_A_LEVEL = 5, 8
_REST_SAMPLES, _STILLEST_SHARE = 1000, 0.1


def data_spec(dataset: Dataset, past_steps: int = 0) -> DataSpec:
    """What a model must know of the training split."""
    metadata, starts = dataset.metadata, dataset.state_starts

    def reading(name: str, values: np.ndarray, names: list[str]) -> Reading:
        measured = _measure(values[starts[episode] : starts[episode + 1]] for episode in dataset.splits.train)
        scale = np.where(measured["deviation"] > 0, measured["deviation"], 1.0)
        columns = (measured["mean"], scale, measured["minimum"], measured["maximum"])
        return Reading(name, *(each.tolist() for each in columns), names=names)  # type: ignore[misc]

    inputs = dataset.readings(slice(None)).get("inputs", {})
    return DataSpec(
        metadata.image_size,
        action_space(dataset),
        metadata.task,
        metadata.render_quality,
        cameras=metadata.cameras,
        position=None if dataset.positions is None else reading("position", dataset.positions, metadata.action_names),
        inputs=[reading(name, values, metadata.input_names.get(name, [])) for name, values in inputs.items()],
        past_steps=past_steps,
    )


def measure_actions(dataset: Dataset, episodes: np.ndarray) -> dict[str, np.ndarray]:
    """The `mean`, `deviation`, `minimum` and `maximum` (A,) of these episodes' actions."""
    return _measure(_actions_of(dataset, episodes))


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
    steps = _measure(np.diff(each, axis=0, prepend=each[:1]) for each in _actions_of(dataset, dataset.splits.train))
    levels = _levels(dataset)
    return ActionSpace(
        mean=measured["mean"].tolist(),
        scale=np.where(measured["deviation"] > 0, measured["deviation"], 1.0).tolist(),
        low=measured["minimum"].tolist(),
        high=measured["maximum"].tolist(),
        chunk_steps=dataset.metadata.chunk_steps,
        relative=relative,
        names=dataset.metadata.action_names,
        levels=levels,
        step_scale=np.where(steps["deviation"] > 0, steps["deviation"], 1.0).tolist(),
        held_at_rest=[True] * len(levels) if relative else _held_at_rest(dataset).tolist(),
    )


def _actions_of(dataset: Dataset, episodes: np.ndarray) -> Iterator[np.ndarray]:
    starts = dataset.action_starts
    return (dataset.actions[starts[episode] : starts[episode + 1]] for episode in episodes)


def _levels(dataset: Dataset) -> list[list[float]]:
    """The values of each action dimension that keeps to a few, as a gripper that is open or shut does."""
    seen: dict[int, set[float]] = {dimension: set() for dimension in range(dataset.metadata.action_size)}
    for actions in _actions_of(dataset, dataset.splits.train):
        seen = {each: values | set(actions[:, each].tolist()) for each, values in seen.items()}
        if not (seen := {each: values for each, values in seen.items() if len(values) <= _MOST_LEVELS}):
            break
    steps = dataset.index["steps"][dataset.splits.train].sum()
    found = (sorted(seen.get(each, ())) for each in range(dataset.metadata.action_size))
    return [values if steps >= _STEPS_A_LEVEL * len(values) else [] for values in found]


def _held_at_rest(dataset: Dataset) -> np.ndarray:
    """Whether, in the chunks that change the picture least, each dimension is nearer its earlier value than 0."""
    metadata, index, rng = dataset.metadata, dataset.index, np.random.default_rng(0)
    k, hop = metadata.chunk_steps, metadata.chunk_steps // metadata.frame_stride_steps
    episodes = dataset.splits.train[index["frames"][dataset.splits.train] > 2 * hop]
    if not len(episodes):
        return np.ones(metadata.action_size, bool)
    episodes = rng.choice(episodes, _REST_SAMPLES)
    frames = rng.integers(hop, index["frames"][episodes] - hop)
    changes = [
        np.square(dataset.frames[row + hop].astype(np.int32) - dataset.frames[row]).mean()
        for row in dataset.frame_starts[episodes] + frames
    ]
    rows = dataset.action_starts[episodes] + index["first_frame_step"][episodes] + frames * metadata.frame_stride_steps
    rows = rows[np.argsort(changes)[: int(_STILLEST_SHARE * _REST_SAMPLES)]] + k // 2
    still, earlier = dataset.actions[rows], dataset.actions[rows - k]
    return np.abs(still - earlier).mean(0) < np.abs(still).mean(0) / 2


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
