"""Training on datasets, or on logs that are imported on first use."""

from collections.abc import Sequence
from functools import partial, wraps
from pathlib import Path
from typing import Any

from hijp.core.errors import HijpError
from hijp.data.layout import METADATA
from hijp.model.model import Model
from hijp.training.places import Logs
from hijp.training.train import listed
from hijp.training.train import train as train_on_dataset


@wraps(train_on_dataset)
def train(data: str | Path | Sequence[str | Path], out: str | Path, **options: Any) -> Model:
    paths = listed(data)
    for path in (given for given in paths if not (Path(given) / METADATA).exists()):
        from hijp.importing.importer import import_dataset  # It imports the tasks, which training does without.
        from hijp.importing.registry import recognises

        if not recognises(path):
            continue
        if len(paths) > 1:
            raise HijpError(
                f"{path} is not a hijp dataset yet, and only a run's sole log is imported on first use. "
                f"Run `hijp import {path} --out DIR`, and train on DIR."
            )
        logs = Logs(path)
        logs.import_to = partial(import_dataset, path)
        return train_on_dataset(logs, out, **options)
    return train_on_dataset(paths, out, **options)
