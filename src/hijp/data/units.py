"""Noticing that datasets, or a dataset and a model, give the same quantity in other units or a turn apart."""

import math
from collections.abc import Mapping

import numpy as np

from hijp.core.errors import HijpError
from hijp.core.specs import DataSpec, Reading
from hijp.data.dataset import Dataset
from hijp.data.layout import METADATA
from hijp.data.statistics import measure_reading

# Values are in other units if both their size and their spread differ by this factor in most columns, or in any one.
_RATIO_OF_MOST, _RATIO_OF_ONE = 8, 30
_JOINTS = "joint"


def check_units(dataset: Dataset, sources: np.ndarray, models: Mapping[str, DataSpec]) -> None:
    """Compare each part of a dataset with the models and the parts before it. `sources` gives each episode's part."""
    earlier = {whose: _streams_of_model(spec) for whose, spec in models.items()}
    for number, part in enumerate(dataset.parts):
        streams = _streams_of_episodes(dataset, np.flatnonzero(sources == number))
        for whose, others in () if part.metadata.units_confirmed else earlier.items():
            for label, reading in streams.items():
                if label in others and (fault := _difference(reading, others[label])):
                    raise HijpError(
                        f"{part.folder} differs from {whose} in its units: {fault}. Convert its log, and import it "
                        f'again. If the units are in fact the same, set "units_confirmed": true in '
                        f"{part.folder / METADATA}."
                    )
        earlier[str(part.folder)] = streams


def _streams_of_episodes(dataset: Dataset, episodes: np.ndarray) -> dict[str, Reading]:
    metadata, inputs = dataset.metadata, dataset.readings(slice(None)).get("inputs", {})
    action_spans, state_spans = (
        np.c_[starts[episodes], starts[episodes + 1]] for starts in (dataset.action_starts, dataset.state_starts)
    )
    joints, spans = dataset.positions, state_spans
    if joints is None:
        joints, spans = dataset.actions, action_spans
    streams = {"": measure_reading(_JOINTS, metadata.action_names, joints, spans)}
    for key, values in inputs.items():
        streams[key] = measure_reading(key, metadata.input_names.get(key, []), values, state_spans)
    return streams


def _streams_of_model(spec: DataSpec) -> dict[str, Reading]:
    space, joints = spec.actions, spec.position
    if joints is None and space.relative:  # A version 1 model knows only the range.
        low, high = np.array([space.relative.low, space.relative.high])
        joints = Reading(_JOINTS, list((low + high) / 2), list((high - low) / 4), list(low), list(high))
    elif joints is None:
        jitters = [step >= scale / 2 for step, scale in zip(space.step_scale, space.scale, strict=False)]
        joints = Reading(_JOINTS, space.mean, space.scale, space.low, space.high, parked=jitters)
    return {"": joints} | {reading.name: reading for reading in spec.inputs}


def _difference(own: Reading, other: Reading) -> str | None:
    """In words, the first column that cannot be in the same units in both."""
    if len(own.mean) != len(other.mean):
        return None
    mean, scale, low, high = (
        np.array([getattr(own, name), getattr(other, name)]) for name in ("mean", "scale", "low", "high")
    )
    faults = _in_other_units(mean, scale, high > low, [own.parked, other.parked or [False] * len(own.mean)])
    for turn in (2 * math.pi, 360) if own.name == _JOINTS else ():
        shifts = turn * np.sign(mean[1] - mean[0]) * [[1], [0]]
        meet_if_turned = ((low + shifts).max(0) <= (high + shifts).min(0)) & (low.max(0) > high.min(0))
        is_near_a_turn = np.abs(np.abs(mean[1] - mean[0]) - turn) < turn / 4
        faults |= meet_if_turned & is_near_a_turn & (np.median(np.abs([low, high]).max((0, 1))) <= 2 * turn)
    if not faults.any():
        return None
    column = int(faults.argmax())
    ranges = (f"{low[side, column]:.4g} to {high[side, column]:.4g}" for side in (0, 1))
    return f"{own.name} {own.names[column] if own.names else column} goes from {' against '.join(ranges)}"


def _in_other_units(mean: np.ndarray, scale: np.ndarray, varies: np.ndarray, jitters: list[list[bool]]) -> np.ndarray:
    """Which columns (N,) of two sides (2, N) differ by a factor. One that is parked on a side says nothing."""
    faults = np.zeros(mean.shape[1], bool)
    size = np.hypot(mean, scale)
    for small, large in ((0, 1), (1, 0)):
        is_telling = varies.all(0) & ~np.greater(jitters[small], jitters[large])
        ratios = np.minimum(size[large] / (size[small] + 1e-30), scale[large] / (scale[small] + 1e-30))
        suspects = is_telling & (ratios > _RATIO_OF_MOST)
        faults |= suspects if suspects.sum() > varies.any(0).sum() / 2 else suspects & (ratios > _RATIO_OF_ONE)
    return faults
