"""Check a device against the CPU's results, and time training and planning on both, in one run.

python benchmarks/device_check.py [--device cuda] [--preset cpu] [--compile]

It exits with 1 if losses, gradients or plans disagree. The comparison runs in float32, and plans are repeated until
CUDA graphs have taken over. Training is timed in the precision that `hijp train` would choose.
"""

import argparse
import itertools
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch
from timing import median_seconds

import hijp
from hijp.core.hardware import describe_machine
from hijp.core.seeding import stream
from hijp.methods.batches import Windows
from hijp.methods.hijp_plus import HijpPlus
from hijp.model.model import encode_frames
from hijp.nets.device import choose_device, is_fast_at_bfloat16
from hijp.training.batches import Batches
from hijp.training.stepper import Stepper
from hijp.training.train import new_method

TOLERANCE, PLAN_REPEATS = 1e-2, 5
Measures = dict[str, tuple[dict[str, np.ndarray], float]]
"""By name: the values to compare, and seconds."""


def training(dataset: hijp.Dataset, preset: str, device: torch.device, compiled: bool) -> Measures:
    config, measures = HijpPlus.configure(preset, "tworoom", {}), {}
    for number in range(2):
        method = new_method(HijpPlus, config, dataset, 0).on(device)
        stage = method.stages()[number]
        cached = None if stage.batches is Windows else encode_frames(method, dataset.frames[:]).cpu().numpy()
        batches = Batches(stage, method, dataset, cached)
        total, _ = Stepper(method, stage, 0, False).gradients(0, batches.draw(stream(0, "check")))
        gradients = torch.cat([each.grad.flatten() for each in stage.trained.parameters() if each.grad is not None])
        values = {"loss": total.cpu().numpy()[None, None], "gradients": gradients.cpu().numpy()[None]}
        stepper = Stepper(method, stage, 0, is_fast_at_bfloat16(device), compiled=compiled)
        steps = itertools.starmap(stepper.step, enumerate(batches.for_steps(0, range(stage.steps)), 1))
        next(steps)
        measures[f"a step of the {stage.name} stage"] = values, median_seconds(partial(next, steps, None))
    return measures


def planning(dataset: hijp.Dataset, device: torch.device) -> Measures:
    model, measures = hijp.load("tworoom", device.type), {}
    frames, goals = dataset.frames[:50], dataset.frames[5:55]
    for planner, episodes in itertools.product(("horizon", "inverse", "cem"), (1, 50)):
        plan = partial(model.controller(goals[:episodes], planner).plan, frames[:episodes])
        plans = [plan() for _ in range(PLAN_REPEATS)]
        # Rounding can change CEM's elites, so its plans are compared by where they end.
        values = {"last latent": plans[-1].latents[:, -1]} if planner == "cem" else {"actions": plans[-1].actions}
        measures[f"a plan of `{planner}` for {episodes}"] = values, median_seconds(plan)
    return measures


def difference(own: np.ndarray, reference: np.ndarray) -> float:
    """The median over rows of the relative error, since a near tie may send single rows another way."""
    own, reference = own.reshape(len(own), -1), reference.reshape(len(own), -1)
    return float(np.median(np.linalg.norm(own - reference, axis=1) / np.linalg.norm(reference, axis=1)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--preset", default="cpu")
    parser.add_argument("--compile", action="store_true", help="on the device's side")
    arguments = parser.parse_args()
    try:
        cpu, device = torch.device("cpu"), choose_device(arguments.device)
    except hijp.HijpError as error:
        sys.exit(str(error))
    torch.backends.cudnn.allow_tf32 = False
    with tempfile.TemporaryDirectory() as folder:
        dataset = hijp.collect("tworoom", Path(folder), episodes=100)
        reference = training(dataset, arguments.preset, cpu, False) | planning(dataset, cpu)
        own = training(dataset, arguments.preset, device, arguments.compile) | planning(dataset, device)
    print(describe_machine(), torch.cuda.get_device_name() if device.type == "cuda" else device.type)
    print(f"| Work | ms on the CPU | ms on {device.type} | Speed-up | Relative difference |\n|---|---|---|---|---|")
    agrees = True
    for name, (values, seconds) in own.items():
        expected, cpu_seconds = reference[name]
        errors = {key: difference(value, expected[key]) for key, value in values.items()}
        agrees &= all(error < TOLERANCE for error in errors.values())
        listed = ", ".join(f"{key} {error:.0e}" for key, error in errors.items())
        print(f"| {name} | {1e3 * cpu_seconds:.2f} | {1e3 * seconds:.2f} | {cpu_seconds / seconds:.1f}× | {listed} |")
    if not agrees:
        sys.exit(f"{device.type} differs from the CPU by more than {TOLERANCE}.")


if __name__ == "__main__":
    main()
