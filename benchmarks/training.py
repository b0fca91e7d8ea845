"""Time the default training step against plain float32 eager, and against a large matrix product, in one run.

python benchmarks/training.py DATA [--method hijp-plus] [--preset cpu] [--compile]

"Plain" runs the same networks and losses in float32, with frames turned to floats in the loader, channels-first
weights, PyTorch's unfused AdamW and the allocator's defaults. "Default, AdamW" is the tuned path with the same
update rule. "Default" adds SOAP's rotations, which cost time a step and save steps.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import torch
from numpy.random import Generator
from torch.utils.flop_counter import FlopCounterMode

import hijp
from hijp.core.hardware import describe_machine
from hijp.core.seeding import stream
from hijp.methods.base import Method, Stage
from hijp.methods.batches import Windows
from hijp.methods.model import encode_frames
from hijp.methods.registry import method_named
from hijp.nets.device import is_fast_at_bfloat16, keep_freed_memory
from hijp.training.batches import Batches
from hijp.training.stepper import Stepper
from hijp.training.train import new_method

CPU = torch.device("cpu")
FIRST_STEP, STEPS = 100, 80  # Past the optimiser's start-up, and two whole cycles of its refreshes.
Step = Callable[[int, Any], object]


def plain_step(method: Method, stage: Stage) -> Step:
    method.to(memory_format=torch.contiguous_format)  # type: ignore[call-overload]
    optimiser = torch.optim.AdamW(stage.trained.parameters(), foreach=False)

    def step(number: int, batch: Any) -> None:
        if isinstance(batch, Windows):
            batch = replace(batch, frames=batch.frames.movedim(-1, 2).float().contiguous().movedim(2, -1))
        optimiser.zero_grad()
        sum(stage.weights[name] * loss for name, loss in stage.losses(batch, torch.Generator()).items()).backward()
        torch.nn.utils.clip_grad_norm_(stage.trained.parameters(), 1.0)
        optimiser.step()

    return step


def measure(step: Step, draw: Callable[[Generator], Any], rng: Generator) -> tuple[float, float]:
    """Seconds a step, and the share of them spent drawing its batch."""
    step(FIRST_STEP - 1, draw(rng))
    waiting, started = 0.0, time.perf_counter()
    for number in range(FIRST_STEP, FIRST_STEP + STEPS):
        asked = time.perf_counter()
        batch = draw(rng)
        waiting += time.perf_counter() - asked
        step(number, batch)
    seconds = time.perf_counter() - started
    return seconds / STEPS, waiting / seconds


def count_flops(step: Step, batch: Any) -> int:
    """In products and convolutions."""
    with FlopCounterMode(display=False) as counter:
        step(FIRST_STEP - 2, batch)
    return counter.get_total_flops()


def product_flops_per_second(dtype: torch.dtype, side: int = 2048) -> float:
    matrix, times = torch.randn(side, side).to(dtype), []
    for _ in range(5):
        started = time.perf_counter()
        matrix @ matrix
        times.append(time.perf_counter() - started)
    return 2 * side**3 / min(times)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--method", default="hijp-plus")
    parser.add_argument("--preset", default="cpu")
    parser.add_argument("--compile", action="store_true", help="also time torch.compile")
    arguments = parser.parse_args()
    dataset, kind, bfloat16 = (
        hijp.open_dataset(arguments.data),
        method_named(arguments.method),
        is_fast_at_bfloat16(CPU),
    )
    peak = product_flops_per_second(torch.bfloat16 if bfloat16 else torch.float32)
    print(describe_machine(), f"bfloat16: {bfloat16}; a large product runs at {peak / 1e9:.0f} GFLOP/s")
    print("| Stage | Path | ms a step | Frames or pairs/s | Against plain | Waiting for data | Share of the product |")
    print("|---|---|---|---|---|---|---|")
    plain_seconds: dict[str, float] = {}
    flops: dict[tuple[str, str], int] = {}
    latents = None
    paths = {"plain": "adamw", "default, AdamW": "adamw", "default": "soap"}
    for path, optimiser in (paths | {"compiled": "soap"} if arguments.compile else paths).items():
        config = kind.configure(arguments.preset, dataset.metadata.task, {"optimiser": optimiser})
        method = new_method(kind, config, dataset, 0).on(CPU)
        for stage in method.stages():
            if stage.batches is not Windows and latents is None:
                latents = encode_frames(method, dataset.frames).numpy()
            batches = Batches(stage, method, dataset, None if stage.batches is Windows else latents)
            draw, rng = partial(batches.draw, batches.train), stream(0, path)
            tuned = partial(Stepper, method, stage, 0, bfloat16, compiled=path == "compiled")
            step = plain_step(method, stage) if path == "plain" else tuned().step
            if (stage.name, optimiser) not in flops:
                flops[stage.name, optimiser] = count_flops(step, draw(rng))
            seconds, waiting = measure(step, draw, rng)
            items = stage.batch_size * (stage.window_frames if stage.batches is Windows else 1)
            ratio = plain_seconds.setdefault(stage.name, seconds) / seconds
            cells = f"{1e3 * seconds:.1f} | {items / seconds:,.0f} | {ratio:.2f}× | {waiting:.1%}"
            print(f"| {stage.name} | {path} | {cells} | {flops[stage.name, optimiser] / seconds / peak:.0%} |")
        keep_freed_memory()


if __name__ == "__main__":
    main()
