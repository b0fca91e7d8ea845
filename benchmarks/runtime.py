"""Measure a task model's exported runtime on one thread, in one run.

python benchmarks/runtime.py MODEL

It gives the agreement with the model in torch, the time of a call, the cost of large frames, and what starting takes.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from timing import in_turns
from torch.utils.flop_counter import FlopCounterMode

import hijp
from hijp.core.hardware import describe_machine
from hijp.evaluation.problems import draw_problems, fresh_pools
from hijp.evaluation.tiers import TIERS
from hijp.runtime import hijp_runtime

CALLS, REPLANS, PROBLEMS, LARGE, PRODUCT_SIDE = 5000, 21, 200, (640, 480), 1024
START = """
import time; started = time.perf_counter()
import hijp_runtime, numpy
frame = numpy.zeros((480, 640, 3), numpy.uint8)
hijp_runtime.load(".").controller(frame)(frame)
memory = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(f"From the import to the first action: {time.perf_counter() - started:.2f} s, {int(memory.split()[1]) >> 10} MB")
"""


def agreement(plain: hijp.Model, exported: hijp_runtime.Model, task: hijp.Task) -> None:
    tier = TIERS["default"]
    problems = draw_problems(
        task, fresh_pools(task, [tier], PROBLEMS, 0, "test")[0], tier, PROBLEMS, 0, skip_solved=True
    )
    for name, model in (("torch", plain), ("runtime", exported)):
        simulator, controller = task.simulator(len(problems)), model.controller(task.render(problems.goals))
        simulator.restore(problems.starts)
        solved = np.zeros(len(problems), bool)
        for _ in range(tier.budget_steps):
            if controller.will_replan:
                frames = task.render(simulator.states)
            solved |= task.success(simulator.step(controller(frames)), problems.goals)
        print(f"Solved by {name}: {solved.sum()} of {len(solved)}")
    goal, *frames = (cv2.resize(each, LARGE) for each in task.render(task.rollout(np.random.default_rng(0))[0][:100]))
    first, second = (np.array(list(map(each.controller(goal), frames))) for each in (plain, exported))
    print(f"Largest difference over {len(frames)} actions on 640×480 frames: {np.abs(first - second).max():.0e}")


def speed(plain: hijp.Model, exported: hijp_runtime.Model, task: hijp.Task) -> None:
    small, goal = task.render(task.rollout(np.random.default_rng(0))[0][[0, -1]])
    large, steps = cv2.resize(small, LARGE), REPLANS * exported.facts["execute_steps"]
    controller, in_torch, matrix = exported.controller(goal), plain.controller(goal), torch.rand((PRODUCT_SIDE,) * 2)

    def cycle(own: hijp_runtime.Controller, frame: np.ndarray) -> None:
        for _ in range(steps):
            own(frame)

    with FlopCounterMode(display=False) as counter:
        cycle(in_torch, small)
    seconds = in_turns(
        {
            "torch": partial(cycle, in_torch, small),
            "small": partial(cycle, controller, small),
            "large": partial(cycle, controller, large),
            "resize": partial(cv2.resize, large, small.shape[1::-1], interpolation=cv2.INTER_AREA),
            "product": partial(torch.mm, matrix, matrix),
        },
        15,
    )
    print(
        f"An action: {1e3 * seconds['small'] / steps:.3f} ms, {seconds['torch'] / seconds['small']:.1f}× torch's speed"
    )
    extra = (seconds["large"] - seconds["small"]) / REPLANS / seconds["resize"]
    print(f"640×480 frames add {extra:.2f} resizes a chunk")
    share = counter.get_total_flops() / seconds["small"] / (2 * PRODUCT_SIDE**3 / seconds["product"])
    print(f"FLOP/s as a share of a large product's: {share:.0%}")
    for name, frame in (("64×64", small), ("640×480", large)):
        times = np.diff([(controller(frame), time.perf_counter())[1] for _ in range(CALLS)])
        print(f"A call at {name}: median {1e3 * np.median(times):.3f} ms, p99 {1e3 * np.percentile(times, 99):.2f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    name = parser.parse_args().model
    torch.set_num_threads(1), cv2.setNumThreads(1)
    plain = hijp.load(name, "cpu")
    plain.use_graphs(False)
    task = hijp.make_task(plain.spec.task)
    print(describe_machine())
    with tempfile.TemporaryDirectory() as scratch:
        exported = hijp_runtime.load(folder := hijp.export(name, Path(scratch, "runtime"), runtime=True))
        agreement(plain, exported, task)
        speed(plain, exported, task)
        subprocess.run([sys.executable, "-c", START], cwd=folder, check=True)


if __name__ == "__main__":
    main()
