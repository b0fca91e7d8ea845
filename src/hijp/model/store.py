"""A model is a folder, of which planning needs only `model.json` and `weights.safetensors`.

| File | Contents |
|---|---|
| `model.json` | `method`, `config`, `labels`, `data` (names, statistics, limits, rate, wraps, crops) and `training` |
| `weights.safetensors` | The weights, the frame `typical_goal`, and `goals`, which has a frame for each label |
| `run.json` | The settings and the hashes of the data that a resumed run must match |
| `checkpoint.safetensors`, `latents-STAGE.bin` | The run's state, and cached latents until it ends |
| `log.jsonl` | On each line, `kind` (`train`, `validation` or `continued`), `stage`, `step` and `losses` |
| `data/` | The dataset, if `train` imported it |
| `judgement.json` | `hijp-judgement` 1: the last `verdict`, `fit_for_robot`, and a hash of the `model` judged |

| In `training` | Meaning |
|---|---|
| `dataset` | Its fingerprint, and the `parts` of a run on several datasets |
| `trained_on` | `groups`, `actions`, `validation`, `test`: base64 of up to 512 little-endian 32-bit episode hashes |
| `trained_on.whole_history` | False if the model of `--init` listed no episodes |
| `against_start` | After `--init`, the validation `errors` before and after, and whether the run `kept_start` |

Versions 1 and 2 have no limits for the guard, so those are estimated from their statistics.
"""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any, NotRequired

import numpy as np
import torch
from typing_extensions import TypedDict

from hijp.core.errors import HijpError
from hijp.core.files import checked, damaged, read_document, write_document
from hijp.core.images import MAX_IMAGE_SIZE, MIN_IMAGE_SIZE
from hijp.core.memory import enough_memory
from hijp.core.outputs import claim_output
from hijp.core.plugins import is_trusted, untrusted
from hijp.core.progress import log
from hijp.core.provenance import Training
from hijp.core.settings import leaves, with_changes
from hijp.core.specs import DataSpec
from hijp.methods.base import Method
from hijp.model.folder import METADATA, MODEL, WEIGHTS
from hijp.model.judgement import keep_judgement, read_judgement
from hijp.model.legacy.hijp_plus import HijpPlus
from hijp.model.legacy.migration import current_settings, current_weights, stored_kind
from hijp.model.model import Model
from hijp.model.registry import method_named
from hijp.model.tensors import no_larger_than, read_tensors, require_fit, write_tensors
from hijp.nets.device import choose_device

VERSION = 3
SHIPPED = Path(__file__).parents[1] / "shipped"
_MAX_STEPS = 1000
_GOAL, _GOALS = "typical_goal", "goals"
_STATISTICS = ("mean", "scale", "low", "high")
_FLOAT32 = torch.finfo(torch.float32)


class _Description(TypedDict):
    method: str
    config: dict[str, Any]
    data: DataSpec
    training: Training
    labels: NotRequired[list[str]]


def save_model(folder: Path, method: Method, training: Mapping[str, Any], dtype: torch.dtype = torch.float32) -> None:
    """Write the weights, then the description that makes the folder a model."""
    weights = {name: weight.to(dtype) for name, weight in method.named_parameters()}
    goal = {} if method.typical_goal is None else {_GOAL: method.typical_goal}
    goal |= {_GOALS: torch.stack(list(method.goals.values()))} if method.goals else {}
    write_tensors(folder / WEIGHTS, method.state_dict() | weights | goal)
    body = {"method": method.name, "config": asdict(method.config), "data": asdict(method.spec), "training": training}
    write_description(folder, body | {"labels": list(method.goals)})


def write_description(folder: Path, body: Mapping[str, Any]) -> None:
    write_document(folder / METADATA, "model", VERSION, body)


def read_description(folder: Path) -> dict[str, Any]:
    """The body of `model.json` as it is stored, once its types are checked. This makes no network."""
    body = read_document(folder / METADATA, "model", VERSION)
    checked(_Description, body, folder / METADATA)
    return body


def is_trained(folder: Path) -> bool:
    """Whether the folder holds a model that has had all its steps."""
    if not ((folder / METADATA).exists() and (folder / WEIGHTS).exists()):
        return False
    training = read_description(folder)["training"]
    return training["steps_done"] == training["steps"]


def save_compact_copy(model: Model, folder: Path, overwrite: bool) -> None:
    """Write a model with float16 weights and no training state."""
    if not all(weight.half().isfinite().all() for weight in model.method.parameters()):
        raise HijpError("This model's weights are too large for float16. Copy its folder instead.")
    with claim_output(folder, MODEL, overwrite) as output:
        if MODEL.written(output.work):
            raise HijpError(f"{folder} already holds a model. Choose another --out, or pass --overwrite.")
        output.stage()
        save_model(output.work, model.method, model.training, torch.float16)
        if judgement := read_judgement(model):
            keep_judgement(model, judgement, output.work)
        output.finish()


