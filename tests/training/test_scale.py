"""Several processes, stopping early, and the paths that feed a GPU."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import rank_gradients
import torch
from support import TINY, command, same_files

import hijp
from hijp.training.stepper import Stepper
from hijp.training.transfer import DeviceRows, prefetched

pytestmark = pytest.mark.slow

OPTIONS = {"preset": "smoke", "steps": 400, "settings": TINY | {"encoder_channels": ""}, "precision": "float32"}
OPTIONS |= {"method": "gc-idm"}
FLAGS = ["--preset", "smoke", "--steps", 400, "--precision", "float32", "--device", "cpu", "--checkpoint-seconds", 0.2]
FLAGS += ["--method", "gc-idm", "--set", *(f"{name}={value}" for name, value in OPTIONS["settings"].items())]
CPU = torch.device("cpu")


def torchrun(*arguments):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
    launch = ["-m", "torch.distributed.run", "--nproc-per-node", 2, "--master-addr", "127.0.0.1", "--master-port", port]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    return subprocess.Popen(
        [sys.executable, *map(str, [*launch, *arguments])], env=environment, stderr=subprocess.DEVNULL
    )


def wait_for(process, path):
    while not path.exists():
        assert process.poll() is None
        time.sleep(0.005)


def steps_done(folder):
    return json.loads((folder / "model.json").read_text())["training"]["steps_done"]


@pytest.fixture(scope="module")
def unbroken(tworoom_data, tmp_path_factory):
    return hijp.train(tworoom_data, tmp_path_factory.mktemp("unbroken"), device="cpu", **OPTIONS).folder


def test_two_ranks_give_the_losses_and_gradients_of_one_process(tworoom_data, tmp_path):
    ranks = torchrun(rank_gradients.__file__, tworoom_data, tmp_path / "two.pt")
    rank_gradients.main(tworoom_data, tmp_path / "one.pt")
    assert ranks.wait(300) == 0
    one, two = (torch.load(tmp_path / name) for name in ("one.pt", "two.pt"))
    assert {"hijp joint sigreg", "pldm joint covariance", "dino-wm latent prediction"} < one.keys()
    torch.testing.assert_close(two, one, rtol=2e-3, atol=2e-5)


@pytest.mark.skipif(sys.platform != "linux", reason="finds the ranks through /proc")
def test_a_killed_rank_ends_the_job_and_one_process_resumes_it(tworoom_data, tmp_path, unbroken):
    launcher = torchrun("-m", "hijp", "train", tworoom_data, "--out", tmp_path, *FLAGS)
    wait_for(launcher, tmp_path / "model.json")
    ranks = Path(f"/proc/{launcher.pid}/task/{launcher.pid}/children").read_text().split()
    os.kill(int(ranks[-1]), signal.SIGKILL)
    assert launcher.wait(60) != 0
    assert 0 < steps_done(tmp_path) < 400
    assert hijp.train(tworoom_data, tmp_path, device="cpu", **OPTIONS).training["steps_done"] == 400
    logs = (map(json.loads, (each / "log.jsonl").read_text().splitlines()) for each in (tmp_path, unbroken))
    resumed, whole = ([line["step"] for line in lines if line["kind"] == "train"] for lines in logs)
    assert resumed == whole and whole[-1] == 400


def test_sigterm_saves_and_exits_cleanly(tworoom_data, tmp_path, unbroken):
    process = subprocess.Popen(command("train", tworoom_data, "--out", tmp_path, *FLAGS), stderr=subprocess.PIPE)
    wait_for(process, tmp_path / "model.json")
    process.terminate()
    assert b"Stopped early" in process.communicate(timeout=60)[1] and process.returncode == 0
    assert steps_done(tmp_path) < 400
    hijp.train(tworoom_data, tmp_path, device="cpu", **OPTIONS)
    assert same_files(unbroken, tmp_path, "weights.safetensors")


def test_max_minutes_saves_and_returns(tworoom_data, tmp_path, unbroken):
    assert hijp.train(tworoom_data, tmp_path, max_minutes=0, device="cpu", **OPTIONS).training["steps_done"] == 1
    hijp.train(tworoom_data, tmp_path, device="cpu", **OPTIONS)
    assert same_files(unbroken, tmp_path, "weights.safetensors")


@pytest.mark.parametrize(("cores", "is_asked", "used"), [(1, False, 1), (2, False, 1), (3, False, 2), (2, True, 2)])
def test_steps_leave_a_core_to_other_programs(tworoom_data, tmp_path, monkeypatch, cores, is_asked, used):
    monkeypatch.setattr("hijp.nets.device.usable_cores", lambda: cores)
    if not is_asked:
        monkeypatch.delenv("OMP_NUM_THREADS")
    seen, step = set(), Stepper.step
    monkeypatch.setattr(Stepper, "step", lambda *own: (seen.add(torch.get_num_threads()), step(*own)))
    torch.set_num_threads(2)
    try:
        hijp.train(tworoom_data, tmp_path, device="cpu", **OPTIONS | {"steps": 2})
        assert (seen, torch.get_num_threads()) == ({used}, 2)
    finally:
        torch.set_num_threads(1)


def test_rows_are_the_same_held_on_the_device_or_read_as_needed():
    array, rows = np.arange(60, dtype=np.uint8).reshape(20, 3), np.array([[3, 19], [0, 3]])
    held, read = (DeviceRows(array.copy(), CPU, room_bytes) for room_bytes in (60, 59))
    assert (held._held is not None, read._held) == (True, None)
    assert held.take(rows).tolist() == read.take(rows).tolist() == array[rows].tolist()


@pytest.mark.parametrize("count", [0, 1, 5])
def test_prefetching_keeps_the_order(count):
    assert list(prefetched(lambda number: -number, range(3, 3 + count))) == [-3 - each for each in range(count)]


def test_training_and_planning_need_no_simulator_and_no_command_line(tworoom_data, tmp_path):
    script = f"""
import sys
sys.modules.update(dict.fromkeys("pymunk mujoco dm_control ogbench tyro rich hijp.tasks altair av".split()))
import hijp
model = hijp.train({str(tworoom_data)!r}, {str(tmp_path)!r}, preset="smoke", steps=2)
frames = hijp.open_dataset({str(tworoom_data)!r}).frames
print(hijp.plan({str(tmp_path)!r}, frames[0], frames[1]).actions.shape)
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "(25, 2)\n"


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
def test_a_gpu_agrees_with_the_cpu():
    script = Path(__file__).parents[2] / "benchmarks" / "device_check.py"
    assert subprocess.run([sys.executable, script, "--device", "cuda"]).returncode == 0
