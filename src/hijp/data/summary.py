"""What `inspect` says about a dataset."""

from typing import Any

import numpy as np

from hijp.data.dataset import Dataset
from hijp.data.statistics import measure_actions


def summarise_dataset(dataset: Dataset) -> dict[str, Any]:
    """Sizes, lengths, splits, action statistics and warnings, as JSON."""
    metadata, index, splits = dataset.metadata, dataset.index, dataset.splits
    actions = measure_actions(dataset, np.arange(len(dataset)))
    warnings = [*metadata.notes, *filter(None, [splits.note])]
    if len(constant := np.flatnonzero(actions["deviation"] == 0)):
        warnings.append(f"Action dimensions {constant.tolist()} never change, so a model will hold them constant.")
    if short := int((index["frames"] <= metadata.chunk_steps // metadata.frame_stride_steps).sum()):
        warnings.append(f"{short:,} episodes have no two frames a chunk apart, so training cannot use them.")
    return {
        "task": metadata.task,
        "episodes": len(dataset),
        "steps": len(dataset.actions),
        "frames": len(dataset.frames),
        "bytes": sum(path.stat().st_size for path in dataset.folder.glob("*.bin")),
        "image_size": metadata.image_size,
        "render_quality": metadata.render_quality,
        "chunk_steps": metadata.chunk_steps,
        "frame_stride_steps": metadata.frame_stride_steps,
        "action_size": metadata.action_size,
        "state_size": metadata.state_size,
        "episode_steps": {
            "minimum": int(index["steps"].min()),
            "median": float(np.median(index["steps"])),
            "maximum": int(index["steps"].max()),
        },
        "splits": {
            name: {"episodes": len(episodes), "groups": len(np.unique(index["group"][episodes]))}
            for name, episodes in (("train", splits.train), ("validation", splits.validation), ("test", splits.test))
        },
        "actions": {name: values.tolist() for name, values in actions.items()},
        "origin": metadata.origin,
        "fingerprint": dataset.fingerprint,
        "warnings": warnings,
    }
