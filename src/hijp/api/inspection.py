"""Summaries of datasets, models and result records."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from hijp.core.errors import HijpError
from hijp.data import layout
from hijp.data.dataset import open_dataset
from hijp.data.summary import summarise_dataset
from hijp.results.record import load_record


def inspect(path: str | Path) -> dict[str, Any]:
    """Describe a dataset folder, a model folder or a result record as JSON, whose `kind` says which it is."""
    path = Path(path)
    if path.is_file() and path.suffix == ".json":
        return {"kind": "result", **load_record(path)}
    if (path / layout.METADATA).exists():
        return {"kind": "dataset", **summarise_dataset(open_dataset(path))}
    from hijp.methods import store  # It imports torch, which the other two kinds do without.

    if not (path / store.METADATA).exists():
        cause = "is not a dataset folder, a model folder or a result record" if path.exists() else "does not exist"
        raise HijpError(f"{path} {cause}. Check the path.")
    model = store.load_model(path, "cpu")
    return {
        "kind": "model",
        "method": model.method.name,
        "weights": sum(weight.numel() for weight in model.method.parameters()),
        "planners": list(model.planners),
        "data": asdict(model.spec),
        "config": asdict(model.method.config),
        "training": model.training,
    }