def model_folder(model: str | Path) -> Path:
    """The folder named, or if that holds no model, that of the shipped model with this name."""
    shipped = {path.parent.name: path.parent for path in SHIPPED.glob(f"*/{METADATA}")}
    return Path(model) if (Path(model) / METADATA).exists() else shipped.get(str(model), Path(model))


def load_model(path: str | Path, device: str = "auto", method: str | None = None) -> Model:
    """Open a shipped model by name, or the folder that training wrote. `method` replaces the stored name."""
    folder, target = model_folder(path), choose_device(device)
    body, described = read_description(folder), folder / METADATA
    fps = body["training"]["dataset"]["origin"].get("fps")  # Versions 1 and 2 kept a log's rate only here.
    rate_hz = fps if type(fps) in (int, float) and fps > 0 and not body["data"].get("task") else None
    spec = checked(DataSpec, {"rate_hz": rate_hz} | body["data"], described)
    if fault := _fault_of(spec):
        raise damaged(described, fault)
    if method is None and not is_trusted(body["method"], "method"):
        raise untrusted(body["method"], "method", described)
    name = method or body["method"]
    kind = stored_kind(HijpPlus if name == HijpPlus.name else method_named(name), body["config"])
    try:
        config = with_changes(kind.config_type(), current_settings(kind, body["config"]))
    except HijpError as error:
        raise HijpError(f"{described} is damaged, or from a later hijp. {error}") from error
    with enough_memory(f"load {folder}", f"Free some, or if the model should be small, copy {METADATA} again."):
        with torch.random.fork_rng(devices=[]), no_larger_than(folder / WEIGHTS):
            networks = kind(spec, config)
        weights = current_weights(networks, read_tensors(folder / WEIGHTS)[0])
        goal = networks.typical_goal = weights.pop(_GOAL, None)
        if goal is not None and (goal.shape, goal.dtype) != (spec.frame_shape, torch.uint8):
            raise damaged(folder / WEIGHTS, f"{_GOAL!r} is not one of this model's frames")
        labels = body.get("labels", [])
        goals = weights.pop(_GOALS, torch.empty((0, *spec.frame_shape), dtype=torch.uint8))
        if (goals.shape, goals.dtype, len(set(labels))) != ((len(labels), *spec.frame_shape), torch.uint8, len(labels)):
            raise damaged(folder / WEIGHTS, f"{_GOALS!r} is not a frame for each of the labels in {METADATA}")
        networks.goals = dict(zip(labels, goals, strict=True))
        require_fit(weights, networks.state_dict(), folder / WEIGHTS)
        networks.load_state_dict(weights)
        networks.on(target)
    training = body["training"]
    if training["steps_done"] < training["steps"]:
        log.warning(f"{folder} has had {training['steps_done']:,} of its {training['steps']:,} training steps.")
    return Model(networks, training, folder)


def _fault_of(spec: DataSpec) -> str | None:
    """What is wrong with a spec whose types are right."""
    stored, actions, relative = asdict(spec), spec.actions, spec.actions.relative
    sizes = [(stored, _FLOAT32.max), (stored["actions"], _FLOAT32.max**0.5)]  # Planners square actions.
    if any(type(each) is float and abs(each) > most for part, most in sizes for each in leaves(part)):
        return "a statistic is too large for float32"
    if not all(MIN_IMAGE_SIZE <= side <= MAX_IMAGE_SIZE for side in leaves(spec.image_size)):
        return f"image_size is not between {MIN_IMAGE_SIZE} and {MAX_IMAGE_SIZE:,}"
    if not 1 <= actions.chunk_steps <= _MAX_STEPS or not 0 <= stored.get("past_steps", 0) <= _MAX_STEPS:
        return f"chunk_steps or past_steps is not between 1 and {_MAX_STEPS:,}"
    if relative and not (
        [len(row) for row in (relative.low, relative.high, *relative.follow)]
        == [actions.size] * (actions.chunk_steps + 3)
        and np.less_equal(relative.low, relative.high).all()
    ):
        return "actions.relative does not fit the actions"
    logged, widths = spec.logged_position, {reading.name: len(reading.mean) for reading in spec.inputs}
    if logged and not (len(logged.order) == actions.size and (relative or widths.get(logged.key) == logged.width)):
        return "logged_position does not fit the actions or the inputs"
    if any(not (relative or logged) or not set(wrap.dimensions) <= set(range(actions.size)) for wrap in spec.wraps):
        return "a wrap does not fit the position"
    if min([*actions.step_limit, *actions.lead_limit], default=0) < 0:
        return "a step limit is negative"
    for stream in filter(None, [stored["actions"], stored.get("position"), *stored.get("inputs", ())]):
        rows = [row for name, row in stream.items() if name in _STATISTICS or (isinstance(row, list) and row)]
        if not stream["mean"] or len(set(map(len, rows))) > 1:
            return "the statistics of the actions, or of a reading, differ in length"
        if min(stream["scale"]) < _FLOAT32.tiny or np.greater(stream["low"], stream["high"]).any():
            return "a scale is not positive, or a range is empty"
    return None
