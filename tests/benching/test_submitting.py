"""What the executors ask of Slurm and of the GPUs, with stand-ins for both."""

import os
from types import SimpleNamespace

import pytest

from hijp import HijpError
from hijp.benching.jobs import Job, Setting
from hijp.benching.slurm import SlurmExecutor, SubmititExecutor
from hijp.benching.suite import Resources

submitit = pytest.importorskip("submitit")


def job(seed):
    return Job("train", "tworoom", "hijp", {"seed": seed})


@pytest.mark.skipif(os.name == "nt", reason="The stand-ins are shell scripts.")
def test_srun_is_told_the_cpus(tmp_path, monkeypatch):
    for name, body in {"sbatch": f'cp "$1" {tmp_path}/script; exit 1', "squeue": "", "srun": ""}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    with pytest.raises(HijpError, match="Slurm refused"):
        SlurmExecutor(Setting(tmp_path, None, "cpu", "smoke"), {"train": Resources(cpus=8)}).submit(job(0))
    (line,) = (each for each in (tmp_path / "script").read_text().splitlines() if each.startswith("srun"))
    assert "--cpus-per-task=8" in line


def test_a_folder_s_name_never_becomes_a_line_of_the_script(tmp_path):
    with pytest.raises(HijpError, match="one line"):
        SlurmExecutor(Setting(tmp_path / "a\nb", None, "cpu", "smoke"), {})


def test_local_jobs_get_the_least_busy_gpus(tmp_path, monkeypatch):
    given = []

    def submit(self, *arguments):
        given.append(arguments[-1])
        return SimpleNamespace(done=lambda: arguments[1].identity["seed"] == 1)

    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6")
    monkeypatch.setattr(submitit.LocalExecutor, "submit", submit)
    executor = SubmititExecutor(Setting(tmp_path, None, "cuda", "smoke"), {"train": Resources(gpus=1)}, 2)
    for seed in range(3):
        executor.submit(job(seed))
        executor.unfinished()
    assert given == [["4"], ["6"], ["6"]]
