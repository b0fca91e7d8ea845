"""The processes of one training run, as `torchrun` starts them."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import distributed

from hijp.core.errors import HijpError
from hijp.core.progress import log
from hijp.nets.ranks import sharing_batches

T = TypeVar("T")
_PATIENCE = timedelta(days=7)


@dataclass(frozen=True)
class Team:
    """All ranks compute the same weights, and the first alone writes. They must share a file system."""

    rank: int
    size: int
    device: torch.device
    patient_group: Any = None

    @property
    def writes(self) -> bool:
        return self.rank == 0

    def agree(self, *flags: bool) -> list[bool]:
        """For each flag, whether any rank has set it. No rank returns before all have called."""
        if self.size == 1:
            return list(flags)
        votes = torch.tensor(flags, dtype=torch.int32)
        distributed.all_reduce(votes, group=self.patient_group)  # Between the hosts, so that no device is waited for.
        return [vote > 0 for vote in votes.tolist()]

    def wait(self) -> None:
        self.agree(False)

    def from_first(self, value: T) -> T:
        """The first rank's value, however long that takes to come: NCCL would give up after ten minutes."""
        values = [value]
        if self.size > 1:
            distributed.broadcast_object_list(values, 0, self.patient_group)
        return values[0]


@contextmanager
def join_team(device: torch.device) -> Iterator[Team]:
    """Join the other ranks, if `torchrun` started this process. Blocks may nest."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "MASTER_ADDR" not in os.environ:
        yield Team(0, 1, device)
        return
    if device.type == "mps":
        raise HijpError("Several processes cannot share Apple's MPS. Pass --device cpu, or run one process.")
    if device.type == "cuda":
        if (local_rank := int(os.environ["LOCAL_RANK"])) >= (present := torch.cuda.device_count()):
            raise HijpError(f"Each process needs a GPU, and this machine has {present}. Lower --nproc-per-node.")
        torch.cuda.set_device(local_rank)
    with _starting_polite_threads():
        if is_first := not distributed.is_initialized():
            distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
        patient_group = distributed.new_group(backend="gloo", timeout=_PATIENCE)
    team, level = Team(distributed.get_rank(), distributed.get_world_size(), device, patient_group), log.level
    log.setLevel(level if team.writes else logging.ERROR)
    try:
        with sharing_batches(team.rank, team.size):
            yield team
    except RuntimeError as error:
        if not isinstance(error, distributed.DistError) and "gloo" not in str(error):
            raise
        raise HijpError("Another rank has stopped. Repeat the command to resume, with any number of ranks.") from error
    finally:
        log.setLevel(level)
        if is_first:
            distributed.destroy_process_group()


@contextmanager
def _starting_polite_threads() -> Iterator[None]:
    """Threads that start within this block do not interrupt others when they wake.

    Where no core is spare, gloo's would interrupt the very thread that they wait for, and so lose a time slice.
    """
    if sys.platform != "linux" or os.sched_getscheduler(0) != os.SCHED_OTHER:
        yield
        return
    os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    try:
        yield
    finally:
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))
