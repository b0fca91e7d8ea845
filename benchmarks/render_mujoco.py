"""Time hijp's frames against dm_control's and OGBench's own, on the same states in one run.

python benchmarks/render_mujoco.py [--size 64] [--pictures DIR]

With `--published DIR`, compare with the samples swm_reacher.h5.xz and swm_cube.h5.xz in that folder instead.
"""

import argparse
import io
import lzma
import os
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image

from hijp.tasks.gl import import_simulator
from hijp.tasks.registry import make_task

Draw = Callable[[np.ndarray], np.ndarray]
"""States (B, S) to frames (B, size, size, 3)."""


def dm_control_frames(size: int) -> Draw:
    physics = import_simulator("dm_control.suite").load("reacher", "easy").physics
    physics.named.model.mat_rgba["target", 3] = 0

    def draw(state: np.ndarray) -> np.ndarray:
        physics.set_state(state)
        physics.forward()
        return physics.render(size, size, camera_id=0)

    return lambda states: np.stack([draw(state) for state in states])


def ogbench_frames(size: int) -> Draw:
    env = import_simulator("ogbench.manipspace.envs.cube_env").CubeEnv(
        "single",
        ob_type="pixels",
        mode="data_collection",
        pixel_transparent_arm=False,
        visualize_info=False,
        width=size,
        height=size,
    )
    env.reset(seed=0)

    def draw(state: np.ndarray) -> np.ndarray:
        env.set_state(state[:21], state[21:])
        return env.render()

    return lambda states: np.stack([draw(state) for state in states])


def cost_ms(work: Callable[[], object], count: int) -> np.ndarray:
    """The clock time and the CPU time (2,) for each of the `count` things that `work` makes: the median of 3 runs."""
    runs = []
    for _ in range(3):
        started = np.array([time.perf_counter(), time.process_time()])
        work()
        runs.append([time.perf_counter(), time.process_time()] - started)
    return 1000 * np.median(runs, axis=0) / count


def measure(name: str, own: Draw, size: int, pictures: Path | None) -> None:
    fast, reference = make_task(name, size), make_task(name, size, "reference")
    states = fast.rollout(np.random.default_rng(0))[0][::5]
    few = states[::7]
    # Ours starts first: dm_control cannot close its context at exit if MuJoCo opened one after it.
    fast.render(few)
    frames = [draw(few) for draw in (own, reference.render, fast.render, fast.render)]
    costs = [
        cost_ms(lambda: own(few), len(few)),
        cost_ms(lambda: reference.render(few), len(few)),
        cost_ms(lambda: fast.render(states), len(states)),
        cost_ms(lambda: [fast.render(state[None]) for state in states], len(states)),
    ]
    labels = "package's own", "reference", f"fast, {len(states)} frames a call", "fast, one frame a call"
    for label, drawn, cost in zip(labels, frames, costs, strict=True):
        clock, cpu = costs[0] / cost
        difference = np.abs(drawn.astype(int) - frames[0]).mean()
        print(f"| {name} | {label} | {cost[0]:.3g} / {cost[1]:.3g} | {clock:.1f} / {cpu:.1f} | {difference:.2f} |")

    episodes = 5
    cost = cost_ms(
        lambda: [fast.render(fast.rollout(np.random.default_rng(seed))[0][::5]) for seed in range(episodes)], episodes
    )
    print(f"| {name} | an episode with {len(states)} fast frames | {cost[0]:.3g} / {cost[1]:.3g} | | |")
    if pictures:
        pictures.mkdir(parents=True, exist_ok=True)
        Image.fromarray(np.vstack([np.hstack(row) for row in frames[:3]])).save(pictures / f"{name}.png")


def compare(name: str, folder: Path, window_steps: int = 25) -> None:
    """Print how our frames and replays agree with a file that stable-worldmodel wrote."""
    import h5py
    import hdf5plugin  # noqa: F401  Registers the compression filters.

    with h5py.File(io.BytesIO(lzma.decompress((folder / f"swm_{name}.h5.xz").read_bytes()))) as file:
        states, actions, frames = np.hstack([file["qpos"], file["qvel"]]), file["action"][:], file["pixels"][:]
        episodes = zip(file["ep_offset"], file["ep_len"], strict=True)
        starts = np.concatenate([first + np.arange(length - window_steps) for first, length in episodes])
    for quality, stride in (("reference", 10), ("fast", 1)):
        task = make_task(name, frames.shape[1], quality)
        differences = np.abs(task.render(states[::stride]).astype(int) - frames[::stride])
        print(f"{name}, {quality}: mean pixel difference {differences.mean():.2f} over {len(differences)} frames")
    simulator = task.simulator(len(starts))
    simulator.restore(states[starts])
    for step in range(window_steps):
        simulator.step(actions[starts + step])
    reached = task.success(simulator.states, states[starts + window_steps])
    print(f"{name}: {reached.sum()} of {len(reached)} replays of {window_steps} steps end at the goal")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=64)
    parser.add_argument("--pictures", type=Path, help="save the three kinds of frame here, one row for each")
    parser.add_argument("--published", type=Path, help="the folder of stable-worldmodel's samples")
    arguments = parser.parse_args()
    if arguments.published:
        for name in ("reacher", "cube"):
            compare(name, arguments.published)
        return
    os.environ.setdefault("LP_NUM_THREADS", "0")  # One core for the packages' renderers, as for hijp's.
    print("| Task | What | ms, clock / CPU | Speed-up, clock / CPU | Mean difference from the package's own |")
    print("|---|---|---|---|---|")
    for name, own in (("reacher", dm_control_frames), ("cube", ogbench_frames)):
        measure(name, own(arguments.size), arguments.size, arguments.pictures)


if __name__ == "__main__":
    main()
