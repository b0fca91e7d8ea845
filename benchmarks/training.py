"""Time a step of each stage, and give its FLOP/s as a share of a large matrix product's, in one run.

python benchmarks/training.py DATA [--method recipe] [--preset cpu] [--device cpu] [--set NAME=VALUE ...]

FLOP are those of products and convolutions. The precision is the one that `hijp train` would choose.
"""

import argparse
import time
from collections.abc import Callable, Iterator, Mapping
from functools import partial

import torch
from torch.utils.flop_counter import FlopCounterMode

import hijp
from hijp.core.hardware import describe_machine
from hijp.methods.base import Method, Stage
from hijp.methods.batches import LatentPairs, Windows
from hijp.model.engine import encode_frames
from hijp.model.registry import method_named
from hijp.nets.device import choose_device, is_fast_at_bfloat16, keep_freed_memory
from hijp.training.batches import Batches
from hijp.training.networks import new_method
from hijp.training.stepper import Stepper
from hijp.training.transitions import TransitionBatches, TransitionSource
from hijp.training.validation import StageBatches

FIRST_STEP, WARM_UP_STEPS, STEPS = 100, 5, 40  # Past SOAP's start-up, and a whole cycle of its refreshes.
PRODUCT_SIDE = 2048


def stages_of(
    dataset: hijp.Dataset, name: str, preset: str, settings: Mapping[str, object], device: torch.device
) -> Iterator[tuple[Method, Stage, StageBatches]]:
    kind = method_named(name)
    method = new_method(kind, kind.sized(kind.configure(preset, settings), dataset), dataset, 0).on(device)
    source = None
    for stage in method.stages():
        if stage.batches is Windows:
            yield method, stage, Batches(stage, method, dataset)
        elif stage.batches is LatentPairs:
            yield method, stage, Batches(stage, method, dataset, encode_frames(method, dataset.frames).cpu().numpy())
        else:
            source = source or TransitionSource(method, dataset, 0, is_fast_at_bfloat16(device))
            yield method, stage, TransitionBatches(stage, source)


def seconds_taken(work: Callable[[], object], device: torch.device) -> float:
    wait = getattr(torch, device.type).synchronize
    wait()
    started = time.perf_counter()
    work()
    wait()
    return time.perf_counter() - started


def step_seconds(method: Method, stage: Stage, batches: StageBatches, steps: int = STEPS) -> float:
    """With the drawing of its batch."""
    stepper = Stepper(method, stage, 0, is_fast_at_bfloat16(method.device))
    coming = enumerate(batches.for_steps(0, range(WARM_UP_STEPS + steps)), FIRST_STEP)

    def take(count: int) -> None:
        for _ in range(count):
            stepper.step(*next(coming))

    take(WARM_UP_STEPS)
    return seconds_taken(partial(take, steps), method.device) / steps


def product_flops_per_second(device: torch.device, dtype: torch.dtype) -> float:
    matrix = torch.randn(PRODUCT_SIDE, PRODUCT_SIDE).to(device, dtype)
    return 2 * PRODUCT_SIDE**3 / min(seconds_taken(partial(torch.mm, matrix, matrix), device) for _ in range(4))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--method", default="recipe")
    parser.add_argument("--preset", default="cpu")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--set", nargs="+", default=[])
    given = parser.parse_args()
    device, settings = choose_device(given.device), dict(setting.split("=") for setting in given.set)
    keep_freed_memory()
    peaks = {dtype: product_flops_per_second(device, dtype) for dtype in (torch.float32, torch.bfloat16)}
    print(describe_machine(), f"{torch.get_num_threads()} threads, bfloat16: {is_fast_at_bfloat16(device)}")
    print("| Stage | ms a step | GFLOP/s |", *(f"Of {peak / 1e9:,.0f} in {dtype} |" for dtype, peak in peaks.items()))
    print("|---|--:|--:|--:|--:|")
    for method, stage, batches in stages_of(
        hijp.open_dataset(given.data), given.method, given.preset, settings, device
    ):
        seconds = step_seconds(method, stage, batches, given.steps)
        with FlopCounterMode(display=False) as counter:
            Stepper(method, stage, 0, False).step(FIRST_STEP + 1, next(batches.for_steps(0, range(1))))
        speed = counter.get_total_flops() / seconds
        shares = " | ".join(f"{speed / peak:.0%}" for peak in peaks.values())
        print(f"| {stage.name} | {1e3 * seconds:.1f} | {speed / 1e9:,.1f} | {shares} |")


if __name__ == "__main__":
    main()
