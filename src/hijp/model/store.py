"""The files of a model folder, as docs/formats.md describes them."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save

from hijp.core.errors import HijpError
from hijp.core.files import claim_folder, damaged, read_document, write_atomic, write_document
from hijp.core.progress import log
from hijp.core.settings import with_changes
from hijp.core.specs import DataSpec
from hijp.methods.base import Method
from hijp.methods.registry import method_named
from hijp.model.model import Model
from hijp.nets.device import choose_device

VERSION = 1
METADATA = "model.json"
WEIGHTS = "weights.safetensors"
SHIPPED = Path(__file__).parents[1] / "shipped"
IMPORTED_DATA = "data"
"""The subfolder for a dataset that training imported on first use."""


def write_tensors(path: Path, tensors: Mapping[str, torch.Tensor], text: dict[str, str] | None = None) -> None:
    """Write a safetensors file atomically."""
    write_atomic(path, save({name: each.detach().cpu().contiguous() for name, each in tensors.items()}, text))


def read_tensors(path: Path) -> tuple[dict[str, torch.Tensor], dict[str, str]]:
    """The tensors and the text of a safetensors file."""
    try:
        with safe_open(path, "pt") as file:
            return {name: file.get_tensor(name) for name in file.keys()}, file.metadata() or {}  # noqa: SIM118
    except (SafetensorError, FileNotFoundError) as error:
        raise damaged(path, str(error)) from error


def save_model(folder: Path, method: Method, training: Mapping[str, Any], dtype: torch.dtype = torch.float32) -> None:
    """Write the weights, then the description that makes the folder a model."""
    weights = {name: weight.to(dtype) for name, weight in method.named_parameters()}
    write_tensors(folder / WEIGHTS, method.state_dict() | weights)
    body = {"method": method.name, "config": asdict(method.config), "data": asdict(method.spec), "training": training}
    write_document(folder / METADATA, "model", VERSION, body)


def save_compact_copy(model: Model, folder: Path, overwrite: bool) -> None:
    """Write a model with float16 weights and no training state."""
    if (folder / METADATA).exists() and not overwrite:
        raise HijpError(f"{folder} already holds a model. Choose another --out, or pass --overwrite.")
    with claim_folder(folder, METADATA, [WEIGHTS], overwrite):
        save_model(folder, model.method, model.training, torch.float16)


def model_folder(model: str | Path) -> Path:
    """The folder named, or if that holds no model, that of the shipped model with this name."""
    shipped = {path.parent.name: path.parent for path in SHIPPED.glob(f"*/{METADATA}")}
    return Path(model) if (Path(model) / METADATA).exists() else shipped.get(str(model), Path(model))


def load_model(path: str | Path, device: str = "auto") -> Model:
    """Open a shipped model by name, or the folder that training wrote."""
    folder = model_folder(path)
    document = read_document(folder / METADATA, "model", VERSION, ("method", "config", "data", "training"))
    kind = method_named(document["method"])
    try:
        spec = DataSpec.from_json(document["data"])
    except (KeyError, TypeError) as error:
        raise damaged(folder / METADATA, f"in its data section: {error}") from error
    with torch.random.fork_rng(devices=[]):
        method = kind(spec, with_changes(kind.config_type(), document["config"]))
    try:
        method.load_state_dict(read_tensors(folder / WEIGHTS)[0])
    except RuntimeError as error:
        raise damaged(folder / WEIGHTS, f"its tensors do not fit {METADATA}") from error
    training = document["training"]
    if training["steps_done"] < training["steps"]:
        log.warning(f"{folder} has had {training['steps_done']:,} of its {training['steps']:,} training steps.")
    return Model(method.on(choose_device(device)), training, folder)
