"""What `inspect` says about a dataset."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np

from hijp.data.dataset import Dataset
from hijp.data.numbering import spell, spread
from hijp.data.statistics import Statistics, measure_actions
from hijp.data.stillness import stillness_warnings

_OUTLIER_DEVIATIONS = 30
_MEASURED_EPISODES = 1024


def summarise_dataset(dataset: Dataset) -> dict[str, Any]:
    """Sizes, lengths, splits, action statistics and warnings, as JSON."""
    metadata, index, splits = dataset.metadata, dataset.index, dataset.splits
    actions = measure_actions(dataset, np.arange(len(dataset)))
    return {
        "task": metadata.task,
        "episodes": len(dataset),
        "steps": len(dataset.actions),
        "frames": len(dataset.frames),
        "bytes": sum(path.stat().st_size for path in dataset.folder.glob("*.bin")),
        "image_size": metadata.image_size,
        "cameras": metadata.cameras,
        "compression": metadata.compression,
        "render_quality": metadata.render_quality,
        "rate_hz": metadata.rate_hz,
        "chunk_steps": metadata.chunk_steps,
        "frame_stride_steps": metadata.frame_stride_steps,
        "action_size": metadata.action_size,
        "state_size": metadata.state_size,
        "position_size": metadata.position_size,
        "inputs": metadata.inputs,
        "action_names": metadata.action_names,
        "input_names": metadata.input_names,
        **{name: asdict(metadata)[name] for name in ("logged_position", "wraps", "crops", "speeds")},
        "episode_steps": {
            "minimum": int(index["steps"].min()),
            "median": float(np.median(index["steps"])),
            "mean": float(index["steps"].mean()),
            "maximum": int(index["steps"].max()),
        },
        "splits": {
            name: {
                "episodes": len(episodes),
                "groups": len(np.unique(index["group"][episodes])),
                "numbers": spell(dataset.source_numbers[episodes].tolist()),
            }
            for name, episodes in (("train", splits.train), ("validation", splits.validation), ("test", splits.test))
        },
        "corrections": _corrections(dataset),
        "labels": {
            label: {"episodes": len(episodes), "steps": int(index["steps"][episodes].sum())}
            | {name: int(np.isin(episodes, getattr(splits, name)).sum()) for name in ("train", "validation", "test")}
            | {"with_corrections": int(dataset.has_corrections[episodes].sum())}
            for number, label in enumerate(dataset.labels)
            for episodes in [np.flatnonzero(dataset.label_numbers == number)]
        },
        "actions": {name: values.tolist() for name, values in actions._asdict().items()}
        | {"autocorrelation": _autocorrelation(dataset, actions.mean).tolist()},
        "origin": metadata.origin,
        "fingerprint": dataset.fingerprint,
        "warnings": [*metadata.notes, *_warnings(dataset, actions)],
    }


def _corrections(dataset: Dataset) -> dict[str, int]:
    if not dataset.metadata.has_interventions:
        return {}
    return {
        "episodes": int(dataset.has_corrections.sum()),
        "steps": int(dataset.is_correction.sum()),
        "policy_steps": int((~dataset.is_expert).sum()),
    }


def find_warnings(dataset: Dataset) -> list[str]:
    """What the data itself shows that may spoil training or evaluation, without the notes left by its writer."""
    return list(_warnings(dataset, measure_actions(dataset, np.arange(len(dataset)))))


def _warnings(dataset: Dataset, actions: Statistics) -> Iterator[str]:
    metadata, splits = dataset.metadata, dataset.splits

    def named(dimensions: np.ndarray) -> str:
        names = [metadata.action_names[dimension] for dimension in dimensions if metadata.action_names]
        return f"{dimensions.tolist()} ({', '.join(names)})" if names else str(dimensions.tolist())

    if splits.note:
        yield splits.note
    elif not len(splits.test):
        yield "No group falls in the test split, so eval uses the validation split. Add episodes."
    if attempts := int((~dataset.is_demonstration & ~dataset.has_corrections).sum()):
        yield f"A person never takes over in {attempts:,} of {len(dataset):,} episodes, so those are not imitated."
    if len(constant := np.flatnonzero(actions.deviation == 0)):
        yield f"Action dimensions {named(constant)} never change, so a model will hold them constant."
    reach = np.maximum(actions.maximum - actions.mean, actions.mean - actions.minimum)
    if len(spiky := np.flatnonzero((actions.deviation > 0) & (reach > _OUTLIER_DEVIATIONS * actions.deviation))):
        yield (
            f"Action dimensions {named(spiky)} have values over {_OUTLIER_DEVIATIONS} standard deviations from "
            "their mean. Look for glitches in the log."
        )
    largest = max(actions.maximum.max(), -actions.minimum.min())
    if metadata.action_limit is not None and largest > 1.001 * metadata.action_limit:
        yield f"Actions reach ±{largest:.4g}, beyond the ±{metadata.action_limit:g} that planners keep to."
    if short := int((dataset.index["frames"] <= metadata.chunk_steps // metadata.frame_stride_steps).sum()):
        yield f"{short:,} episodes have no two frames a chunk apart, so training cannot use them."
    yield from stillness_warnings(dataset, actions.deviation)


def _autocorrelation(dataset: Dataset, mean: np.ndarray) -> np.ndarray:
    """Of each action dimension with its next value: near 1 for smooth actions, and near 0 for random ones."""
    products, squares = np.zeros((2, len(mean)))
    for number in spread(len(dataset), _MEASURED_EPISODES):
        actions = dataset.episode(number).actions - mean.astype(np.float64)
        products += (actions[1:] * actions[:-1]).sum(axis=0)
        squares += (actions[1:] ** 2 + actions[:-1] ** 2).sum(axis=0) / 2
    return np.divide(products, squares, out=np.ones_like(squares), where=squares > 0)
