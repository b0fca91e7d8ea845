"""Summaries of datasets, models and result records."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from hijp.core.errors import HijpError
from hijp.core.files import read_document
from hijp.data import layout
from hijp.data.contact_sheet import write_contact_sheet
from hijp.data.dataset import open_dataset
from hijp.data.summary import summarise_dataset
from hijp.importing.registry import recognises
from hijp.results.record import load_record
from hijp.runtime import hijp_runtime


def inspect(path: str | Path, *, sheet: str | Path | None = None, overwrite: bool = False) -> dict[str, Any]:
    """Describe a dataset, a model, an exported runtime or a result record as JSON, whose `kind` says which it is.

    Args:
        path: Its folder or file.
        sheet: A PNG file for a contact sheet of a dataset's frames.
        overwrite: Replace the sheet if it exists.
    """
    path = Path(path)
    if (path / layout.METADATA).exists():
        dataset = open_dataset(path)
        if sheet is not None:
            write_contact_sheet(dataset, Path(sheet), overwrite=overwrite)
        return {"kind": "dataset", **summarise_dataset(dataset)}
    if sheet is None and (path / hijp_runtime.FACTS).exists():
        facts = read_document(path / hijp_runtime.FACTS, "runtime", hijp_runtime.VERSION, keep_version=True)
        return {"kind": "runtime", **facts}
    if path.exists() and recognises(path):
        raise HijpError(f"{path} is not a hijp dataset yet. Run `hijp import {path} --out DIR`, and inspect DIR.")
    if sheet is not None and path.exists():
        raise HijpError(f"Only a dataset has a contact sheet, and {path} is not one. Leave out --sheet.")
    if path.is_file() and path.suffix == ".json":
        return {"kind": "result", **load_record(path)}
    from hijp.model import store  # These import torch, which the other kinds do without.
    from hijp.model.judgement import read_judgement

    if not (store.model_folder(path) / store.METADATA).exists():
        cause = "is not a dataset, a model, a runtime or a result record" if path.exists() else "does not exist"
        raise HijpError(f"{path} {cause}. Check the path.")
    model = store.load_model(path, "cpu")
    judgement = read_judgement(model)
    return {
        "kind": "model",
        "method": model.method.name,
        "weights": sum(weight.numel() for weight in model.method.parameters()),
        "planners": list(model.planners),
        "labels": list(model.goals),
        "data": asdict(model.spec),
        "config": asdict(model.method.config),
        "training": model.training,
        "verdict": judgement.verdict if judgement else [],
    }
