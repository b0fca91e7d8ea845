"""Time a model's exported graphs against eager PyTorch at batch 1, on one thread, in one run.

python benchmarks/onnx_latency.py MODEL

Both sides do the same work: they encode the observation and the goal, plan, and return actions in real units.
"""

import argparse
import tempfile
import timeit
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import torch

import hijp
from hijp.core.hardware import describe_machine

TURN_CALLS, CALLS = 50, 1000


def percentiles_ms(*calls: Callable[[], object]) -> list[np.ndarray]:
    """The median and the 99th percentile of each. They take turns, after one turn to warm up."""
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(1 + CALLS // TURN_CALLS):
        for call, own in zip(calls, times, strict=True):
            own += timeit.repeat(call, "import gc; gc.enable()", repeat=TURN_CALLS, number=1)
    return [1e3 * np.percentile(own[TURN_CALLS:], [50, 99]) for own in times]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    name = parser.parse_args().model
    torch.set_num_threads(1)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    model = hijp.load(name, "cpu")
    size = model.spec.image_size
    observation, goal = np.random.default_rng(0).integers(256, size=(2, 1, size, size, 3), dtype=np.uint8)
    inputs = {"observation": observation, "goal": goal}
    if model.spec.actions.relative:
        inputs["position"] = np.zeros((1, model.spec.actions.size), np.float32)
    print(describe_machine(), f"{CALLS:,} calls")
    print("| Planner | Eager p50 / p99, ms | ONNX p50 / p99, ms | Speed-up at p50 | Largest difference |")
    print("|---|---|---|---|---|")
    for planner in dict.fromkeys([model.default_planner, "inverse"]):
        with tempfile.TemporaryDirectory() as folder:
            session = onnxruntime.InferenceSession(hijp.export(name, Path(folder, "m.onnx"), planner=planner), options)
        eager, exported = partial(model.plan, planner=planner, **inputs), partial(session.run, None, inputs)
        difference = np.abs(eager().actions - exported()[0]).max()
        slow, fast = percentiles_ms(eager, exported)
        cells = f"{slow[0]:.2f} / {slow[1]:.2f} | {fast[0]:.2f} / {fast[1]:.2f} | {slow[0] / fast[0]:.1f}×"
        print(f"| `{planner}` | {cells} | {difference:.0e} |")


if __name__ == "__main__":
    main()
