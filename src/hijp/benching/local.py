"""Running jobs on this machine, one to a core."""

from concurrent.futures import BrokenExecutor, Future

from loky import ProcessPoolExecutor

from hijp.benching.jobs import Job, Setting
from hijp.benching.work import run_job
from hijp.core.processes import worker_pool


class LocalExecutor:
    """Each worker is a pool of its own, so that one that crashes takes no other job with it."""

    poll_seconds = 0.1

    def __init__(self, setting: Setting, workers: int) -> None:
        self.at_once: int | None = workers
        self._setting = setting
        self._idle: list[ProcessPoolExecutor] = []
        self._busy: dict[str, tuple[ProcessPoolExecutor, Future]] = {}

    def submit(self, job: Job) -> None:
        worker = self._idle.pop() if self._idle else worker_pool(1)
        self._busy[job.name] = worker, worker.submit(run_job, job, self._setting, 1)

    def unfinished(self) -> set[str]:
        for name, (worker, future) in list(self._busy.items()):
            if future.done():
                del self._busy[name]
                if not isinstance(future.exception(), BrokenExecutor):
                    self._idle.append(worker)
        return set(self._busy)

    def close(self) -> None:
        for worker in self._idle:
            worker.shutdown()
        for worker, _ in self._busy.values():
            worker.shutdown(kill_workers=True)
