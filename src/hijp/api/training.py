"""Training on a dataset, or on logs that are imported on first use."""

from functools import wraps
from pathlib import Path
from typing import Any

from hijp.data.layout import METADATA
from hijp.model.model import Model
from hijp.model.store import IMPORTED_DATA
from hijp.nets.device import choose_device
from hijp.training.team import join_team
from hijp.training.train import train as train_on_dataset


@wraps(train_on_dataset)
def train(data: str | Path, out: str | Path, **options: Any) -> Model:
    if (Path(data) / METADATA).exists():
        return train_on_dataset(data, out, **options)
    with join_team(choose_device(options.get("device", "auto"))) as team:
        from hijp.importing.importer import import_dataset  # It imports the tasks, which training does without.
        from hijp.importing.registry import recognises

        if recognises(data):
            if team.writes:
                import_dataset(data, Path(out) / IMPORTED_DATA, overwrite=options.get("overwrite", False))
            data = Path(out) / IMPORTED_DATA
            team.wait()
        return train_on_dataset(data, out, **options)
