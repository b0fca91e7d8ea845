"""Score an export on Meta-World with lerobot-eval: python -m hijp_rigs.metaworld.benchmark POLICY --out DIR."""

import hashlib
import json
import sys
from contextlib import redirect_stderr, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from hijp.core.errors import HijpError, check_range
from hijp.results.intervals import wilson_interval
from hijp_rigs.commands import for_each_task, run_command, tasks_named
from hijp_rigs.metaworld.env import TASKS, lerobot_metaworld

_RESULT = "eval_info.json"


def benchmark(
    policy: Path, /, out: Path, tasks: str = "mt50", episodes: int = 10, first_seed: int = 1000, supersampling: int = 1
) -> None:
    """Run lerobot-eval on each task, with one camera and no goal but the task's text. Repeat the command to resume.

    Args:
        policy: The folder that hijp export --runtime wrote.
        out: The folder for eval_info.json, which joins the tasks' own. Those lie under scores/ with their videos.
        tasks: Meta-World's, as in pick-place,reach; or mt50 for all.
        episodes: Fresh starts for each task.
        first_seed: The seed of the first start. Demonstrations are recorded from seeds below 1,000.
        supersampling: As the demonstrations were recorded with.
    """
    check_range("episodes", episodes, 1, 100_000)
    if not (policy / "runtime.json").exists():
        raise HijpError(f"{policy} is no export. Run hijp export MODEL --out {policy} --runtime.")
    facts = json.loads((policy / "runtime.json").read_text())
    sides = [crop["whole_height"] for crop in facts["crops"].values()] or facts["picture_shape"]
    options = [
        *("--env.type=metaworld_lite", "--env.cameras=[corner2]", "--env.goals=false"),
        f"--env.image_size={max(sides)}",
        f"--env.supersampling={supersampling}",
        f"--env.draw_every={facts['chunk_steps']}",  # The controller plans only that often.
        f"--eval.n_episodes={episodes}",
        "--eval.batch_size=1",  # A batch would go on planning for the episodes that have ended.
        "--eval.use_async_envs=false",
        f"--seed={first_seed}",
    ]
    # Another export or other options get a folder of their own, so no stale score is ever counted.
    files = sorted(path for path in policy.iterdir() if path.is_file())
    digest = hashlib.sha256(b"".join([*map(Path.read_bytes, files), json.dumps(options).encode()])).hexdigest()
    paths = {task: out / "scores" / digest[:8] / task / _RESULT for task in tasks_named(tasks)}
    for_each_task("scoring", partial(_evaluate, [*options, f"--policy.path={policy.resolve()}"]), paths)
    results = joined({task: json.loads(path.read_text()) for task, path in paths.items()})
    (out / _RESULT).write_text(json.dumps(results, indent=2))
    for name, row in (results["per_group"] | {"mean of tasks": results["overall"]}).items():
        low, high = row["pc_success_ci95"]
        print(
            f"{name:14} {row['pc_success']:5.1f}% ({low:.0f} to {high:.0f}), {row['n_success']} of {row['n_episodes']}"
        )
    print(f"{'mean of groups':14} {results['overall']['pc_success_mean_of_groups']:5.1f}%")


def _evaluate(options: list[str], task: str, path: Path) -> None:
    """lerobot-eval's own entry point, in this process, since it takes longer to start than to score a task."""
    from lerobot.scripts import lerobot_eval

    path.parent.mkdir(parents=True, exist_ok=True)
    arguments = ["lerobot-eval", *options, f"--env.task={task}", f"--output_dir={path.parent / 'run'}"]
    with (
        (path.parent / "log.txt").open("w") as log,
        redirect_stdout(log),
        redirect_stderr(log),
        mock.patch.object(sys, "argv", arguments),
    ):
        lerobot_eval.main()
    (path.parent / "run" / _RESULT).replace(path)


def joined(results: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Each task's eval_info.json as one, grouped by difficulty as in a run on LeRobot's own environment."""
    per_task = [
        results[task]["per_task"][0] | {"task_group": group, "task_id": names.index(TASKS[task]), "task": task}
        for group, names in lerobot_metaworld.DIFFICULTY_TO_TASKS.items()
        for task in results
        if TASKS[task] in names
    ]
    groups = dict.fromkeys(row["task_group"] for row in per_task)
    per_group = {group: _totals([row for row in per_task if row["task_group"] == group]) for group in groups}
    mean = float(np.mean([row["pc_success"] for row in per_group.values()]))
    seconds = sum(own["overall"]["eval_s"] for own in results.values())
    overall = _totals(per_task) | {"pc_success_mean_of_groups": mean, "eval_s": seconds}
    return {"per_task": per_task, "per_group": per_group, "overall": overall}


def _totals(rows: list[dict[str, Any]]) -> dict[str, Any]:
    def column(name: str) -> list[Any]:
        return [value for row in rows for value in row["metrics"][name]]

    successes, episodes = sum(column("successes")), len(column("successes"))
    return {
        "avg_sum_reward": float(np.mean(column("sum_rewards"))),
        "avg_max_reward": float(np.mean(column("max_rewards"))),
        "pc_success": 100 * successes / episodes,
        "n_episodes": episodes,
        "n_success": successes,
        "pc_success_ci95": [100 * bound for bound in wilson_interval(successes, episodes)],
        "video_paths": column("video_paths"),
    }


if __name__ == "__main__":
    run_command(benchmark)
