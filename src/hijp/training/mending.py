"""Carrying on from a model: which episodes the run takes, how long it trains, and whether it did any good."""

from copy import copy
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hijp.core.progress import log
from hijp.core.settings import with_changes
from hijp.data import seen
from hijp.data.dataset import Dataset
from hijp.data.numbering import spread
from hijp.data.splits import Splits
from hijp.methods.config import Config
from hijp.model.model import Model
from hijp.model.store import load_model, read_description, save_model, write_description

OUTCOME = "against_start"
"""The key in `training` for the comparison with the starting model. It is None until that has been made."""

_REPLAYED_CHUNKS = 10_000
_FEWEST_NEW_GROUPS_TO_HOLD_OUT = 8
_JUDGED_MOMENTS, _MOMENTS_AT_ONCE = 192, 32
_GOAL_CHUNKS = (1, 5, 1_000_000)  # The last is the episode's end.


def schedule(new_chunks: int) -> dict[str, int]:
    """The steps of each stage, for this many chunks that the starting model has not seen."""
    return {"steps": int(np.clip(4 * new_chunks, 500, 1200)), "control_steps": int(np.clip(6 * new_chunks, 1000, 1500))}


def shortened(config: Config, dataset: Dataset) -> tuple[Config, Dataset]:
    """Where the steps are left to the data: a short schedule, on the new episodes and a sample of the old ones."""
    splits, chunks = dataset.splits, dataset.index["steps"] // dataset.metadata.chunk_steps
    new, old = np.intersect1d(splits.train, splits.new), np.setdiff1d(splits.train, splits.new)
    new_chunks = int(chunks[new].sum())
    if not (steps := {name: count for name, count in schedule(new_chunks).items() if getattr(config, name) is None}):
        return config, dataset
    old = old[spread(len(old), 1 + len(old) * _REPLAYED_CHUNKS // max(int(chunks[old].sum()), 1))]
    log.info(
        f"The run trains on {len(new):,} new episodes of {new_chunks:,} chunks, and {len(old):,} old ones: "
        f"{' '.join(f'{name}={count}' for name, count in steps.items())}."
    )
    dataset = copy(dataset)
    dataset.splits = replace(splits, train=np.union1d(old, new))
    return with_changes(config, steps), dataset


def split_after(start: Model, dataset: Dataset) -> Dataset:
    """One stored dataset, in which each group that `start` has met keeps the split that it had.

    A few new groups are too dear to hold out. Where validation has none, it takes some that also train.
    """
    own, groups, numbers = dataset.splits, dataset.index["group"], np.arange(len(dataset))
    listed = [seen.is_listed(start.training, dataset, kind) for kind in ("actions", "validation", "test")]
    trained, validated, tested = (np.isin(groups, groups[is_listed]) for is_listed in listed)
    is_known = np.any(listed, 0)
    # Episodes are known by their actions. If another dataset has only known ones, they were replayed in a new scene.
    is_new = (~is_known | is_known.all()) & (not _has_learnt_from(start.training, dataset))
    is_free = ~(trained | validated | tested)
    if len(np.unique(groups[is_new])) < _FEWEST_NEW_GROUPS_TO_HOLD_OUT:
        is_free &= ~is_new
    held_out = np.setdiff1d(own.validation, own.train)  # They overlap where there is one group.
    validates = ~trained & (validated | (is_free & np.isin(numbers, held_out)))
    tests = ~(trained | validates) & (tested | (is_free & np.isin(numbers, own.test)))
    trains = ~(validates | tests)
    if not (validates & is_new).any():
        new = numbers[trains & is_new]
        validates[new[spread(len(new), _FEWEST_NEW_GROUPS_TO_HOLD_OUT)]] = True
    dataset = copy(dataset)
    validation = numbers[validates] if validates.any() else own.validation
    dataset.splits = Splits(numbers[trains], validation, numbers[tests], new=numbers[is_new])
    return dataset


def _has_learnt_from(training: dict[str, Any], dataset: Dataset) -> bool:
    """By the fingerprints of a model's runs, since its lists of episodes are only a sample of a large dataset."""
    if seen.has_trained_on(training, dataset) and not (training.get(OUTCOME) or {}).get("kept_start"):
        return True
    return "init" in training and _has_learnt_from(training["init"]["training"], dataset)


def keep_the_better(folder: Path, start: Model, dataset: Dataset) -> None:
    """Judge the finished model in `folder` against `start`, and leave the better one there.

    The old and the new validation episodes count equally, however many there are of each.
    """
    finished, validation = load_model(folder, "cpu", start.method.name), dataset.splits.validation
    is_new, errors = np.isin(validation, dataset.splits.new), {}
    for side, episodes in (("old", validation[~is_new]), ("new", validation[is_new])):
        if len(moments := _expert_moments(dataset, episodes)):
            before, after = errors[side] = [_error(model, dataset, moments) for model in (start, finished)]
            note = ", which also trained" if np.isin(episodes, dataset.splits.train).any() else ""
            log.info(f"On {len(episodes):,} {side} episodes{note}, the error went from {before:.3f} to {after:.3f}.")
    is_better = sum(after - before for before, after in errors.values()) <= 0  # A NaN is not.
    training = finished.training | {OUTCOME: {"errors": errors, "kept_start": not is_better}}
    if is_better:
        write_description(folder, read_description(folder) | {"training": training})
        return
    log.warning(
        "Training made the model worse on validation, so the result is the model that it started from. "
        "Record more episodes, or try more --steps."
    )
    kept = copy(start.method)
    kept.config = finished.method.config
    save_model(folder, kept, training | {name: start.training[name] for name in ("validation", seen.KEY)})


def _expert_moments(dataset: Dataset, episodes: np.ndarray) -> np.ndarray:
    """Frame rows, evenly spaced among those from which a person or a demonstrator acts for a whole chunk."""
    chunk_steps, rows = dataset.metadata.chunk_steps, [np.empty(0, np.int64)]
    for number in episodes[spread(len(episodes), _JUDGED_MOMENTS)]:
        steps = dataset.episode(number).frame_steps
        chunks = dataset.action_starts[number] + steps[steps + chunk_steps <= steps[-1], None] + np.arange(chunk_steps)
        rows.append(dataset.frame_starts[number] + np.flatnonzero(dataset.is_expert[chunks].all(1)))
    return np.concatenate(rows)[spread(sum(map(len, rows)), _JUDGED_MOMENTS)]


def _error(model: Model, dataset: Dataset, frame_rows: np.ndarray) -> float:
    """The mean absolute error of the first chunks that it plans, in each moving joint's standard deviations."""
    chunk_steps, stride = dataset.metadata.chunk_steps, dataset.metadata.frame_stride_steps
    episodes = np.searchsorted(dataset.frame_starts, frame_rows, side="right") - 1
    steps = dataset.index["first_frame_step"][episodes] + stride * (frame_rows - dataset.frame_starts[episodes])
    ahead = np.resize(_GOAL_CHUNKS, len(steps)) * (chunk_steps // stride)
    goal_rows, plans = np.minimum(frame_rows + ahead, dataset.frame_starts[episodes + 1] - 1), []
    model = model.for_datasets
    model.use_graphs(False)
    for part in np.array_split(np.arange(len(steps)), -(-len(steps) // _MOMENTS_AT_ONCE)):
        pictures, goals = dataset.pictures(frame_rows[part]), dataset.pictures(goal_rows[part])
        readings = dataset.readings(dataset.state_starts[episodes[part]] + steps[part])
        plans.append(model.plan(pictures, goals, guarded=False, **readings).actions[:, :chunk_steps])
    recorded = dataset.actions[(dataset.action_starts[episodes] + steps)[:, None] + np.arange(chunk_steps)]
    spec = model.spec
    errors = np.abs(np.concatenate(plans) - recorded).mean((0, 1))
    if spec.position is None:
        return float(np.mean(errors / spec.actions.scale))
    is_position = np.array(spec.actions.held_at_rest)
    errors /= np.where(is_position, spec.position.scale, spec.actions.scale)
    moves = ~(is_position & spec.position.parked)
    return float(errors[moves].mean() if moves.any() else errors.mean())
