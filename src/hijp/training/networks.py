"""The networks that a run starts with."""

import hashlib
from typing import Any

import torch

from hijp.core.seeding import derive_seed, stream
from hijp.core.specs import DataSpec
from hijp.data.dataset import Dataset
from hijp.data.statistics import action_space
from hijp.data.windows import WindowSampler
from hijp.methods.base import Method
from hijp.methods.config import Config
from hijp.model.model import Model


def new_method(kind: type[Method], config: Config, dataset: Dataset, seed: int, start: Model | None = None) -> Method:
    """Untrained networks, with their input and action scales taken from the training split."""
    metadata = dataset.metadata
    spec = DataSpec(metadata.image_size, action_space(dataset), metadata.task, metadata.render_quality)
    rows = WindowSampler(dataset, dataset.splits.train, spec.actions).rows(stream(seed, "calibration"), 128, 2)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(derive_seed(seed, "weights"))
        method = kind(spec, config)
        method.encoder.calibrate(torch.from_numpy(dataset.frames.take(rows.frames.ravel(), 0)))
    if start:
        method.load_state_dict(start.method.state_dict())
    return method


def describe_start(start: Model) -> dict[str, Any]:
    """A hash of the weights that a run starts from, and how they were trained."""
    digest = hashlib.sha256()
    for tensor in start.method.state_dict().values():
        digest.update(tensor.numpy().tobytes())
    return {"weights": digest.hexdigest()[:16], "training": start.training}
