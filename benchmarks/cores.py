"""Time whole default trainings on two cores, in one run. It needs Linux, and a machine that is otherwise idle.

python benchmarks/cores.py threads    # the default threads against one, beside a program that keeps one core busy
python benchmarks/cores.py ranks      # two ranks against one, on a core each

A run is `hijp train` with the defaults, on `--episodes` of TwoRoom. From about 700 on, it plans far. Its time has the
caching, the validations and the checkpoints in it, but not Python's start.
"""

import argparse
import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import hijp
from hijp.core.hardware import describe_machine

CORES = sorted(os.sched_getaffinity(0))[:2]
ONE_THREAD = {"OMP_NUM_THREADS": "1"}


def start(arguments: Sequence[object], cores: Sequence[int], variables: dict[str, str]) -> subprocess.Popen:
    """Python on these cores, with none of the caller's counts of threads."""
    inherited = {name: value for name, value in os.environ.items() if not name.endswith("_NUM_THREADS")}
    return subprocess.Popen(
        [sys.executable, *map(str, arguments)],
        env=inherited | variables,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        preexec_fn=partial(os.sched_setaffinity, 0, cores),
    )


def train(data: Path, label: str, *processes: tuple[Sequence[int], dict[str, str]]) -> float:
    """The seconds of one run. Each of its processes has its cores and its environment variables."""
    with tempfile.TemporaryDirectory() as out:
        command = ["-m", "hijp", "train", data, "--out", out, "--device", "cpu"]
        for process in [start(command, *own) for own in processes]:
            errors = process.communicate()[1]
            if process.returncode:
                sys.exit(errors.decode())
        tally = json.loads(Path(out, "model.json").read_text())["training"]
    stages = ", ".join(f"{name} {own['seconds']:.1f}" for name, own in tally["stages"].items())
    print(f"{label}: {tally['seconds']:.1f} s ({stages}), and {tally['processor_seconds']:.1f} processor seconds")
    return tally["seconds"]


@contextmanager
def one_core_busy() -> Iterator[None]:
    with start(["-c", "while True: pass"], CORES, {}) as process:
        try:
            yield
        finally:
            process.kill()


def two_ranks() -> list[tuple[Sequence[int], dict[str, str]]]:
    with socket.create_server(("127.0.0.1", 0)) as server:
        team = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(server.getsockname()[1]), "GLOO_SOCKET_IFNAME": "lo"}
    return [([core], ONE_THREAD | team | {"WORLD_SIZE": "2", "RANK": str(rank)}) for rank, core in enumerate(CORES)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("compared", choices=["threads", "ranks"])
    parser.add_argument("--episodes", type=int, default=12)
    given = parser.parse_args()
    print(describe_machine())
    with tempfile.TemporaryDirectory() as folder:
        data = hijp.collect("tworoom", folder, episodes=given.episodes, workers=1).folder
        run = partial(train, data)
        if given.compared == "ranks":
            one, two = run("One rank", (CORES[:1], ONE_THREAD)), run("The first of two ranks", *two_ranks())
            print(f"Two ranks are {one / two:.2f} times as fast as one.")
            return
        with one_core_busy():
            one, busy = run("One thread", (CORES, ONE_THREAD)), run("The default, beside a busy core", (CORES, {}))
        print(f"Beside a busy core, the default takes {busy / one:.2f} times one thread's time.")


if __name__ == "__main__":
    main()
