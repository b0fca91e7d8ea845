"""Running jobs in the order of their needs, on any executor."""

import time
from collections.abc import Sequence
from typing import Protocol

from hijp.benching.jobs import Job, Setting
from hijp.core.progress import log


class Executor(Protocol):
    at_once: int | None
    """How many jobs it takes at a time. None for a queue that takes all of them, and holds each for its needs."""
    poll_seconds: float

    def submit(self, job: Job) -> None: ...

    def unfinished(self) -> set[str]:
        """The names of the jobs that are waiting or running."""

    def close(self) -> None: ...


def run_jobs(jobs: Sequence[Job], executor: Executor, setting: Setting) -> dict[str, str]:
    """Run every job whose needs are met, and return why each of the others failed, by name.

    Evaluations go as soon as they can, so that a stopped suite has results. A timing has the machine to itself.
    """
    order = {"evaluate": 0, "collect": 1, "train": 2, "timing": 3}
    waiting = list(jobs) if executor.at_once is None else sorted(jobs, key=lambda job: order[job.kind])
    running: dict[str, Job] = {}
    failures: dict[str, str] = {}
    open_names = {job.name for job in jobs}

    def end(job: Job, failure: str | None) -> None:
        open_names.remove(job.name)
        count = f"[{len(jobs) - len(open_names)}/{len(jobs)}]"
        if failure is None:
            log.info(f"{count} {job.kind} {job.name}")
        else:
            failures[job.name] = failure
            log.warning(f"{count} FAILED {job.kind} {job.name}: {failure}")

    def may_start(job: Job) -> bool:
        if executor.at_once is None:
            return True
        timing = any(each.kind == "timing" for each in (job, *running.values()))
        has_room = len(running) < (1 if timing else executor.at_once)
        return has_room and not any(each.name in open_names for each in job.needs)

    def failed_need(job: Job) -> str | None:
        return next((f"It needs {each.name}." for each in job.needs if each.name in failures), None)

    while open_names:
        for job in list(waiting):
            if failure := failed_need(job):
                waiting.remove(job)
                end(job, failure)
            elif may_start(job):
                waiting.remove(job)
                executor.submit(job)
                running[job.name] = job
        time.sleep(executor.poll_seconds)
        unfinished = executor.unfinished()
        for job in [running.pop(name) for name in list(running) if name not in unfinished]:
            end(job, None if job.is_done(setting.folder) else failed_need(job) or _last_words(job, setting))
    return failures


def _last_words(job: Job, setting: Setting) -> str:
    path = job.log(setting.folder)
    lines = path.read_text("utf-8", "replace").splitlines() if path.exists() else []
    return (
        f"{lines[-1]} (the last line of {path})" if lines else "It was killed or cancelled before it logged anything."
    )
