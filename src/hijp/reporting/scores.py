"""Success rates that hijp's own evaluator did not measure: those of `lerobot-eval` and of `hijp_rigs.score`."""

import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import mean
from typing import NotRequired

from typing_extensions import TypedDict

from hijp.core.files import Count, Positive, checked, damaged, parse_json, read_limited
from hijp.reporting.figures import Figure, success_figure
from hijp.reporting.sources import name_in
from hijp.results.cells import loose_files, starts_with
from hijp.results.comparison import Estimate
from hijp.results.intervals import wilson_interval
from hijp.results.table import Table

_IN_PERCENT = "In %, with 95% intervals."


class _Metrics(TypedDict):
    successes: list[bool]


class _Task(TypedDict):
    metrics: _Metrics
    task_group: NotRequired[str]


class _EvalInfo(TypedDict):
    per_task: list[_Task]


class _RigScore(TypedDict):
    task: str
    disturb: str | None
    successes: Count
    episodes: Positive


def lerobot_figures(folder: Path) -> Iterator[Figure]:
    """Every `eval_info.json` by its path, and then each one that has several groups of tasks by group."""
    runs: dict[str, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for path in loose_files(folder, "**/*eval_info.json"):
        for task in checked(_EvalInfo, parse_json(read_limited(path), path), path)["per_task"]:
            if successes := task["metrics"]["successes"]:
                runs[name_in(folder, path).removesuffix("/eval_info")][task.get("task_group", "")] += successes
    if runs:
        totals = {name: [success for group in run.values() for success in group] for name, run in runs.items()}
        yield _outcomes_figure(Table("lerobot", "Success in each run of lerobot-eval", _IN_PERCENT), totals)
    for name, run in runs.items():
        if len(run) > 1:
            note = f"{_IN_PERCENT} The mean of the groups is {100 * mean(map(mean, run.values())):.1f}."
            yield _outcomes_figure(Table("lerobot", f"{name}: success by group of tasks", note), run)


def rig_figures(folder: Path) -> Iterator[Figure]:
    """For each folder of scores, a row for each task. A file `TASK-N.json` is of a model of N demonstrations."""
    tables: dict[Path, Table] = {}
    for path in (path for path in loose_files(folder, "**/*.json") if starts_with(path, b'"first_seed"')):
        score = checked(_RigScore, parse_json(read_limited(path), path), path)
        if score["successes"] > score["episodes"]:
            raise damaged(path, "it has more successes than episodes")
        counted = re.fullmatch(rf"{re.escape(score['task'])}-(\d+)(-{re.escape(str(score['disturb']))})?", path.stem)
        column = f"{counted[1]} demonstrations" if counted else path.stem
        if score["disturb"]:
            column += f", disturbed ({score['disturb']})"
        title = f"{path.parent.relative_to(folder).as_posix()}: success by task".removeprefix(".: ")
        table = tables.setdefault(path.parent, Table("rigs", title, _IN_PERCENT))
        table.put(score["task"], column, _rate(score["successes"], score["episodes"]))
    return map(success_figure, tables.values())


def _outcomes_figure(table: Table, outcomes: dict[str, list[bool]]) -> Figure:
    for name, successes in outcomes.items():
        table.put(name, "success", _rate(sum(successes), len(successes)))
        table.put(name, "episodes", Estimate(len(successes)), ",.0f")
    return success_figure(table)


def _rate(successes: int, episodes: int) -> Estimate:
    return Estimate(successes / episodes, *wilson_interval(successes, episodes), episodes).scaled(100)
