"""Whether a second camera helps in closed loop: TwoRoom, with each camera seeing little more than one room.

python benchmarks/second_camera.py DATA OUT

DATA is from `hijp collect tworoom`. Both models take the default recipe for a log, shortened to 2,500 steps.
"""

import argparse
from pathlib import Path

import numpy as np

import hijp
from hijp.core.hardware import describe_machine
from hijp.evaluation.problems import draw_problems, recorded_pool
from hijp.evaluation.tiers import TIERS
from hijp.results.intervals import success_interval

COLUMNS, SIZE, EPISODES, STEPS, PROBLEMS = {"left": slice(0, 36), "right": slice(28, 64)}, (48, 28), 1000, 2500, 200


def seen_by(cameras: list[str], frames: np.ndarray) -> dict[str, np.ndarray]:
    return {name: frames[:, :, COLUMNS[name]] for name in cameras}


def trained(cameras: list[str], source: hijp.Dataset, folder: Path) -> hijp.Model:
    with hijp.DatasetWriter(
        folder / "data", image_size=SIZE, cameras=cameras, frame_stride_steps=5, resume=True
    ) as log:
        for episode in map(source.episode, range(len(log), EPISODES)):
            where = {"group": episode.group, "first_frame_step": episode.frame_steps[0]}
            log.add_episode(seen_by(cameras, episode.frames), episode.actions, **where)
    return hijp.train(folder / "data", folder / "model", steps=STEPS, settings={"encoder_channels": ()})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("out", type=Path)
    given, task, tier = parser.parse_args(), hijp.make_task("tworoom"), TIERS["hard"]
    source = hijp.open_dataset(given.data)
    problems = draw_problems(task, recorded_pool(source, "held-out", "test"), tier, PROBLEMS, 0, skip_solved=True)
    print(describe_machine())
    for cameras in (["left"], ["left", "right"]):
        model, simulator = trained(cameras, source, given.out / "-".join(cameras)), task.simulator(len(problems))
        controller, solved = (
            model.controller(seen_by(cameras, task.render(problems.goals))),
            np.zeros(len(problems), bool),
        )
        simulator.restore(problems.starts)
        for _ in range(tier.budget_steps):
            solved |= task.success(
                simulator.step(controller(seen_by(cameras, task.render(simulator.states)))), problems.goals
            )
        low, high = success_interval(solved, problems.groups)
        print(f"{' and '.join(cameras)}: {solved.sum()} of {len(solved)} ({low:.0%} to {high:.0%})")


if __name__ == "__main__":
    main()
