"""Action statistics, gathered in bounded memory."""

import numpy as np

from hijp.core.specs import ActionSpace
from hijp.data.dataset import Dataset


def measure_actions(dataset: Dataset, episodes: np.ndarray) -> dict[str, np.ndarray]:
    """The `mean`, `deviation`, `minimum` and `maximum` (A,) of these episodes' actions."""
    reference = dataset.actions[0].astype(np.float64)  # Summing around it keeps precision far from zero.
    total, squares = np.zeros_like(reference), np.zeros_like(reference)
    minimum, maximum = np.full_like(reference, np.inf), np.full_like(reference, -np.inf)
    for episode in episodes:
        actions = dataset.actions[dataset.action_starts[episode] : dataset.action_starts[episode + 1]]
        offsets = actions - reference
        total += offsets.sum(0)
        squares += np.square(offsets).sum(0)
        minimum, maximum = np.minimum(minimum, actions.min(0)), np.maximum(maximum, actions.max(0))
    count = dataset.index["steps"][episodes].sum()
    deviation = np.sqrt(np.maximum(squares / count - np.square(total / count), 0)) * (minimum < maximum)
    return {"mean": reference + total / count, "deviation": deviation, "minimum": minimum, "maximum": maximum}


def action_space(dataset: Dataset) -> ActionSpace:
    """The normalisation and bounds that the training split gives. A constant dimension keeps the scale 1."""
    measured = measure_actions(dataset, dataset.splits.train)
    limit, size = dataset.metadata.action_limit, dataset.metadata.action_size
    return ActionSpace(
        mean=measured["mean"].tolist(),
        scale=np.where(measured["deviation"] > 0, measured["deviation"], 1.0).tolist(),
        low=measured["minimum"].tolist() if limit is None else [-limit] * size,
        high=measured["maximum"].tolist() if limit is None else [limit] * size,
        chunk_steps=dataset.metadata.chunk_steps,
    )
