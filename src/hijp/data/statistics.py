"""Statistics of actions and readings, gathered in bounded memory. They leave out spikes, such as a bus error's."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from hijp.core.errors import HijpError
from hijp.core.progress import log
from hijp.core.specs import ActionSpace, DataSpec, Reading, Relative
from hijp.data.dataset import Dataset
from hijp.data.kinds import action_kinds, describe_kinds
from hijp.data.numbering import spread
from hijp.data.spikes import interpolated, lasting_range

_MOST_LEVELS, _STEPS_A_LEVEL = 5, 8
_SAMPLED_EPISODES, _FEWEST_RESTS = 256, 20
_UNUSUAL_SHARES, _FEWEST_UNUSUAL = (0.0005, 0.005), 4  # Of the log's steps, the largest, which set no limit.
# A servo's force grows with its target's lead. Held to the log's own, a joint under a new load gives way, and its
# target follows it.
_LEAD_MARGIN = 2.0
_SLOWEST_RANGES = 0.01  # The least step limit, as a share of a joint's range.


class Statistics(NamedTuple):
    """Each (D,)."""

    mean: np.ndarray
    deviation: np.ndarray
    minimum: np.ndarray
    maximum: np.ndarray

    @property
    def scale(self) -> np.ndarray:
        """The deviation, or 1 for a constant."""
        return np.where(self.deviation > 0, self.deviation, 1.0)


class _Episodes:
    """The `spans` (N, 2) of one column's rows, with each spike replaced by the values around it.

    A spike is rare, and lies more than a whole range outside the values that last for three steps.
    """

    def __init__(self, values: np.ndarray, spans: np.ndarray) -> None:
        self._own = [values[first:end] for first, end in spans]
        self._sampled = spread(len(spans), _SAMPLED_EPISODES)
        rows = np.concatenate([self._own[number] for number in self._sampled])
        low, high = lasting_range(rows)
        margin = np.where(high > low, high - low, max(np.max(high - low), 1))
        is_rare = ((rows < low - margin) | (rows > high + margin)).mean(0) < 0.01
        self._low, self._high = np.where(is_rare, [low - margin, high + margin], [[-np.inf], [np.inf]])

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(self._mended, self._own)

    def sample(self) -> list[np.ndarray]:
        return [self._mended(self._own[number]) for number in self._sampled]

    def _mended(self, rows: np.ndarray) -> np.ndarray:
        return interpolated(rows, (rows < self._low) | (rows > self._high))


def data_spec(dataset: Dataset) -> DataSpec:
    """What a model must know of the training split. A policy's own steps set no scale and no limit."""
    metadata, (_, state_spans) = dataset.metadata, dataset.expert_spans(dataset.splits.train)

    def reading(name: str, values: np.ndarray, names: list[str]) -> Reading:
        return measure_reading(name, names, values, state_spans)

    inputs = dataset.readings(slice(None)).get("inputs", {})
    return DataSpec(
        metadata.image_size,
        action_space(dataset),
        metadata.task,
        metadata.render_quality,
        cameras=metadata.cameras,
        position=None if dataset.positions is None else reading("position", dataset.positions, metadata.action_names),
        inputs=[reading(name, values, metadata.input_names.get(name, [])) for name, values in inputs.items()],
        rate_hz=metadata.rate_hz,
        logged_position=metadata.logged_position,
        wraps=metadata.wraps,
        crops=metadata.crops,
    )


def measure_reading(name: str, names: list[str], values: np.ndarray, spans: np.ndarray) -> Reading:
    """A column's statistics in these spans (N, 2), each of which is an episode's first row and its end."""
    episodes = _Episodes(values, spans)
    measured = _measure(episodes)
    columns = (measured.mean, measured.scale, measured.minimum, measured.maximum)
    # What only jitters changes about as much in one step as in a whole episode.
    sample = episodes.sample()
    step = np.mean([np.abs(np.diff(rows, axis=0)).sum(0) / max(len(rows) - 1, 1) for rows in sample], 0)
    whole = np.mean([rows.std(0) for rows in sample], 0)
    is_parked = (step >= whole / 2) | (measured.deviation < min(1e-3, 0.01 * measured.deviation.max()))
    return Reading(name, *(column.tolist() for column in columns), names, is_parked.tolist())  # type: ignore[call-arg]


def measure_actions(dataset: Dataset, episodes: np.ndarray) -> Statistics:
    """Of these episodes' actions, spikes and all."""
    starts = dataset.action_starts
    return _measure(dataset.actions[starts[episode] : starts[episode + 1]] for episode in episodes)


