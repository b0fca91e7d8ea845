"""Setting a training run up from a dataset, a method and a preset."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from hijp.core.errors import HijpError, check_range, look_up
from hijp.core.files import claim_folder, read_document, require_same_settings, write_document
from hijp.core.hardware import describe_machine
from hijp.core.progress import log
from hijp.core.version import __version__
from hijp.data.dataset import Dataset, open_dataset
from hijp.methods.base import Method
from hijp.methods.batches import Windows
from hijp.methods.registry import method_named
from hijp.model.model import Model
from hijp.model.store import IMPORTED_DATA, METADATA, VERSION, WEIGHTS, load_model
from hijp.nets.device import choose_device, is_fast_at_bfloat16, keep_freed_memory
from hijp.training.checkpoint import CHECKPOINT
from hijp.training.journal import LOG
from hijp.training.latent_cache import LATENT_CACHES
from hijp.training.loop import Conduct, Run
from hijp.training.networks import describe_start, new_method
from hijp.training.stopping import stop_requests
from hijp.training.team import join_team

_SETTINGS, _SETTINGS_VERSION = "run.json", 1
_OWN_FILES = (METADATA, WEIGHTS, CHECKPOINT, LOG, LATENT_CACHES, "tensorboard/events.out.*")


def train(
    data: str | Path,
    out: str | Path,
    *,
    method: str = "hijp-plus",
    preset: str = "cpu",
    steps: int | None = None,
    seed: int = 0,
    settings: Mapping[str, Any] | None = None,
    init: str | Path | None = None,
    device: str = "auto",
    precision: str = "auto",
    tensorboard: bool = False,
    checkpoint_seconds: float = 20.0,
    max_minutes: float | None = None,
    compile: bool = False,
    overwrite: bool = False,
) -> Model:
    """Train a model, or resume the same run, and return it.

    SIGTERM ends the run as `max_minutes` does. Under `torchrun`, the processes share each batch.

    Args:
        data: The dataset's folder, or logs that `import` reads with no options, which go to `out`/data.
        out: The folder for the model, its log and its checkpoint.
        method: `hijp-plus`, `hijp` for the paper's objective and planner, a baseline, or your own as `module:Class`.
        preset: The sizes and the schedule: `smoke`, `cpu` or `paper`.
        steps: Training steps, in place of the preset's.
        seed: Decides the first weights and every batch.
        settings: Changes to the method's config by name, such as `{"consistency_weight": 0}`.
        init: A model to start from, in place of random weights: a shipped name or a folder.
        device: `auto`, `cpu`, `cuda` or `mps`.
        precision: `float32`, `bfloat16`, or `auto` for bfloat16 where the hardware is fast at it.
        tensorboard: Also log for TensorBoard.
        checkpoint_seconds: The time between checkpoints. It does not change the result.
        max_minutes: Save and return after this long, with the model as it stands.
        compile: Run the losses through `torch.compile`.
        overwrite: Discard an earlier run in `out`.
    """
    folder, dataset, kind, target = Path(out), open_dataset(data), method_named(method), choose_device(device)
    fastest = "bfloat16" if is_fast_at_bfloat16(target) else "float32"
    precision = look_up({"auto": fastest, "float32": "float32", "bfloat16": "bfloat16"}, precision, "precision")
    config = kind.configure(preset, dataset.metadata.task, settings or {}, steps)
    if max_minutes is not None:
        check_range("max_minutes", max_minutes, 0, 10_000_000)
    identity = {"method": method, "config": asdict(config), "seed": seed, "dataset": dataset.fingerprint}
    start = None if init is None else load_model(init, "cpu")
    if start:
        identity["init"] = describe_start(start)["weights"]
    with stop_requests(max_minutes) as should_stop, join_team(target) as team:
        networks = new_method(kind, config, dataset, seed, start).on(target)
        if any(stage.batches is Windows and stage.batch_size < team.size for stage in networks.stages()):
            raise HijpError(f"Each of the {team.size} ranks needs a window. Raise batch_windows, or start fewer.")
        hardware = {"device": target.type, "threads": torch.get_num_threads(), "ranks": team.size}
        about = {
            "preset": preset,
            "seed": seed,
            "dataset": {
                "fingerprint": dataset.fingerprint,
                "episodes": len(dataset),
                "origin": dataset.metadata.origin,
            },
            "precision": precision,
            "hardware": describe_machine() | hardware,
            "hijp": __version__,
            **({"init": describe_start(start)} if start else {}),
        }
        with claim_folder(folder, _SETTINGS, _OWN_FILES, overwrite, IMPORTED_DATA) if team.writes else nullcontext():
            if team.agree(team.writes and _is_finished(folder, kind, identity))[0]:
                log.info(f"{folder} is already trained.")
            else:
                _announce(networks, dataset, precision, team.size)
                keep_freed_memory()
                conduct = Conduct(team, should_stop, checkpoint_seconds, tensorboard, compile)
                Run(folder, networks, dataset, about, conduct).finish()
        team.wait()
        return load_model(folder, device)


def _is_finished(folder: Path, kind: type[Method], identity: dict[str, Any]) -> bool:
    """Start a run in the folder, or check that the one there is the same."""
    if not (folder / _SETTINGS).exists():
        write_document(folder / _SETTINGS, "run", _SETTINGS_VERSION, identity)
    stored = read_document(folder / _SETTINGS, "run", _SETTINGS_VERSION, identity)
    if stored["method"] == identity["method"]:
        stored["config"] = kind.with_later_settings(stored["config"])
    require_same_settings(folder, stored, identity)
    if not (folder / METADATA).exists():
        return False
    training = read_document(folder / METADATA, "model", VERSION, ["training"])["training"]
    return training["steps_done"] == training["steps"]


def _announce(method: Method, dataset: Dataset, precision: str, ranks: int) -> None:
    if dataset.splits.note:
        log.warning(dataset.splits.note)
    if (side := getattr(method.encoder, "side", 0)) >= 2 * dataset.metadata.image_size:
        log.warning(f"The encoder reads {side} px, so these frames are enlarged. Use --image-size {side} for the data.")
    weights = sum(weight.numel() for weight in method.parameters())
    where = method.device.type if ranks == 1 else f"{ranks} {method.device.type} ranks"
    log.info(f"Training {method.name} ({weights:,} weights) on {where} in {precision}.")
