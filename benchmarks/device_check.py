"""Check a device against the CPU's results, and time training and planning on both, in one run. Run it first.

python benchmarks/device_check.py [--device cuda] [--preset cpu]

It exits with 1 if anything disagrees. For each stage of the default recipe and of the paper's method, it compares the
gradients on one batch with the CPU's. It compares steps that draw their own batches, which CUDA replays as one graph,
with steps that are handed the same batches. These checks run in float32, and timing in `hijp train`'s precision.
"""

import argparse
import itertools
import sys
import tempfile
from collections.abc import Iterator
from copy import deepcopy
from dataclasses import replace
from functools import partial

import numpy as np
import torch
from timing import median_seconds
from torch.utils._pytree import tree_map_only
from training import stages_of, step_seconds

import hijp
from hijp.core.hardware import describe_machine
from hijp.core.seeding import stream
from hijp.methods.base import Method, Stage
from hijp.methods.batches import Batch
from hijp.nets.chance import Draw
from hijp.nets.device import choose_device
from hijp.training.stepper import Stepper
from hijp.training.validation import StageBatches

CPU = torch.device("cpu")
TOLERANCE, REPLAYED_STEPS, PLAN_REPEATS = 2e-2, 8, 5
Row = tuple[str, float, float, dict[str, float]]
"""The work, its seconds on the CPU and on the device, and relative differences by name."""


def flat(tensors: Iterator[torch.Tensor]) -> np.ndarray:
    return torch.cat([tensor.detach().flatten() for tensor in tensors]).cpu().numpy()[None]


def gradients(method: Method, stage: Stage, batch: Batch) -> np.ndarray:
    moved = replace(batch, **tree_map_only(torch.Tensor, lambda tensor: tensor.to(method.device), vars(batch)))
    Stepper(method, stage, 0, False).gradients(0, moved)
    return flat(weight.grad for weight in stage.trained.parameters() if weight.grad is not None)


def change_in_weights(method: Method, stage: Stage, batches: StageBatches, is_replayed: bool) -> np.ndarray:
    """Over a few steps, which it then undoes."""
    kept, before = deepcopy(method.state_dict()), flat(stage.trained.parameters())
    stepper = Stepper(method, stage, 0, False)
    for number, batch in enumerate(batches.for_steps(0, range(REPLAYED_STEPS))):
        stepper.step(number, batch() if isinstance(batch, Draw) and not is_replayed else batch)
    change = flat(stage.trained.parameters()) - before
    method.load_state_dict(kept)
    return change


def training(dataset: hijp.Dataset, name: str, preset: str, device: torch.device) -> Iterator[Row]:
    sides = (stages_of(dataset, name, preset, {}, place) for place in (CPU, device))
    for reference, own in zip(*sides, strict=True):
        own[0].load_state_dict(reference[0].state_dict())
        batch = reference[2].draw(stream(0, "check"))
        errors = {
            "gradients": difference(gradients(*own[:2], batch), gradients(*reference[:2], batch)),
            "replayed steps": difference(change_in_weights(*own, True), change_in_weights(*own, False)),
        }
        yield f"a step of {name}'s {own[1].name} stage", step_seconds(*reference, 10), step_seconds(*own, 10), errors


def planning(dataset: hijp.Dataset, device: torch.device) -> Iterator[Row]:
    models = hijp.load("tworoom", "cpu"), hijp.load("tworoom", device.type)
    for planner, episodes in itertools.product((models[0].default_planner, "inverse", "cem"), (1, 8)):
        frames, goals = dataset.frames[:episodes], dataset.frames[5 : 5 + episodes]
        works = [partial(model.controller(goals, planner).plan, frames) for model in models]
        plans = works[0](), [works[1]() for _ in range(PLAN_REPEATS)][-1]  # CUDA graphs have taken over by then.
        # Rounding can change CEM's elites, so its plans are compared by where they end.
        expected, found = (plan.latents[:, -1] if planner == "cem" else plan.actions for plan in plans)
        yield f"{episodes} plans of `{planner}`", *map(median_seconds, works), {"plans": difference(found, expected)}


def difference(own: np.ndarray, reference: np.ndarray) -> float:
    """The median over rows of the relative error, since a near tie may send single rows another way."""
    own, reference = own.reshape(len(own), -1), reference.reshape(len(own), -1)
    return float(np.median(np.linalg.norm(own - reference, axis=1) / np.linalg.norm(reference, axis=1)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--preset", default="cpu")
    given = parser.parse_args()
    try:
        device = choose_device(given.device)
    except hijp.HijpError as error:
        sys.exit(str(error))
    torch.backends.cudnn.allow_tf32, agrees = False, True
    print(describe_machine(), torch.cuda.get_device_name() if device.type == "cuda" else device.type)
    print(f"| Work | ms on the CPU | ms on {device.type} | Speed-up | Relative difference |\n|---|--:|--:|--:|---|")
    with tempfile.TemporaryDirectory() as folder:
        dataset = hijp.collect("tworoom", folder, episodes=20, workers=1)
        trainings = (training(dataset, name, given.preset, device) for name in ("recipe", "hijp"))
        for work, cpu_seconds, seconds, errors in itertools.chain(*trainings, planning(dataset, device)):
            agrees &= all(error < TOLERANCE for error in errors.values())
            listed = ", ".join(f"{name} {error:.0e}" for name, error in errors.items())
            print(
                f"| {work} | {1e3 * cpu_seconds:.2f} | {1e3 * seconds:.2f} | {cpu_seconds / seconds:.1f}× | {listed} |"
            )
    if not agrees:
        sys.exit(f"{device.type} differs by more than {TOLERANCE}.")


if __name__ == "__main__":
    main()
