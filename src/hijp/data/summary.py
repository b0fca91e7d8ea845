"""What `inspect` says about a dataset."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from hijp.data.contact_sheet import spread
from hijp.data.dataset import Dataset
from hijp.data.statistics import measure_actions

_OUTLIER_DEVIATIONS = 30
_VIEWED_EPISODES, _VIEWED_FRAMES = 64, 8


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
        "compression": metadata.compression,
        "render_quality": metadata.render_quality,
        "chunk_steps": metadata.chunk_steps,
        "frame_stride_steps": metadata.frame_stride_steps,
        "action_size": metadata.action_size,
        "state_size": metadata.state_size,
        "position_size": metadata.position_size,
        "episode_steps": {
            "minimum": int(index["steps"].min()),
            "median": float(np.median(index["steps"])),
            "mean": float(index["steps"].mean()),
            "maximum": int(index["steps"].max()),
        },
        "splits": {
            name: {"episodes": len(episodes), "groups": len(np.unique(index["group"][episodes]))}
            for name, episodes in (("train", splits.train), ("validation", splits.validation), ("test", splits.test))
        },
        "actions": {name: values.tolist() for name, values in actions.items()},
        "origin": metadata.origin,
        "fingerprint": dataset.fingerprint,
        "warnings": [*metadata.notes, *_warnings(dataset, actions)],
    }


def find_warnings(dataset: Dataset) -> list[str]:
    """What the data itself shows that may spoil training or evaluation, without the notes left by its writer."""
    return list(_warnings(dataset, measure_actions(dataset, np.arange(len(dataset)))))


def _warnings(dataset: Dataset, actions: dict[str, np.ndarray]) -> Iterator[str]:
    metadata, splits = dataset.metadata, dataset.splits
    if splits.note:
        yield splits.note
    elif not len(splits.test):
        yield "No group falls in the test split, so evaluate with --split validation or add episodes."
    if len(constant := np.flatnonzero(actions["deviation"] == 0)):
        yield f"Action dimensions {constant.tolist()} never change, so a model will hold them constant."
    reach = np.maximum(actions["maximum"] - actions["mean"], actions["mean"] - actions["minimum"])
    if len(spiky := np.flatnonzero((actions["deviation"] > 0) & (reach > _OUTLIER_DEVIATIONS * actions["deviation"]))):
        yield (
            f"Action dimensions {spiky.tolist()} have values over {_OUTLIER_DEVIATIONS} standard deviations from "
            "their mean. Look for glitches in the log."
        )
    largest = max(actions["maximum"].max(), -actions["minimum"].min())
    if metadata.action_limit is not None and largest > 1.001 * metadata.action_limit:
        yield f"Actions reach ±{largest:.4g}, beyond the ±{metadata.action_limit:g} that planners keep to."
    if short := int((dataset.index["frames"] <= metadata.chunk_steps // metadata.frame_stride_steps).sum()):
        yield f"{short:,} episodes have no two frames a chunk apart, so training cannot use them."
    viewed = spread(len(dataset), _VIEWED_EPISODES)
    if frozen := [number for number in viewed if _is_frozen(dataset.episode(number).frames)]:
        yield (
            f"The picture does not change in {len(frozen)} of {len(viewed)} episodes sampled, such as episode "
            f"{frozen[0]}. Look at the frames with `hijp inspect --sheet`."
        )


def _is_frozen(frames: np.ndarray) -> bool:
    viewed = frames[spread(len(frames), _VIEWED_FRAMES)]
    return len(viewed) > 1 and bool((viewed == viewed[0]).all())
