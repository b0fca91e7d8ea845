"""Turning a suite's rows into the cells of its tables, and the job that fills each."""

import hashlib
import inspect
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

import torch

from hijp.benching.jobs import Job, digest
from hijp.benching.suite import Row, Suite, TaskPlan
from hijp.collection.workers import CHUNK_STEPS
from hijp.core.errors import HijpError, check_range, look_up
from hijp.core.progress import log
from hijp.core.settings import with_changes
from hijp.core.specs import ActionSpace, DataSpec
from hijp.evaluation.evaluate import REPLAY
from hijp.methods.config import Config, PixelConfig
from hijp.methods.hijp import Hijp
from hijp.model.model import Model
from hijp.model.registry import METHODS, method_named
from hijp.model.store import SHIPPED, WEIGHTS, load_model
from hijp.results.cells import Cell
from hijp.tasks.registry import TASKS, make_task

_MAX_CELLS = 100_000
_DEMONSTRATED_TASK = "pusht"


def cells_of(suite: Suite) -> list[tuple[Cell, Row]]:
    """Every cell, with no record yet."""
    count = sum(len(row.tables) * len(row.tasks) * len(row.seeds) * len(row.protocols) for row in suite.rows)
    check_range("The suite's number of cells", count, 1, _MAX_CELLS)
    cells: dict[Cell, Row] = {}
    for row in suite.rows:
        protocols = ("held-out",) if row.search else row.protocols
        for table, task, seed, protocol in product(row.tables, row.tasks, row.seeds, protocols):
            cell = Cell(table, row.name, task, seed, protocol, row.tiers, row.published or None)
            if cells.setdefault(cell, row) != row:
                raise HijpError(f"Two rows of the {table} table are named {row.name!r}. Give each its own name.")
    return list(cells.items())


def data_job(suite: Suite, task: str, demos: Path | None) -> Job:
    plan = suite.tasks.get(task, TaskPlan())
    simulation = make_task(task, plan.image_size, plan.quality)
    if task == _DEMONSTRATED_TASK and demos is None:
        log.warning("No --demos: PushT's data will come from the scripted pusher, unlike the published results'.")
    source = simulation.source(demos if task == _DEMONSTRATED_TASK else None)
    identity = {"task": task, "image_size": plan.image_size, "quality": plan.quality, "origin": source.origin}
    identity |= {"episodes": plan.episodes or source.default_episodes}
    if task not in TASKS:
        identity["code"] = _file_digest(inspect.getfile(type(simulation)))
    return Job("collect", task, "data", identity)


def cell_job(suite: Suite, cell: Cell, row: Row, data: Job) -> Job:
    """The evaluation that fills a cell."""
    needs: tuple[Job, ...] = (data,)
    model: dict[str, Any]
    if row.shipped:
        look_up(TASKS, cell.task, "shipped model")
        model = {"data": data.identity, "shipped": _file_digest(SHIPPED / cell.task / WEIGHTS)}
    else:
        kind = method_named(row.method)
        try:
            config = _config(suite, row, cell.task).as_json()
        except HijpError as error:
            raise HijpError(f"In the row {row.name!r}: {error}") from error
        model = {"data": data.identity, "method": row.method, "seed": cell.seed, "config": config}
        if row.method not in METHODS:
            model["code"] = _file_digest(inspect.getfile(kind.__base__ or kind))
        needs += (Job("train", cell.task, row.method, model, (data,)),)
    options = {
        "planner": row.planner or None,
        "execute_chunks": row.execute_chunks or None,
        "protocol": cell.protocol,
        "split": row.split,
        "tiers": list(row.tiers),
        "episodes": row.search_episodes if row.search else row.episodes,
        "full_budget": cell.table == "timing",
    }
    job_kind, how = ("timing", "timing") if cell.table == "timing" else ("evaluate", cell.protocol)
    label = " ".join(filter(None, [row.method or "shipped", row.planner, how]))
    return Job(job_kind, cell.task, label, {"model": model, "options": options}, needs)


def require_planners(jobs: Sequence[Job]) -> None:
    """Refuse a planner that its model will not have, before that model is trained.

    A model that leaves settings to its data cannot be made yet, so only its evaluation can tell.
    """
    known: dict[str, list[str]] = {}
    for job in jobs:
        planner, model = job.identity.get("options", {}).get("planner"), job.identity.get("model", {})
        if planner and None not in model.get("config", {}).values():
            if (key := digest(model | {"seed": 0})) not in known:
                known[key] = []
                with suppress(HijpError):  # A missing extra stops only the jobs that need it.
                    known[key] = [*_untrained(job, model).planners, REPLAY]
            look_up(
                dict.fromkeys(known[key] or [planner]),
                planner,
                f"planner of {model.get('method', 'the shipped model')}:",
            )


def _untrained(job: Job, model: dict[str, Any]) -> Model:
    if "shipped" in model:
        return load_model(SHIPPED / job.task, "cpu")
    kind, size = method_named(model["method"]), make_task(job.task).action_size
    actions = ActionSpace([0.0] * size, [1.0] * size, [-1.0] * size, [1.0] * size, CHUNK_STEPS)
    with torch.random.fork_rng(devices=[]):
        spec = DataSpec(model["data"]["image_size"], actions, job.task)
        return Model(kind(spec, with_changes(kind.config_type(), model["config"])), {})


def with_needs(jobs: list[Job], folder: Path) -> Iterator[Job]:
    """These jobs and the unfinished ones that they need, each once and after its own needs."""
    seen: set[str] = set()
    for job in jobs:
        for each in (*job.needs, job):
            if each.name not in seen and not each.is_done(folder):
                yield each
            seen.add(each.name)


def _config(suite: Suite, row: Row, task: str) -> Config:
    """A method with the shared encoder gets the task's settings, and its budget of frames whatever its batches."""
    kind, plan = method_named(row.method), suite.tasks.get(task, TaskPlan())
    settings = plan.settings.get(suite.preset, {})
    shared = {name: value for name, value in settings.items() if not isinstance(value, dict)}
    own = (settings[row.method] if row.method in settings.keys() - shared.keys() else {}) | row.settings
    if not issubclass(kind.config_type, PixelConfig):
        return kind.configure(suite.preset, own)
    reference = Hijp.configure(suite.preset, shared)
    config = kind.configure(suite.preset, kind.known_settings(shared) | own)
    assert isinstance(reference, PixelConfig) and isinstance(config, PixelConfig)
    if "steps" in own:
        return config
    frames = plan.frames or reference.steps * reference.batch_windows * reference.window_frames
    return with_changes(config, {"steps": max(1, frames // (config.batch_windows * config.window_frames))})


def _file_digest(path: str | Path) -> str:
    return hashlib.sha256(Path(path).read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:16]
