"""Setting a training run up from a dataset, a method and a preset."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import torch

from hijp.core.errors import HijpError, check_range, import_extra, look_up
from hijp.core.hardware import describe_machine
from hijp.core.memory import enough_memory
from hijp.core.outputs import claim_output
from hijp.core.progress import log
from hijp.core.seeding import derive_seed
from hijp.core.settings import with_changes
from hijp.core.version import __version__
from hijp.data import seen
from hijp.data.dataset import Dataset, open_dataset
from hijp.data.mixture import open_datasets
from hijp.methods.base import Method
from hijp.methods.batches import Windows
from hijp.model.folder import CHECKPOINT, RUN_FOLDER
from hijp.model.legacy.retired import Retired, refuse_training
from hijp.model.model import Model
from hijp.model.registry import DEFAULT_METHOD, method_named
from hijp.model.store import is_trained, load_model
from hijp.nets.device import choose_device, is_fast_at_bfloat16, keep_freed_memory
from hijp.training.identity import Request, started_method
from hijp.training.loop import Conduct, Run
from hijp.training.mending import OUTCOME, keep_the_better, shortened
from hijp.training.networks import as_start_expects, describe_start, new_method, settings_of
from hijp.training.places import Logs, Place, choose_place, is_staged, leave_place
from hijp.training.stopping import stop_requests
from hijp.training.team import Team, join_team

_LESS_MEMORY = "Lower batch or batch_windows, cached_pictures or the widths with --set, or use smaller pictures."


def train(
    data: str | Path | Sequence[str | Path],
    out: str | Path,
    *,
    method: str | None = None,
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
            Or several datasets' folders, whose cameras, joints and inputs are matched by name.
        out: The folder for the model, its log and its checkpoint.
        method: `recipe`, `hijp` for the paper's objective and planner, a baseline, or your own as
            `module:Class`. By default it is that of the run in `out`, or else of `init`, or else `recipe`.
        preset: The sizes and the schedule: `smoke`, `cpu` or `paper`.
        steps: Training steps, in place of the preset's. More than a finished run has had trains that model further.
        seed: Decides the first weights and every batch.
        settings: Changes to the method's config by name, such as `consistency_weight=0`.
        init: A model to start from, in place of random weights: a folder or a shipped name. The run keeps
            its settings and its held-out episodes. With `recipe` it is short, and returns that model if it ends worse
            on validation. Give the old datasets as well, or the model may forget them.
        device: `auto`, `cpu`, `cuda` or `mps`.
        precision: `float32`, `bfloat16`, or `auto` for bfloat16 where the hardware is fast at it.
        tensorboard: Also log for TensorBoard.
        checkpoint_seconds: The time between checkpoints. It does not change the result.
        max_minutes: Save and return after this long, with the model as it stands.
        compile: Run the losses through `torch.compile`.
        overwrite: Replace an earlier run in `out`, once this one has finished.
    """
    folder, target, settings = Path(out), choose_device(device), dict(settings or {})
    start = None if init is None else load_model(init, "cpu")
    if start and isinstance(start.method, Retired):
        refuse_training()
    if method is None:
        method = (None if overwrite else started_method(folder)) or (start.method.name if start else DEFAULT_METHOD)
    kind = method_named(method)
    source = data if isinstance(data, Logs) else open_datasets(listed(data))
    fastest = "bfloat16" if is_fast_at_bfloat16(target) else "float32"
    precision = look_up({"auto": fastest, "float32": "float32", "bfloat16": "bfloat16"}, precision, "precision")
    config = kind.configure(preset, (settings_of(start, kind) if start else {}) | settings, steps)
    if max_minutes is not None:
        check_range("max_minutes", max_minutes, 0, 10_000_000)
    if tensorboard:
        import_extra("torch.utils.tensorboard", "tensorboard")
    request = Request(kind, config, seed, describe_start(start)["weights"] if start else None)
    with (
        enough_memory("train", _LESS_MEMORY),
        stop_requests(max_minutes) as should_stop,
        join_team(target) as team,
        ExitStack() as lock,
    ):
        place = Place(folder, folder)
        if team.writes:
            output = lock.enter_context(
                claim_output(folder, RUN_FOLDER, overwrite, partial(is_staged, request, source))
            )
            place = choose_place(output, request, source, overwrite)
        place = team.from_first(place)
        if not place.is_trained:
            if place.further_steps:
                start = load_model(folder, "cpu", method)
                config = with_changes(config, settings_of(start, kind)).with_steps(place.further_steps)
                seed = derive_seed(seed, "further", start.training["steps"])
            dataset = open_dataset(place.data) if isinstance(source, Logs) else source
            dataset = as_start_expects(dataset, start) if start else dataset
            mended = start if start and start.method.mends and kind.mends else None
            if mended:
                config, dataset = shortened(config, dataset)
            networks = new_method(kind, kind.sized(config, dataset), dataset, seed, start).on(target)
            if any(stage.batches is Windows and stage.batch_size < team.size for stage in networks.stages()):
                raise HijpError(f"Each of the {team.size} ranks needs a window. Raise batch_windows, or start fewer.")
            about = {"preset": preset, "seed": seed, "precision": precision, **_circumstances(dataset, team, start)}
            about |= {OUTCOME: None} if mended else {}
            if team.writes and not (place.work / CHECKPOINT).exists():
                request.save(place.work, dataset, place.continues, [stage.name for stage in networks.stages()])
            _announce(networks, dataset, precision, team.size)
            keep_freed_memory()
            conduct = Conduct(team, should_stop, checkpoint_seconds, tensorboard, compile)
            Run(place.work, networks, dataset, about, conduct).finish()
            if mended and team.writes and is_trained(place.work):
                keep_the_better(place.work, mended, dataset)
        return load_model(
            team.from_first(leave_place(output, place, request) if team.writes else folder), device, method
        )


def listed(data: str | Path | Sequence[str | Path]) -> list[str | Path]:
    return [data] if isinstance(data, str | PathLike) else list(data)


def _circumstances(dataset: Dataset, team: Team, start: Model | None) -> dict[str, Any]:
    hardware = {"device": team.device.type, "threads": torch.get_num_threads(), "ranks": team.size}
    return {
        "dataset": seen.describe_data(dataset),
        "hardware": describe_machine() | hardware,
        "hijp": __version__,
        seen.KEY: seen.describe_seen(dataset.parts, start.training if start else None),
        **({"init": describe_start(start)} if start else {}),
    }


def _announce(method: Method, dataset: Dataset, precision: str, ranks: int) -> None:
    if dataset.splits.note:
        log.warning(dataset.splits.note)
    if (side := method.encoder.side) >= 2 * max(dataset.metadata.picture_shape):
        log.warning(f"The encoder reads {side} px, so these frames are enlarged. Use --image-size {side} for the data.")
    weights = sum(weight.numel() for weight in method.parameters())
    where = method.device.type if ranks == 1 else f"{ranks} {method.device.type} ranks"
    log.info(f"Training {method.name} ({weights:,} weights) on {where} in {precision}.")
