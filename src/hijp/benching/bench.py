"""Running a suite into a folder of result records."""

from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from hijp.benching.expand import cell_job, cells_of, data_job, require_planners, with_needs
from hijp.benching.jobs import Job, Setting, digest
from hijp.benching.local import LocalExecutor
from hijp.benching.schedule import Executor, run_jobs
from hijp.benching.slurm import SlurmExecutor, SubmititExecutor
from hijp.benching.suite import Suite, read_suite
from hijp.core.errors import HijpError, check_range, look_up
from hijp.core.files import is_document, write_atomic
from hijp.core.hardware import usable_cores
from hijp.core.outputs import Layout, claim_output
from hijp.core.progress import log
from hijp.model.legacy.migration import current_settings
from hijp.model.registry import METHODS
from hijp.nets.device import choose_device
from hijp.results.cells import MANIFEST, RECORDS, WORK, Cell, read_manifest, write_manifest
from hijp.results.record import load_record

_BENCH = Layout("bench", [MANIFEST], lambda folder: [MANIFEST] if is_document(folder / MANIFEST, "bench") else [])


def bench(
    suite: str | Path,
    out: str | Path,
    *,
    demos: str | Path | None = None,
    tasks: Sequence[str] = (),
    methods: Sequence[str] = (),
    seeds: Sequence[int] = (),
    executor: str = "local",
    workers: int | None = None,
    device: str = "auto",
    dry_run: bool = False,
    overwrite: bool = False,
) -> list[Path]:
    """Run a suite's unfinished jobs, and return the records of the cells chosen.

    A job that fails stops only those that need it. `HijpError` is raised once the others have run.

    Args:
        suite: `smoke`, `success`, `timing`, `ablations`, `all`, or a TOML file.
        out: The folder for the records, and for the data and models behind them.
        demos: PushT's human demonstrations.
        tasks: Run only these tasks.
        methods: Run only these methods. The shipped models count as `shipped`.
        seeds: Run only these training seeds.
        executor: `local`, `slurm`, or `submitit-local` to try Slurm's path on this machine.
        workers: Jobs at a time on this machine, by default one a core.
        device: `auto`, `cpu`, `cuda` or `mps`.
        dry_run: Only count the jobs that are left.
        overwrite: Use a folder that holds other files, and forget its other suites once this one has finished. No
            record is deleted.
    """
    plan, workers = read_suite(suite), usable_cores() if workers is None else workers
    setting = Setting(Path(out).absolute(), None if demos is None else Path(demos).absolute(), device, plan.preset)
    look_up(dict.fromkeys(("local", "slurm", "submitit-local")), executor, "executor")
    check_range("The number of workers", workers, 1, 1024)
    if executor != "slurm":
        choose_device(device)
    folder = setting.folder
    cells, chosen = _choose(plan, setting, tasks, methods, seeds)
    jobs = list(with_needs([job for job, record in chosen.items() if not (folder / record).exists()], folder))
    require_planners(jobs)
    finished = len({record for record in chosen.values() if (folder / record).exists()})
    log.info(f"{finished} of {len(set(chosen.values()))} evaluations are finished already.")
    if jobs:
        counts = Counter(job.kind for job in jobs)
        log.info(f"Jobs to run: {', '.join(f'{count} {kind}' for kind, count in counts.items())}.")
    if not dry_run:
        with (
            closing(_executor(executor, plan, setting, workers)) as runner,
            claim_output(folder, _BENCH, overwrite and not _BENCH.written(folder)),
        ):
            write_manifest(folder, plan.name, cells)
            (folder / RECORDS).mkdir(exist_ok=True)
            if not (folder / ".gitignore").exists():
                write_atomic(folder / ".gitignore", f"/{WORK}/\n/.lock\n".encode())
            failures = run_jobs(jobs, runner, setting)
            if overwrite and not failures:
                write_manifest(folder, plan.name, cells, alone=True)
        if failures:
            name, cause = next(iter(failures.items()))
            raise HijpError(
                f"{len(failures)} of {len(jobs)} jobs did not finish, the first being {name}: {cause} "
                "Fix the cause and repeat the command, which runs only those."
            )
    return [Path(out, record) for record in dict.fromkeys(chosen.values())]


def _choose(
    plan: Suite, setting: Setting, tasks: Collection[str], methods: Collection[str], seeds: Collection[int]
) -> tuple[list[Cell], dict[Job, Path]]:
    """All the suite's cells, and the jobs that pass the filters, each with its record."""
    pairs = cells_of(plan)
    facts = [(cell.task, row.method or "shipped", str(cell.seed)) for cell, row in pairs]
    filters = {"task": list(tasks), "method": list(methods), "seed": list(map(str, seeds))}
    for (kind, wanted), present in zip(filters.items(), zip(*facts, strict=True), strict=True):
        for name in wanted:
            look_up(dict.fromkeys(present), name, f"{kind} in this suite:")
    data = {task: data_job(plan, task, setting.demos) for task in tasks or dict.fromkeys(each[0] for each in facts)}
    # Another task's cells keep their records: its simulator or its demonstrations may not be here.
    earlier = {cell.key: cell.record for cell in read_manifest(setting.folder)}
    stored = {
        _current_digest(record["job"]): path.relative_to(setting.folder)
        for path in sorted((setting.folder / RECORDS).glob("*.json"))
        if "job" in (record := load_record(path))
    }
    cells, chosen = [], {}
    for (cell, row), own_facts in zip(pairs, facts, strict=True):
        if cell.task not in data:
            cells.append(replace(cell, record=earlier.get(cell.key)))
            continue
        job = cell_job(plan, cell, row, data[cell.task])
        path = stored.get(digest(job.identity), job.output)
        cells.append(replace(cell, record=path.as_posix()))
        if all(not wanted or fact in wanted for fact, wanted in zip(own_facts, filters.values(), strict=True)):
            chosen[job] = path
    if not chosen:
        raise HijpError("No cell of the suite passes all of --task, --method and --seed. Leave one of them out.")
    return cells, chosen


def _current_digest(identity: dict[str, Any]) -> str:
    """The digest that a stored job would have today. Its file's name may be from before the settings changed."""
    model = identity["model"]
    if str(model.get("method")) in METHODS and isinstance(model.get("config"), dict):
        model["config"] = current_settings(METHODS[model["method"]], model["config"])
    return digest(identity)


def _executor(name: str, plan: Suite, setting: Setting, workers: int) -> Executor:
    if name == "slurm":
        return SlurmExecutor(setting, plan.resources)
    return LocalExecutor(setting, workers) if name == "local" else SubmititExecutor(setting, plan.resources, workers)
