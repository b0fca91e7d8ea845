"""The networks that a run starts with."""

import hashlib
from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
import torch

from hijp.core.errors import HijpError
from hijp.core.seeding import derive_seed, stream
from hijp.core.specs import DataSpec
from hijp.data.dataset import Dataset
from hijp.data.matching import streams_of
from hijp.data.mixture import arranged
from hijp.data.statistics import data_spec
from hijp.data.windows import WindowSampler
from hijp.methods.base import Method
from hijp.methods.config import Config
from hijp.model.model import Model
from hijp.training.goals import choose_goals
from hijp.training.mending import split_after

_LEARNT_WITH = ("mean", "scale", "step_scale", "parked", "follow")
_WIDER: dict[str, np.ufunc] = dict.fromkeys(("low", "rest_low"), np.minimum)
_WIDER |= dict.fromkeys(("high", "rest_high", "step_limit", "lead_limit"), np.maximum)


def as_start_expects(dataset: Dataset, start: Model) -> Dataset:
    """The dataset with the model's splits, and with its streams in the order of the model's, which it must have."""
    parts, space = [split_after(start, part) for part in dataset.parts], start.spec.actions
    dataset = arranged(parts, streams_of(start.spec, dataset.metadata), "the --init model", start.spec)
    if space.step_limit and dataset.metadata.speeds is None:  # A few new episodes may not show which are speeds.
        dataset = copy(dataset)
        dataset.metadata = replace(dataset.metadata, speeds=[not held for held in space.held_at_rest])
    return dataset


def new_method(kind: type[Method], config: Config, dataset: Dataset, seed: int, start: Model | None = None) -> Method:
    """Untrained networks with their scales taken from the training split, or with all that `start` has of them.

    With a `start`, the dataset must have come through `as_start_expects`.
    """
    spec = data_spec(dataset)
    if start:
        spec = _continued(start.spec, spec)
    rows = WindowSampler(dataset, dataset.splits.train, spec.actions).rows(stream(seed, "calibration"), 128, 2)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(derive_seed(seed, "weights"))
        method = kind(spec, config)
        copied = _copy_weights(start.method, method) if start else set()
        if copied.isdisjoint(method.encoder.parameters()):
            method.encoder.calibrate(torch.from_numpy(dataset.frames.take(rows.frames.ravel(), 0)))
    method.typical_goal, method.goals = choose_goals(dataset, start.method if start else None)
    for stage in method.stages():
        if not stage.steps and not copied.issuperset(stage.trained.parameters()):
            raise HijpError(f"The {stage.name} stage has no steps. Give it some, or --init a model that has had them.")
    return method


def _continued(earlier: DataSpec, spec: DataSpec) -> DataSpec:
    """The new data's spec, with what the earlier weights expect of it, and with limits that admit both."""

    def merged(old: Any, new: Any) -> Any:
        changes = {}
        for name, values in vars(old).items():
            if values and name in _LEARNT_WITH:
                changes[name] = values
            elif values and name in _WIDER:
                changes[name] = _WIDER[name](values, getattr(new, name) or values).tolist()
        return replace(new, **changes)

    old, new = earlier.actions, spec.actions
    # A dimension keeps to a few values only if it did, and the new data has no others.
    levels = [
        own if other and set(other) <= set(own) else [] for own, other in zip(old.levels, new.levels, strict=False)
    ]
    relative = old.relative and merged(old.relative, new.relative)
    return replace(
        spec,
        actions=replace(merged(old, new), relative=relative, levels=levels or new.levels),
        position=merged(earlier.position, spec.position) if earlier.position else spec.position,
        inputs=list(map(merged, earlier.inputs, spec.inputs)),
    )


def _copy_weights(earlier: Method, method: Method) -> set[torch.Tensor]:
    """Copy each network that both have, and return those weights."""
    own, copied = dict(method.named_children()), set[torch.Tensor]()
    for name, network in earlier.named_children():
        if name not in own:
            continue
        try:
            own[name].load_state_dict(network.state_dict())
        except RuntimeError:
            raise HijpError(
                f"The {name} of the --init model has other sizes. Leave out the settings that change them."
            ) from None
        copied.update(own[name].parameters())
    for name, _ in earlier.named_buffers(recurse=False):
        if name in method.state_dict():
            method.get_buffer(name).copy_(earlier.get_buffer(name))
    return copied


def settings_of(start: Model, kind: type[Method]) -> dict[str, Any]:
    """Those settings of a model that a run of this method takes over from it: all but its schedule."""
    config = start.method.config
    return kind.known_settings(
        {name: value for name, value in vars(config).items() if name not in config.stage_steps()}
    )


def describe_start(start: Model) -> dict[str, Any]:
    """A hash of the weights that a run starts from, and how they were trained."""
    digest = hashlib.sha256()
    for tensor in start.method.state_dict().values():
        digest.update(tensor.numpy().tobytes())
    return {"weights": digest.hexdigest()[:16], "training": start.training}
