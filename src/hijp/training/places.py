"""Where a run works: in its folder, or beside the work that it replaces or carries on from."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hijp.core.errors import HijpError
from hijp.core.outputs import Output
from hijp.core.progress import log
from hijp.data.dataset import Dataset
from hijp.data.layout import DATASET
from hijp.model.folder import CHECKPOINT, IMPORTED_DATA, METADATA, RUN, WEIGHTS
from hijp.model.legacy.migration import current_settings
from hijp.model.store import is_trained, read_description, write_description
from hijp.model.tensors import read_tensors
from hijp.training.identity import Request, file_digest, read_run
from hijp.training.journal import join_logs
from hijp.training.mending import OUTCOME

_TOTALS = ("steps", "steps_done", "frames_encoded", "seconds", "processor_seconds")


class Logs(str):
    """The path of logs that are not a dataset yet, with the function that imports them into a folder."""

    import_to: Callable[[Path], Dataset]


@dataclass(frozen=True)
class Place:
    """What the first rank has decided."""

    work: Path
    data: Path
    is_trained: bool = False
    continues: str | None = None
    """A hash of the finished weights that the run carries on from, for `further_steps`."""
    further_steps: int = 0


def is_staged(request: Request, source: Dataset | Logs, staged: Path, continues: str | None = None) -> bool:
    """Whether an interrupted replacement is this very run, and sound."""
    if not request.is_same(staged, None) or (stored := read_run(staged)).get("continues") != continues:
        return False
    if (staged / CHECKPOINT).exists():
        read_tensors(staged / CHECKPOINT)
    has_data = DATASET.written(staged / IMPORTED_DATA) if isinstance(source, Logs) else "dataset" in stored
    return bool(has_data) and request.is_same(staged, _dataset(source, staged))


def choose_place(output: Output, request: Request, source: Dataset | Logs, overwrite: bool) -> Place:
    """Check the request against what the locked folder holds, and only then import any logs."""
    folder = output.folder
    if isinstance(source, Logs):
        DATASET.require_free(folder / IMPORTED_DATA)
        if overwrite and output.work == folder and DATASET.written(folder / IMPORTED_DATA):
            output.stage()
    work = output.work
    has_work = (work / CHECKPOINT).exists() or (work / METADATA).exists()
    if has_work and not (work / RUN).exists():
        raise HijpError(f"{folder} already holds a model. Choose another --out, or pass --overwrite.")
    if not has_work:
        if isinstance(source, Logs) and work != folder:
            request.save(work, None, None, [])  # So that the same command resumes the import.
        return Place(work, _dataset(source, work).folder)
    done_steps = steps = request.steps_of(request.stored_config)
    if work == folder and is_trained(work):
        done_steps = request.steps_of(read_description(work)["config"])
    further_steps = max(0, steps - done_steps)
    request.require_same(work, None, any_steps=further_steps > 0)
    dataset = _dataset(source, work)
    request.require_same(work, dataset, any_steps=further_steps > 0)
    if not further_steps:
        return Place(work, dataset.folder, _is_finished(work))
    log.info(f"{folder} has had {done_steps:,} steps. Training it for {further_steps:,} more.")
    continues = file_digest(folder / WEIGHTS)

    def resumes(staged: Path) -> bool:
        return is_staged(request, dataset, staged, continues)

    if (output.staging / CHECKPOINT).exists() and not resumes(output.staging):
        raise HijpError(f"{output.staging} holds another unfinished run. Repeat its command, or delete that folder.")
    output.stage(resumes)
    return Place(output.work, dataset.folder, _is_finished(output.work), continues, further_steps)


def leave_place(output: Output, place: Place, request: Request) -> Path:
    """Put a finished run in its folder, with the planner settings asked for. Returns where the model is."""
    folder, work = output.folder, output.work
    if not is_trained(work):
        if work != folder:
            log.warning(f"{folder} keeps its earlier work until this run has finished. The new model is in {work}.")
        return work
    stored = read_description(work)
    chosen = {name: value for name, value in request.stored_config.items() if value is not None}
    config = current_settings(request.kind, stored["config"])
    body = stored | {"config": config | chosen}
    if place.continues:
        earlier = read_description(folder)["training"]
        join_logs(folder, work, earlier["steps"])
        (work / CHECKPOINT).unlink(missing_ok=True)  # It counts the further steps alone.
        if "continued_at_steps" not in body["training"]:
            body["training"] = _joined(earlier, body["training"])
    if place.continues or config != body["config"]:
        write_description(work, body)
    if place.is_trained and work == folder:
        log.info(f"{folder} is already trained.")
    output.finish()
    return folder


def _is_finished(folder: Path) -> bool:
    """Whether it has had all its steps, and then any comparison with the model that it started from."""
    return is_trained(folder) and read_description(folder)["training"].get(OUTCOME, {}) is not None


def _dataset(source: Dataset | Logs, folder: Path) -> Dataset:
    return source.import_to(folder / IMPORTED_DATA) if isinstance(source, Logs) else source


def _joined(earlier: dict[str, Any], later: dict[str, Any]) -> dict[str, Any]:
    """The account of two runs as one."""
    stages = {
        name: {key: amount + earlier.get("stages", {}).get(name, {}).get(key, 0) for key, amount in part.items()}
        for name, part in later["stages"].items()
    }
    joined = {name: value for name, value in later.items() if name not in ("init", "seed")}
    joined |= {name: earlier[name] + later[name] for name in _TOTALS} | {"stages": stages}
    return earlier | joined | {"continued_at_steps": [*earlier.get("continued_at_steps", []), earlier["steps"]]}
