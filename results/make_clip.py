"""Draw the README's clip: each shipped model on its task's first fresh extreme problem, whatever the outcome.

python results/make_clip.py
"""

from pathlib import Path

import hijp
from hijp.evaluation.evaluate import choose_problems, run_batch, task_of
from hijp.evaluation.video import Clip, write_video
from hijp.results.success_tables import TASK_NAMES


def first_clip(name: str) -> Clip:
    model = hijp.load(name)
    task = task_of(model)
    (problems,), _ = choose_problems(model, task, None, "held-out", "test", ["extreme"], 1, 0)
    rollouts = run_batch(task, model, model.default_planner, None, 0, problems, slice(1))
    states = rollouts.states[0, : rollouts.steps[0] + 1]
    return Clip(task, TASK_NAMES[name], states, problems.goals[0], rollouts.success[0])


if __name__ == "__main__":
    write_video(Path(__file__).parents[1] / "docs" / "media" / "tasks.gif", [[*map(first_clip, TASK_NAMES)]])
