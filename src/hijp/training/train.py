"""Setting a training run up from a dataset, a method and a preset."""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from hijp.core.errors import look_up
from hijp.core.files import claim_folder, read_document, require_same_settings, write_document
from hijp.core.hardware import describe_machine
from hijp.core.progress import log
from hijp.core.seeding import derive_seed, stream
from hijp.core.specs import DataSpec
from hijp.core.version import __version__
from hijp.data.dataset import Dataset, open_dataset
from hijp.data.statistics import action_space
from hijp.data.windows import WindowSampler
from hijp.methods.base import Config, Method
from hijp.methods.model import Model
from hijp.methods.registry import method_named
from hijp.methods.store import IMPORTED_DATA, METADATA, VERSION, WEIGHTS, load_model
from hijp.nets.device import choose_device, is_fast_at_bfloat16, keep_freed_memory
from hijp.training.batches import LATENT_CACHE
from hijp.training.checkpoint import CHECKPOINT
from hijp.training.journal import LOG
from hijp.training.loop import Run

_SETTINGS, _SETTINGS_VERSION = "run.json", 1
_OWN_FILES = (METADATA, WEIGHTS, CHECKPOINT, LOG, LATENT_CACHE, "tensorboard/events.out.*")


def train(
    data: str | Path,
    out: str | Path,
    *,
    method: str = "hijp-plus",
    preset: str = "cpu",
    steps: int | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    device: str = "auto",
    precision: str = "auto",
    tensorboard: bool = False,
    checkpoint_seconds: float = 20.0,
    overwrite: bool = False,
) -> Model:
    """Train a model, or resume the same run, and return it.

    Args:
        data: The dataset's folder, or logs that `import` reads with no options, which go to `out`/data.
        out: The folder for the model, its log and its checkpoint.
        method: `hijp-plus`, or `hijp` for the paper's objective and planner.
        preset: The sizes and the schedule: `smoke` or `cpu`.
        steps: Training steps, in place of the preset's.
        seed: Decides the first weights and every batch.
        settings: Changes to the method's config by name, such as `{"consistency_weight": 0}`.
        device: `auto`, `cpu`, `cuda` or `mps`.
        precision: `float32`, `bfloat16`, or `auto` for bfloat16 where the hardware is fast at it.
        tensorboard: Also log for TensorBoard.
        checkpoint_seconds: The time between checkpoints. It does not change the result.
        overwrite: Discard an earlier run in `out`.
    """
    folder, dataset, kind, target = Path(out), open_dataset(data), method_named(method), choose_device(device)
    fastest = "bfloat16" if is_fast_at_bfloat16(target) else "float32"
    precision = look_up({"auto": fastest, "float32": "float32", "bfloat16": "bfloat16"}, precision, "precision")
    config = kind.configure(preset, dataset.metadata.task, settings or {}, steps)
    networks = new_method(kind, config, dataset, seed).on(target)
    identity = {"method": method, "config": asdict(config), "seed": seed, "dataset": dataset.fingerprint}
    about = {
        "preset": preset,
        "seed": seed,
        "dataset": {"fingerprint": dataset.fingerprint, "episodes": len(dataset), "origin": dataset.metadata.origin},
        "precision": precision,
        "hardware": describe_machine() | {"device": target.type, "threads": torch.get_num_threads()},
        "hijp": __version__,
    }
    with claim_folder(folder, _SETTINGS, _OWN_FILES, overwrite, beside=IMPORTED_DATA):
        if (folder / _SETTINGS).exists():
            require_same_settings(folder, read_document(folder / _SETTINGS, "run", _SETTINGS_VERSION), identity)
        else:
            write_document(folder / _SETTINGS, "run", _SETTINGS_VERSION, identity)
        if (folder / METADATA).exists():
            training = read_document(folder / METADATA, "model", VERSION, ["training"])["training"]
            if training["steps_done"] == training["steps"]:
                log.info(f"{folder} is already trained.")
                return load_model(folder, device)
        if dataset.splits.note:
            log.warning(dataset.splits.note)
        weights = sum(weight.numel() for weight in networks.parameters())
        log.info(f"Training {method} ({weights:,} weights) on {target.type} in {precision}.")
        keep_freed_memory()
        Run(folder, networks, dataset, about, tensorboard=tensorboard, checkpoint_seconds=checkpoint_seconds).finish()
    return load_model(folder, device)


def new_method(kind: type[Method], config: Config, dataset: Dataset, seed: int) -> Method:
    """Untrained networks, with their input and action scales taken from the training split."""
    metadata = dataset.metadata
    spec = DataSpec(metadata.image_size, action_space(dataset), metadata.task, metadata.render_quality)
    rows = WindowSampler(dataset, dataset.splits.train, spec.actions).rows(stream(seed, "calibration"), 128, 2)
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(derive_seed(seed, "weights"))
        method = kind(spec, config)
        method.encoder.calibrate(torch.from_numpy(dataset.frames.take(rows.frames.ravel(), 0)), config.still_levels)
    return method
