"""Time the default training step against plain float32 eager, and against a large matrix product, in one run.

python benchmarks/training.py DATA [--method hijp-plus] [--preset cpu] [--compile] [--allocator LIBRARY]

"Plain" runs the same networks and losses in float32, with frames turned to floats in the loader, channels-first
weights, PyTorch's unfused AdamW and the allocator's defaults. "Default, AdamW" is the tuned path with the same
update rule. "Default" adds SOAP's rotations, which cost time a step and save steps. "Every pixel" is the default
without skipping the background. Each path has a process of its own, and they take turns, so that a machine's changing
load falls on all alike.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import torch
from loky import ProcessPoolExecutor
from torch.utils.flop_counter import FlopCounterMode

import hijp
from hijp.core.hardware import describe_machine
from hijp.core.seeding import stream
from hijp.methods.base import Method, Stage
from hijp.methods.batches import Windows
from hijp.model.model import encode_frames
from hijp.model.registry import method_named
from hijp.nets.device import is_fast_at_bfloat16, keep_freed_memory
from hijp.training.batches import Batches
from hijp.training.stepper import Stepper
from hijp.training.train import new_method

CPU = torch.device("cpu")
FIRST_STEP, STEPS = 100, 40  # Past the optimiser's start-up, and a whole cycle of its refreshes.
ROUNDS = 7
ADAMW_PATHS = ("plain", "default, AdamW")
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


@cache
def prepare(data: str, name: str, preset: str, path: str) -> dict[str, tuple[Step, Callable[[], Any], int, int]]:
    """For each stage: its step, its draw, and a step's frames or pairs and FLOP."""
    if path != "plain":
        keep_freed_memory()
    dataset, kind = hijp.open_dataset(data), method_named(name)
    config = kind.configure(preset, dataset.metadata.task, {"optimiser": "adamw" if path in ADAMW_PATHS else "soap"})
    method, stages = new_method(kind, config, dataset, 0).on(CPU), {}
    if path == "every pixel" and (moments := getattr(method.encoder, "moments", None)):
        moments.eval()
    for stage in method.stages():
        latents = None if stage.batches is Windows else encode_frames(method, dataset.frames).numpy()
        batches = Batches(stage, method, dataset, latents)
        draw = partial(batches.draw, stream(0, "benchmark"))
        tuned = partial(Stepper, method, stage, 0, is_fast_at_bfloat16(CPU))
        step = plain_step(method, stage) if path == "plain" else tuned(compiled=path == "compiled").step
        flops = count_flops(tuned().step if path == "compiled" else step, draw())
        step(FIRST_STEP - 1, draw())
        items = stage.batch_size * (stage.window_frames if stage.batches is Windows else 1)
        stages[stage.name] = step, draw, items, flops
    return stages


def take_turn(*setting: str) -> dict[str, tuple[float, float, int, int]]:
    """For each stage: the seconds of a step and of drawing its batch, and its frames or pairs and FLOP."""
    figures = {}
    for stage, (step, draw, items, flops) in prepare(*setting).items():
        waiting, started = 0.0, time.perf_counter()
        for number in range(FIRST_STEP, FIRST_STEP + STEPS):
            asked = time.perf_counter()
            batch = draw()
            waiting += time.perf_counter() - asked
            step(number, batch)
        figures[stage] = (time.perf_counter() - started) / STEPS, waiting / STEPS, items, flops
    return figures


def main() -> None:
    from training import take_turn  # By the module's name, since the workers do not run this script.

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data")
    parser.add_argument("--method", default="hijp-plus")
    parser.add_argument("--preset", default="cpu")
    parser.add_argument("--compile", action="store_true", help="also time torch.compile")
    parser.add_argument("--allocator", help="also time the default with this library preloaded")
    arguments, bfloat16 = parser.parse_args(), is_fast_at_bfloat16(CPU)
    paths = [*ADAMW_PATHS, "every pixel", "default", *["compiled"] * arguments.compile]
    processes = {path: ProcessPoolExecutor(1) for path in paths}
    if arguments.allocator:
        processes["allocator"] = ProcessPoolExecutor(1, env={"LD_PRELOAD": arguments.allocator})
    turns: dict[str, list[dict]] = {path: [] for path in processes}
    setting = arguments.data, arguments.method, arguments.preset
    for _ in range(ROUNDS):
        for path, process in processes.items():
            turns[path].append(process.submit(take_turn, *setting, path).result())
    peak = product_flops_per_second(torch.bfloat16 if bfloat16 else torch.float32)
    print(describe_machine(), f"bfloat16: {bfloat16}; a large product runs at {peak / 1e9:.0f} GFLOP/s")
    print("| Stage | Path | ms a step | Frames or pairs/s | Against plain | Waiting for data | Share of the product |")
    print("|---|---|---|---|---|---|---|")
    for stage in turns["plain"][0]:
        medians = {path: np.median([turn[stage] for turn in own], axis=0) for path, own in turns.items()}
        for path, (seconds, waiting, items, flops) in medians.items():
            speed = f"{1e3 * seconds:.1f} | {items / seconds:,.0f} | {medians['plain'][0] / seconds:.2f}×"
            print(f"| {stage} | {path} | {speed} | {waiting / seconds:.1%} | {flops / seconds / peak:.0%} |")


if __name__ == "__main__":
    main()
