"""Training on a dataset, or on logs that are imported on first use."""

from functools import partial, wraps
from pathlib import Path
from typing import Any

from hijp.data.layout import METADATA
from hijp.model.model import Model
from hijp.training.places import Logs
from hijp.training.train import train as train_on_dataset


@wraps(train_on_dataset)
def train(data: str | Path, out: str | Path, **options: Any) -> Model:
    if not (Path(data) / METADATA).exists():
        from hijp.importing.importer import import_dataset  # It imports the tasks, which training does without.
        from hijp.importing.registry import recognises

        if recognises(data):
            logs = Logs(data)
            logs.import_to, data = partial(import_dataset, data), logs
    return train_on_dataset(data, out, **options)
