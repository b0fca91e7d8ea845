"""Splitting episodes 80 / 10 / 10 by group."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Splits:
    """Episode numbers. `note` says how the split departs from the usual one, where groups are few."""

    train: np.ndarray
    validation: np.ndarray
    test: np.ndarray
    note: str | None = None


def split_groups(groups: np.ndarray) -> Splits:
    """Split by each group's last decimal digit, which is the same in every dataset that holds the group."""
    digit = groups % np.uint64(10)
    train, validation, test = digit < 8, digit == 8, digit == 9
    count = len(np.unique(groups))
    note = None
    if count == 1:
        train = validation = np.ones(len(groups), bool)
        test = ~train
        note = "The dataset has one group, so validation uses the training episodes and nothing is held out."
    elif not (train.any() and validation.any()):
        spare = test if test.any() and len(np.unique(groups[train])) < 2 else train
        kept = groups[validation].min() if validation.any() else groups[spare].min()
        validation = groups == kept
        train = (train if (train & ~validation).any() else np.ones_like(train)) & ~validation
        test = ~(train | validation)
        note = f"The dataset has too few groups ({count}) to split by hash alone, so one is kept for validation."
    return Splits(np.flatnonzero(train), np.flatnonzero(validation), np.flatnonzero(test), note)
