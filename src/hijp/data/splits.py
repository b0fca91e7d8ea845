"""Splitting episodes by group: 80 / 10 / 10, or nearly all for training where groups are few."""

from dataclasses import dataclass, field

import numpy as np

from hijp.data.layout import Metadata

FEW_GROUPS = 20
"""With fewer groups than this, a fifth of them is too much to hold out."""
_FEWEST_TO_VALIDATE, _FEWEST_TO_TEST = 3, 5
"""The groups that a label needs, to spare one for validation and another for the test."""
_MASKED_NOTE = "The split follows mask/"
"""How an import's note begins where the log itself says which episodes are held out."""


@dataclass(frozen=True)
class Splits:
    """Episode numbers. `note` says how the split departs from the usual one."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    note: str | None = None
    new: np.ndarray = field(default_factory=lambda: np.arange(0))
    """In a run that starts from a model, the episodes of any split that are new to it."""


def split_by_label(
    index: np.ndarray,
    metadata: Metadata,
    label_numbers: np.ndarray,
    is_demonstration: np.ndarray,
    has_corrections: np.ndarray,
) -> Splits:
    """`split_dataset` for each label's demonstrations, and for its corrections if they are many. The rest train."""
    groups = index["group"]
    if is_demonstration.all() and (label_numbers == label_numbers[0]).all():
        return split_dataset(index, metadata)

    def holding_out(labels: np.ndarray, fewest_groups: int) -> Splits:
        strata = [
            (np.flatnonzero((labels == label) & is_kind), fewest)
            for label in np.unique(labels)
            for is_kind, fewest in ((is_demonstration, fewest_groups), (has_corrections, FEW_GROUPS))
        ]
        validation, test, spares = set[int](), set[int](), set[int]()
        for episodes, fewest in strata:
            if (count := len(np.unique(groups[episodes]))) >= fewest:
                split, own_groups = split_dataset(index[episodes], metadata), groups[episodes]
                validation |= {*own_groups[split.validation].tolist()} - {*own_groups[split.train].tolist()}
                test |= {*own_groups[split.test].tolist()}
                if count >= _FEWEST_TO_TEST and not len(split.test):
                    longest = split.train[index["frames"][episodes[split.train]].argmax()]
                    spares.add(int(own_groups[longest]))
        test = (test | spares) - validation if test else test  # A test split that left labels out would not judge them.
        for episodes, _ in strata:  # A group may hold episodes of several labels.
            if (members := {*groups[episodes].tolist()}) <= validation | test:
                kept = sorted(members, key=lambda group: (group in validation, group))[:1]
                validation, test = validation.difference(kept), test.difference(kept)
        return _holding_out(groups, list(validation), list(test), None)

    for labels, fewest in ((label_numbers, _FEWEST_TO_VALIDATE), (label_numbers, 2), (0 * label_numbers, 2)):
        if len((splits := holding_out(labels, fewest)).validation):
            return splits
    note = "The dataset has too few demonstrations or corrections to hold any out, so validation uses those that train."
    return Splits(np.arange(len(groups)), np.arange(len(groups)), np.arange(0), note)


def split_dataset(index: np.ndarray, metadata: Metadata) -> Splits:
    """A dataset's splits. They follow `split_groups`, unless groups are few or a split holds only aborted episodes.

    An episode counts as aborted if it has under half the median length, or is too short to judge a chunk by.
    """
    groups, frames = index["group"], index["frames"]
    shortest = min(metadata.chunk_steps // metadata.frame_stride_steps + 2, frames.max())
    whole = np.unique(groups[frames >= max(np.median(frames) / 2, shortest)])
    if len(whole) == 1:
        note = "The dataset has one group to learn from, so validation uses it too and nothing is held out."
        return Splits(np.arange(len(groups)), np.arange(len(groups)), np.arange(0), note)

    hashed, count = split_groups(groups), len(np.unique(groups))
    train, validation, test = (
        np.intersect1d(whole, groups[episodes]) for episodes in (hashed.train, hashed.validation, hashed.test)
    )
    if count < FEW_GROUPS and not any(note.startswith(_MASKED_NOTE) for note in metadata.notes):
        note = f"The dataset has too few groups ({count}) to spare a test split, so all but one of them train."
        return _holding_out(groups, [*validation, *test, *train][:1], [], note)
    if not (len(train) and len(validation)):
        note = "The validation or training split held only aborted episodes, so other groups take their place."
        kept = [*validation, *train[:-1], *test][:1]
        return _holding_out(groups, kept, np.setdiff1d(test, kept).tolist() if len(train) else [], note)
    if len(hashed.test) and not len(test):
        note = "The test split held only aborted episodes, so the dataset has none."
        return _holding_out(groups, groups[hashed.validation].tolist(), [], note)
    return hashed


def split_groups(groups: np.ndarray) -> Splits:
    """Split by each group's last decimal digit, which is the same in every dataset that holds the group."""
    digit = groups % np.uint64(10)
    train, validation, test = digit < 8, digit == 8, digit == 9
    note = None
    if len(np.unique(groups)) == 1:
        train = validation = np.ones(len(groups), bool)
        test = ~train
    elif not (train.any() and validation.any()):
        spare = test if test.any() and len(np.unique(groups[train])) < 2 else train
        kept = groups[validation].min() if validation.any() else groups[spare].min()
        validation = groups == kept
        train = (train if (train & ~validation).any() else np.ones_like(train)) & ~validation
        test = ~(train | validation)
        note = "The groups' hashes leave a split empty, so one group is chosen for validation."
    return Splits(np.flatnonzero(train), np.flatnonzero(validation), np.flatnonzero(test), note)


def _holding_out(groups: np.ndarray, validation: list[int], test: list[int], note: str | None) -> Splits:
    """The splits in which these groups are held out, and all others train."""
    validates, tests = (np.isin(groups, np.array(kept, np.uint64)) for kept in (validation, test))
    return Splits(np.flatnonzero(~(validates | tests)), np.flatnonzero(validates), np.flatnonzero(tests), note)