def action_space(dataset: Dataset) -> ActionSpace:
    """The normalisation, bounds and limits that the training split gives. A constant dimension keeps the scale 1."""
    k, joints = dataset.metadata.chunk_steps, dataset.joint_positions
    action_spans, state_spans = dataset.expert_spans(dataset.splits.train)
    if None in (kinds := action_kinds(dataset)):
        raise HijpError(describe_kinds(dataset, kinds))
    if not dataset.metadata.task:
        log.info(describe_kinds(dataset, kinds))
    actions = _Episodes(dataset.actions, action_spans)
    positions = None if joints is None else _Episodes(joints, state_spans)
    measured, relative = _measure(actions), None
    if (limit := dataset.metadata.action_limit) is not None:
        measured.minimum[:], measured.maximum[:] = -limit, limit
    spans = measured.maximum - measured.minimum
    if dataset.positions is not None and positions:
        if np.diff(action_spans).max() < k:
            raise HijpError(
                f"No training episode of {dataset.folder} has {k} steps to imitate. Use longer ones or a shorter chunk."
            )
        follow = _fit_following(_offsets(actions, positions, k))
        relative = Relative(measured.minimum.tolist(), measured.maximum.tolist(), follow.tolist())
        measured = _measure(rows.swapaxes(1, 2).reshape(-1, len(spans)) for rows, _ in _offsets(actions, positions, k))
    steps = _measure(np.diff(sent, axis=0, prepend=sent[:1]) for sent in actions)
    space = ActionSpace(
        mean=measured.mean.tolist(),
        scale=measured.scale.tolist(),
        low=measured.minimum.tolist(),
        high=measured.maximum.tolist(),
        chunk_steps=k,
        relative=relative,
        names=dataset.metadata.action_names,
        levels=_levels(actions, len(spans), np.diff(action_spans).sum()),
        step_scale=steps.scale.tolist(),
        held_at_rest=[kind == "position" for kind in kinds],
    )
    return _with_limits(space, spans, actions.sample(), positions.sample() if positions else [])


def _with_limits(
    space: ActionSpace, spans: np.ndarray, actions: list[np.ndarray], positions: list[np.ndarray]
) -> ActionSpace:
    """Add what the guard allows, from some episodes. A dimension with a few values may switch between them at once."""
    is_switch = np.array([len(values) > 1 for values in space.levels])

    def ordinary(changes: np.ndarray, unusual_steps: float) -> np.ndarray:
        skipped = min(max(int(unusual_steps), _FEWEST_UNUSUAL), len(changes) // 2)
        usual = np.sort(np.abs(changes), 0)[-1 - skipped]
        return np.maximum(usual, np.where(is_switch, spans, _SLOWEST_RANGES * spans))

    changes = np.concatenate([np.diff(sent, axis=0, prepend=sent[:1]) for sent in actions])
    fewest, most = np.multiply(_UNUSUAL_SHARES, len(changes))
    step = ordinary(changes, np.clip(len(actions) / 2, fewest, most))  # A gripper may close just once in an episode.
    if not positions:
        return replace(space, step_limit=step.tolist())
    offsets = np.concatenate([sent - where[:-1] for sent, where in zip(actions, positions, strict=True)])
    padded = (np.pad(where, ((2, 3), (0, 0)), "reflect") for where in positions)
    motion = np.concatenate([np.ptp(sliding_window_view(where, 7, 0), axis=2) for where in padded])
    left = np.concatenate([sent - where[1:] for sent, where in zip(actions, positions, strict=True)])
    rests = [joint[is_still] for joint, is_still in zip(left.T, (motion <= step / 2).T, strict=True)]
    low, high = np.transpose(
        [np.quantile(rest, [0.005, 0.995]) if len(rest) >= _FEWEST_RESTS else [0, 0] for rest in rests]
    )
    low, high = np.where(is_switch, [-spans, spans], [low, high]).tolist()
    lead = np.maximum(_LEAD_MARGIN * ordinary(offsets, most), step)
    return replace(space, step_limit=step.tolist(), lead_limit=lead.tolist(), rest_low=low, rest_high=high)


def _levels(episodes: Iterable[np.ndarray], size: int, steps: int) -> list[list[float]]:
    """The values of each action dimension that keeps to a few, as a gripper that is open or shut does."""
    seen: dict[int, set[float]] = {dimension: set() for dimension in range(size)}
    for actions in episodes:
        seen = {dimension: values | set(actions[:, dimension].tolist()) for dimension, values in seen.items()}
        if not (seen := {dimension: values for dimension, values in seen.items() if len(values) <= _MOST_LEVELS}):
            break
    found = (sorted(seen.get(dimension, ())) for dimension in range(size))
    return [values if steps >= _STEPS_A_LEVEL * len(values) else [] for values in found]


def _measure(blocks: Iterable[np.ndarray]) -> Statistics:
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
    return Statistics(mean, deviation, minimum, maximum)


def _offsets(actions: _Episodes, positions: _Episodes, k: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each episode, every chunk's offsets (N, A, k) from its first position, and its move (N, A)."""
    for sent, where in zip(actions, positions, strict=True):
        if len(sent) >= k:
            yield sliding_window_view(sent, k, 0) - where[:-k, :, None], where[k:] - where[:-k]


def _fit_following(chunks: Iterable[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
    """`Relative.follow` (k + 1, A), by ridge regression for each dimension."""
    gram: Any = 0
    products: Any = 0
    for offsets, moves in chunks:
        inputs = np.concatenate([offsets, np.ones((*moves.shape, 1))], -1).transpose(1, 2, 0)  # (A, k + 1, N)
        gram, products = gram + inputs @ inputs.swapaxes(1, 2), products + inputs @ moves.T[..., None]
    return np.linalg.solve(gram + np.eye(gram.shape[1]) * (1e-4 * gram + 1e-12), products)[..., 0].T
