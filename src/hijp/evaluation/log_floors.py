"""Simple predictors of a log's next chunk. None sees a goal, and a model should beat them all."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from hijp.data.dataset import Dataset
from hijp.evaluation.recordings import Windows

WITHOUT_PAST = ("hold_still", "usual_action", "look_up", "ridge")
WITH_PAST = ("repeat_last", "ridge_with_past")
_NEIGHBOURS, _PAST_STEPS, _FOLDS = 20, 8, 5
_TRAINING_WINDOWS, _VALIDATION_WINDOWS, _PICTURE_WINDOWS = 30_000, 2000, 4000
_PICTURE_FEATURES = 32
_STRENGTHS = np.logspace(-7, 2, 19)


@dataclass(frozen=True)
class FloorData:
    """The episodes that floors are fitted on, and those that choose their settings."""

    dataset: Dataset
    train: np.ndarray
    validation: np.ndarray


def guess_chunks(windows: Windows, floor_data: FloorData | None, k: int, scales: np.ndarray) -> dict[str, np.ndarray]:
    """Each floor's actions (S, N, k, A), with its best setting for the errors in each of the scales (S, A).

    With no `floor_data`, each window's are fitted on the other groups among `windows`.
    """
    shape = (len(scales), len(windows), k, scales.shape[1])
    guesses = {"repeat_last": np.broadcast_to(windows.actions(-1, 0), shape)}
    if "position" in windows.readings:
        guesses["hold_still"] = np.broadcast_to(windows.readings["position"][:, None], shape)
    if floor_data is not None:
        return guesses | _fitted(windows, floor_data, k, scales)
    episodes = np.unique(windows.episodes)
    folds = np.unique(windows.dataset.index["group"][episodes], return_inverse=True)[1] % _FOLDS
    count = folds.max() + 1
    for fold in range(count) if count > 1 else ():
        spare = (fold + 1) % count
        train = episodes[(folds != fold) & ((folds != spare) | (count == 2))]
        rows = np.isin(windows.episodes, episodes[folds == fold])
        others = FloorData(windows.dataset, train, episodes[folds == spare])
        for name, chunks in _fitted(windows[rows], others, k, scales).items():
            guesses.setdefault(name, np.empty(shape, np.float32))[:, rows] = chunks
    return guesses


def _fitted(windows: Windows, floor_data: FloorData, k: int, scales: np.ndarray) -> dict[str, np.ndarray]:
    has_position, scale = "position" in windows.readings, scales[0]
    count = _TRAINING_WINDOWS if has_position else _PICTURE_WINDOWS
    train = Windows.spanning(floor_data.dataset, floor_data.train, k, count, 0)
    if not len(train):
        return {}
    validation = Windows.spanning(floor_data.dataset, floor_data.validation, k, _VALIDATION_WINDOWS, 0) or train
    sets = train, validation, windows
    situations = standardised([rows.readings["position"] for rows in sets]) if has_position else _looks(sets)
    bases = [rows.readings.get("position", np.zeros((len(rows), len(scale))))[:, None] for rows in sets]
    pasts = [rows.actions(-_PAST_STEPS, 0) for rows in sets]
    lasts = [past[:, -1:] for past in pasts]
    motions = standardised([np.diff(past, axis=1, append=base) for past, base in zip(pasts, bases, strict=True)])
    both = [np.hstack(pair) for pair in zip(situations, motions, strict=True)]

    def best(learner: "_Learner", features: list[np.ndarray], origins: list[np.ndarray]) -> np.ndarray:
        """The learner's setting with the least validation error, on offsets from `origins`."""
        targets = [((sets[i].actions(0, k) - origins[i]) / scale).reshape(len(sets[i]), -1) for i in (0, 1)]
        predict = learner(features[0], targets[0])
        misses = [np.abs(guess - targets[1]).reshape(-1, len(scale)).mean(0) for guess in predict(features[1])]
        chosen, guesses = (np.array(misses) @ (scale / scales).T).argmin(0), predict(features[2])
        return origins[2] + np.stack([guesses[setting].reshape(len(windows), k, -1) for setting in chosen]) * scale

    guesses = {
        "look_up": best(look_up, situations, bases),
        "ridge": best(ridge, situations, bases),
        "ridge_with_past": best(ridge, both, lasts),
    }
    if not has_position:  # Whether actions are places or speeds, no constant has a lower error.
        guesses["usual_action"] = np.broadcast_to(np.median(train.actions(0, 1), 0), guesses["ridge"].shape)
    return guesses


_Predictor = Callable[[np.ndarray], list[np.ndarray]]
"""From features (N, F) to targets (N, T), once for each of a learner's settings."""
_Learner = Callable[[np.ndarray, np.ndarray], _Predictor]


def look_up(features: np.ndarray, targets: np.ndarray) -> _Predictor:
    """The mean, or the median, of the nearest windows' targets."""

    def predict(queries: np.ndarray) -> list[np.ndarray]:
        means, medians, known = [], [], torch.from_numpy(features)
        for part in torch.from_numpy(queries).split(256):
            rows = torch.cdist(part, known).topk(min(_NEIGHBOURS, len(known)), largest=False).indices
            nearest = targets[rows.numpy()]
            means.append(nearest.mean(1))
            medians.append(np.median(nearest, 1))
        return [np.concatenate(means), np.concatenate(medians)]

    return predict


def ridge(features: np.ndarray, targets: np.ndarray) -> _Predictor:
    """Ridge regression from centred features, at each strength."""
    features, mean = features.astype(np.float64), targets.mean(0)
    variances, axes = np.linalg.eigh(features.T @ features / len(features))
    products = axes.T @ (features.T @ (targets - mean)) / len(features)
    weights = [(axes / (variances.clip(0) + strength) @ products).astype(np.float32) for strength in _STRENGTHS]
    return lambda queries: [queries @ weight + mean.astype(np.float32) for weight in weights]


def standardised(sets: list[np.ndarray]) -> list[np.ndarray]:
    """Rows (N, ...) as (N, F), by the first set's mean and deviation. What is constant there is left out."""
    flat = [rows.reshape(len(rows), -1).astype(np.float64) for rows in sets]
    mean, deviation = flat[0].mean(0), np.where(np.ptp(flat[0], axis=0) > 0, flat[0].std(0), np.inf)
    return [((rows - mean) / deviation).astype(np.float32) for rows in flat]


def picture_features(sets: Sequence[Windows]) -> list[np.ndarray]:
    """Each set's thumbnails (N, F), along the main components of the first set's."""
    thumbnails = [windows.thumbnails() for windows in sets]
    mean = thumbnails[0].mean(0)
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(thumbnails[0].T, bias=True, dtype=np.float32)))
    axes = axes[:, -_PICTURE_FEATURES:] / np.sqrt(max(variances[-_PICTURE_FEATURES:].mean(), 1e-6))
    return [(rows - mean) @ axes for rows in thumbnails]


def _looks(sets: Sequence[Windows]) -> list[np.ndarray]:
    """What stands for a position where the log has none: the pictures' features, and any readings."""
    readings = [np.hstack([np.empty((len(rows), 0)), *rows.readings.get("inputs", {}).values()]) for rows in sets]
    return [np.hstack(pair) for pair in zip(picture_features(sets), standardised(readings), strict=True)]
