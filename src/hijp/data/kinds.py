"""Telling which actions are speeds, which are 0 at rest, and which are positions, which keep their value."""

from typing import Literal

import numpy as np

from hijp.data.dataset import Dataset
from hijp.runtime.hijp_runtime import names_a_speed

Kind = Literal["speed", "position"]
_SAMPLES, _VIEWED_PX, _NOISE_LEVELS = 1500, 64, 8
_STEADIEST_SHARE, _FEWEST_SAMPLES = 0.1, 5


def action_kinds(dataset: Dataset) -> list[Kind | None]:
    """What each action dimension is, or None where the log cannot tell. The user's word and then a name come first."""
    metadata = dataset.metadata
    if metadata.speeds is not None:
        return ["speed" if speed else "position" for speed in metadata.speeds]
    names = metadata.action_names or [""] * metadata.action_size
    named = list(map(names_a_speed, names))
    if None in named:
        found = _kinds_in(*_moments(dataset), np.array(named, bool), dataset.joint_positions is not None)
        default = True if metadata.task else None
        named = [
            (default if kind is None else kind == "speed") if said is None else said
            for said, kind in zip(named, found, strict=True)
        ]
    return [None if speed is None else "speed" if speed else "position" for speed in named]


def describe_kinds(dataset: Dataset, kinds: list[Kind | None] | None = None) -> str:
    """The finding in words, with the way to correct it, or the question where there is no finding."""
    kinds = kinds or action_kinds(dataset)
    names = dataset.metadata.action_names or list(map(str, range(len(kinds))))

    def listed(wanted: Kind | None) -> str:
        found = [name for name, kind in zip(names, kinds, strict=True) if kind == wanted]
        return "all" if len(found) == len(names) else ", ".join(found) or "none"

    remedy = "repeat the import with --speeds NAMES, all or none, or give DatasetWriter speeds="
    if None in kinds:
        return (
            f"The log does not show whether these actions of {dataset.folder} are speeds or positions: {listed(None)}. "
            f"To stand still, a speed gets 0 and a position is kept. Which are speeds? To say, {remedy}."
        )
    return (
        f"Actions that are speeds, and get 0 to stand still: {listed('speed')}. Positions, which are kept: "
        f"{listed('position')}. If that is wrong, {remedy}."
    )


def _moments(dataset: Dataset) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """At random frames: the picture's change by the next (N,), and the actions then (N, A) and around (N, n, A).

    Where the position is measured it stands for the actions around, since it moves just when the picture does.
    """
    metadata, index, rng = dataset.metadata, dataset.index, np.random.default_rng(0)
    stride, skip = metadata.frame_stride_steps, -(-max(metadata.picture_shape) // _VIEWED_PX)
    usable = np.flatnonzero(index["frames"] > 1)
    episodes = rng.choice(usable, _SAMPLES) if len(usable) else usable
    frames = rng.integers(index["frames"][episodes] - 1)
    changes = []
    rows, places = np.unique(dataset.frame_starts[episodes] + frames, return_inverse=True)
    mapped = dataset.frames
    for done, row in enumerate(rows):
        if done % 16 == 0 and isinstance(mapped, np.ndarray):  # Anew, or each sample's pages would stay resident.
            mapped = Dataset(dataset.folder, metadata).frames
        before, after = mapped[row : row + 2][:, ::skip, ::skip].astype(np.float32)
        changes.append(np.linalg.norm(np.maximum(np.abs(after - before) - _NOISE_LEVELS, 0)))
    steps = index["first_frame_step"][episodes] + frames * stride
    during = dataset.actions[(dataset.action_starts[episodes] + steps)[:, None] + np.arange(stride)].mean(1)
    around = np.clip(steps[:, None] + np.arange(-2, stride + 2), 0, index["steps"][episodes, None] - 1)
    if (positions := dataset.joint_positions) is not None:
        return np.array(changes)[places], during, positions[dataset.state_starts[episodes, None] + around]
    return np.array(changes)[places], during, dataset.actions[dataset.action_starts[episodes, None] + around]


def _kinds_in(
    changes: np.ndarray, actions: np.ndarray, around: np.ndarray, named: np.ndarray, is_measured: bool
) -> list[Kind | None]:
    """A steady position leaves the picture still, wherever it is. A steady speed does so only at 0."""
    if not len(changes):
        return ["speed" if speed else "position" if is_measured else None for speed in named]
    low, high = np.quantile(actions, [0.005, 0.995], axis=0)
    actions, around = actions.clip(low, high), around.clip(low, high) if not is_measured else around
    spread, size = actions.std(0), np.quantile(np.abs(actions), 0.9, axis=0)
    size = np.where(size > 0, size, np.maximum(-low, high))
    is_far, is_near = np.abs(actions) >= size / 2, np.abs(actions) <= size / 10
    is_centred = np.abs(actions.mean(0)) <= spread
    is_rough = np.abs(np.diff(around, axis=1)).mean((0, 1)) > spread / 2
    unit = np.maximum(spread, np.median(spread) / 10) + 1e-30

    def stills_picture(dimension: int, speeds: np.ndarray) -> bool:
        """Whether, with this dimension far from 0, the picture slows down when the actions ask for little motion."""
        motion = (np.where(speeds, np.abs(actions), np.ptp(around, axis=1)) / unit).mean(1)[is_far[:, dimension]]
        seen, is_steady = changes[is_far[:, dimension]], motion <= np.quantile(motion, _STEADIEST_SHARE)
        expected = motion[is_steady].mean() / max(motion.mean(), 1e-30)
        return bool(seen[is_steady].mean() <= seen.mean() * (1 + expected) / 2)

    def stops_at_zero(dimension: int) -> bool:
        near, far = changes[is_near[:, dimension]], changes[is_far[:, dimension]]
        return len(near) >= _FEWEST_SAMPLES and near.mean() < far.mean() * (0.25 if is_measured else 0.6)

    dimensions = range(len(named))
    # No robot is sent positions that leap about their range at every step.
    speeds = named | (is_rough & (low <= size / 10) & (high >= -size / 10) & (not is_measured))
    stops = np.array([stops_at_zero(dimension) for dimension in dimensions])
    for dimension in np.flatnonzero(stops & ~speeds).tolist():
        others = speeds | (stops & (np.arange(len(named)) != dimension))
        stops[dimension] = not (stills_picture(dimension, speeds) or stills_picture(dimension, others))
    speeds |= stops
    kinds: list[Kind | None] = []
    for dimension in dimensions:
        is_switch = len(np.unique(around[..., dimension])) == 2 and low[dimension] <= 0 <= high[dimension]
        if speeds[dimension]:
            kinds.append("speed")
        elif is_measured or is_switch or stills_picture(dimension, speeds):
            kinds.append("position")
        else:
            kinds.append("speed" if is_centred[dimension] else None)
    return kinds
