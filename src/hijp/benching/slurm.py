"""Running jobs through submitit: on Slurm, or on this machine to try a suite out."""

import os
import shutil
import subprocess
from collections.abc import Mapping
from typing import Any

import torch

from hijp.benching.jobs import Job, Setting, digest
from hijp.benching.suite import Resources
from hijp.benching.work import run_job
from hijp.core.errors import HijpError, import_extra
from hijp.results.cells import WORK

_MAX_REQUEUES = 100
_VISIBLE = "CUDA_VISIBLE_DEVICES"


class _Resumable:
    """submitit calls `checkpoint` at a pre-emption or the time limit, and requeues what it returns."""

    def __call__(self, job: Job, setting: Setting, threads: int, gpus: list[str] | None = None) -> None:
        if gpus is not None:
            os.environ[_VISIBLE] = ",".join(gpus)
        run_job(job, setting, threads)

    def checkpoint(self, *arguments: Any) -> Any:
        return import_extra("submitit", "slurm").helpers.DelayedSubmission(self, *arguments)


class SlurmExecutor:
    """Submits every job at once. They outlive this process, and a repeated command follows those still queued."""

    at_once: int | None = None
    poll_seconds = 5.0

    def __init__(self, setting: Setting, resources: Mapping[str, Resources]) -> None:
        self._submitit = import_extra("submitit", "slurm")
        if not str(setting.folder).isprintable():
            raise HijpError(f"{str(setting.folder)!r} cannot go on one line of a Slurm script. Choose another --out.")
        if not shutil.which("sbatch"):
            raise HijpError("There is no sbatch here. Run this on a Slurm login node, or use --executor local.")
        self._setting, self._resources = setting, resources
        self._prefix = f"hijp-{digest({'folder': str(setting.folder)})[:6]}-"
        self._ids = self._queued()

    def submit(self, job: Job) -> None:
        if job.name in self._ids:
            return
        asked = self._resources[job.kind]
        after = [self._ids[each.name] for each in job.needs if each.name in self._ids]
        executor = self._submitit.SlurmExecutor(self._setting.folder / WORK / "slurm", max_num_timeout=_MAX_REQUEUES)
        optional = {name: getattr(asked, name) for name in ("partition", "account", "qos", "constraint", "exclusive")}
        optional |= {"gpus_per_node": asked.gpus, "dependency": after and ":".join(["afterok", *after])}
        executor.update_parameters(
            job_name=self._prefix + job.name,
            cpus_per_task=asked.cpus,
            mem=f"{asked.memory_gb}G",
            time=asked.minutes,
            signal_delay_s=30,
            srun_args=[f"--cpus-per-task={asked.cpus}"],  # From Slurm 22.05, srun does not inherit it.
            additional_parameters={"requeue": True, "kill-on-invalid-dep": "yes"},
            **{name: value for name, value in optional.items() if value},
        )
        try:
            self._ids[job.name] = executor.submit(_Resumable(), job, self._setting, asked.cpus).job_id
        except self._submitit.core.utils.FailedJobError as error:
            reason = " ".join(str(error).split())
            raise HijpError(f"Slurm refused {job.name}: {reason} Change the suite's [slurm] table.") from error

    def unfinished(self) -> set[str]:
        return set(self._queued())

    def close(self) -> None:
        """Jobs carry on without this process."""

    def _queued(self) -> dict[str, str]:
        """Job ids by name. submitit's own view needs Slurm's accounting, which not every cluster has."""
        listing = subprocess.run(["squeue", "--me", "--noheader", "--format=%i %j"], capture_output=True, text=True)
        if listing.returncode:
            raise HijpError(f"squeue failed: {listing.stderr.strip()}. Repeat the command to follow the jobs again.")
        pairs = (line.partition(" ") for line in listing.stdout.splitlines())
        return {name.removeprefix(self._prefix): number for number, _, name in pairs if name.startswith(self._prefix)}


class SubmititExecutor:
    """submitit's local executor: the same pickled jobs as on Slurm, each in a new process here."""

    poll_seconds = 0.2

    def __init__(self, setting: Setting, resources: Mapping[str, Resources], workers: int) -> None:
        self.at_once: int | None = workers
        self._submitit, self._setting, self._resources = import_extra("submitit", "slurm"), setting, resources
        self._jobs: dict[str, Any] = {}
        self._given: dict[str, list[str]] = {}
        numbers = ",".join(map(str, range(torch.cuda.device_count())))
        self._gpus = [each for each in os.environ.get(_VISIBLE, numbers).split(",") if each]

    def submit(self, job: Job) -> None:
        executor = self._submitit.LocalExecutor(self._setting.folder / WORK / "slurm", max_num_timeout=_MAX_REQUEUES)
        asked = self._resources[job.kind]
        executor.update_parameters(timeout_min=asked.minutes)
        # submitit would give every job the first GPUs. Each gets the least busy ones.
        busy = [gpu for name in self._jobs for gpu in self._given[name]]
        gpus = self._given[job.name] = sorted(self._gpus, key=busy.count)[: asked.gpus]
        self._jobs[job.name] = executor.submit(_Resumable(), job, self._setting, asked.cpus, gpus)

    def unfinished(self) -> set[str]:
        self._jobs = {name: job for name, job in self._jobs.items() if not job.done()}
        return set(self._jobs)

    def close(self) -> None:
        for job in self._jobs.values():
            job.cancel()
