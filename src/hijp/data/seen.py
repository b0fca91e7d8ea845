"""Which episodes a model has trained on: short hashes that it carries, so that any dataset can be checked."""

import base64
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from hijp.core.errors import HijpError
from hijp.core.groups import group_of
from hijp.core.progress import log
from hijp.data.dataset import Dataset
from hijp.data.splits import split_groups

KEY = "trained_on"
MAX_HASHES = 512
"""Past this many, the smallest are kept: a fair sample, and the same one in every copy of the data."""
_KINDS = ("groups", "actions")
_HELD_OUT = ("validation", "test")  # Listed by their actions.
_GROUPING = ("group_key", "group_size")


def describe_data(dataset: Dataset) -> dict[str, Any]:
    """A model's `training["dataset"]`. Several datasets are listed under `parts`, by their number."""
    described = {"fingerprint": dataset.fingerprint, "episodes": len(dataset), "origin": dataset.metadata.origin}
    if len(dataset.parts) > 1:
        described["parts"] = {str(number): describe_data(part) for number, part in enumerate(dataset.parts, 1)}
    return described


def training_datasets(training: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The description of each dataset of a model's run."""
    return list(training["dataset"].get("parts", {}).values()) or [training["dataset"]]


def has_trained_on(training: Mapping[str, Any], dataset: Dataset) -> bool:
    return any(described["fingerprint"] == dataset.fingerprint for described in training_datasets(training))


def describe_seen(datasets: Sequence[Dataset], start: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """A model's `training[KEY]`, from its datasets and the `training` of the model that it starts from."""
    earlier = (start or {}).get(KEY)
    is_known = start is None or bool(earlier and earlier.get("whole_history"))
    learnt = [(dataset, dataset.splits.train) for dataset in datasets]
    if start and not earlier:  # It lists nothing, but may have learnt from this very data.
        shared = [dataset for dataset in datasets if has_trained_on(start, dataset)]
        learnt += [(dataset, split_groups(dataset.index["group"]).train) for dataset in shared]
        is_known = bool(shared) and "init" not in start
    described: dict[str, Any] = {"whole_history": is_known}
    lists = dict.fromkeys(_KINDS, learnt)
    lists |= {split: [(dataset, getattr(dataset.splits, split)) for dataset in datasets] for split in _HELD_OUT}
    for kind, listed in lists.items():
        hashes = [_hashes(dataset, episodes, kind) for dataset, episodes in listed]
        hashes += [_decoded(earlier, kind)] if earlier and (kind in _KINDS or kind in earlier) else []
        described[kind] = base64.b64encode(np.unique(np.concatenate(hashes))[:MAX_HASHES].tobytes()).decode()
    return described


def is_listed(training: Mapping[str, Any], dataset: Dataset, kind: str) -> np.ndarray:
    """(episodes,): whether a model lists each as trained on (`actions`), or as in its `validation` or `test` split."""
    if kind not in (stored := training.get(KEY) or {}):
        return np.zeros(len(dataset), bool)
    return np.isin(_hashes(dataset, np.arange(len(dataset)), kind), _decoded(stored, kind))


def unseen_episodes(training: Mapping[str, Any], dataset: Dataset, episodes: np.ndarray) -> np.ndarray:
    """Those of `episodes` whose group a model with this `training` has not trained on, with a warning of any others."""
    (dataset,) = dataset.parts  # Actions are hashed in their stored order.
    groups, stored, is_own = dataset.index["group"], training.get(KEY), has_trained_on(training, dataset)
    seen = np.zeros(len(episodes), bool)
    if is_own and (not stored or len(_decoded(stored, "actions")) >= MAX_HASHES):
        # A model that lists nothing was split by hash alone, and so is a dataset too large to list.
        is_annotated = dataset.labels or dataset.metadata.has_interventions  # Its splits were never by hash alone.
        seen = np.isin(groups[episodes], groups[(dataset.splits if is_annotated else split_groups(groups)).train])
    numbered = dataset.metadata.origin.get("group_size")  # Such groups have the same names in unrelated logs.
    for kind in () if not stored else ["actions"] if numbered else _KINDS:
        known = _decoded(stored, kind)
        found = np.isin(_hashes(dataset, episodes, kind), known)
        if len(known) >= MAX_HASHES and (found & ~seen).any() and not is_own:
            raise HijpError(
                f"The model trained on some of the episodes held out in {dataset.folder}, and on too many in all to "
                "list them. Use the dataset that it was trained on, or one of new episodes."
            )
        seen |= np.isin(groups[episodes], groups[episodes][found])
    if seen.any():
        log.warning(f"The model trained on {seen.sum():,} of these {len(seen):,} episodes, or on their siblings.")
    elif doubt := _doubt(training, dataset, episodes, is_own):
        log.warning(f"{doubt}, so it may have trained on some of these. To be sure, use newly recorded episodes.")
    return episodes[~seen]


def _doubt(training: Mapping[str, Any], dataset: Dataset, episodes: np.ndarray, is_own: bool) -> str | None:
    """Why the hashes, or for a model with none the rule that splits groups, may miss something."""
    if "init" in training and not (training.get(KEY) or {}).get("whole_history"):
        return "The model started from one that does not list its training episodes"
    if KEY in training or is_own:
        return None
    origins = training["dataset"]["origin"], dataset.metadata.origin
    if any(origins[0].get(name) != origins[1].get(name) for name in _GROUPING):
        return "The model does not list its training episodes, and its data was grouped otherwise"
    if dataset.splits.note or np.isin(episodes, dataset.splits.train).any():
        return "The model does not list its training episodes"
    return None


def _hashes(dataset: Dataset, episodes: np.ndarray, kind: str) -> np.ndarray:
    """32 bits for each episode: of its group, or of its actions, which are the same however it is grouped."""
    starts = dataset.action_starts
    wide: Iterable[int] = (
        (group_of(str(group)) for group in dataset.index["group"][episodes].tolist())
        if kind == "groups"
        else (group_of(dataset.actions[starts[episode] : starts[episode + 1]]) for episode in episodes)
    )
    return np.array([group >> 32 for group in wide], "<u4")


def _decoded(stored: Any, kind: str) -> np.ndarray:
    try:
        return np.frombuffer(base64.b64decode(stored[kind], validate=True), "<u4")
    except (KeyError, TypeError, ValueError) as error:
        raise HijpError("The model's list of training episodes is damaged. Restore its model.json.") from error
