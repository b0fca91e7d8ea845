"""Rewrite the tables of README.md and docs/results.md from the records in this folder.

python results/update_docs.py

A table stands between `<!-- generated: NAME -->` and `<!-- end -->`. A test fails when one is out of date.
"""

import re
from collections.abc import Callable
from functools import cache
from pathlib import Path

import hijp
from hijp.results.cells import Record, read_results
from hijp.results.comparison import Estimate, mean_success
from hijp.results.success_tables import TASK_NAMES, tier_success
from hijp.results.table import Table, markdown
from hijp.results.tables import build_tables

RESULTS = Path(__file__).parent
PAGES = (RESULTS.parent / "README.md", RESULTS.parent / "docs" / "results.md")
_BLOCK = re.compile(r"(<!-- generated: ([\w-]+) -->\n).*?(<!-- end -->)", re.S)


@cache
def record(task: str, name: str) -> Record:
    return hijp.load_record(RESULTS / "models" / task / f"{name}.json")


def headline() -> str:
    table = Table("headline", "")
    for task, row in TASK_NAMES.items():
        own = record(task, "horizon")
        for tier in own["tiers"].values():
            table.put(row, f"goal {tier['goal_offset_steps']} steps away", Estimate(tier_success(tier).value))
        table.put(row, "minutes of training", Estimate(own["model"]["training"]["seconds"] / 60), ".0f")
    return _bare(table)


def by_tier(name: str, with_mean: bool = True) -> str:
    table = Table("tiers", "")
    for task, row in TASK_NAMES.items():
        for tier in record(task, name)["tiers"].values():
            table.put(row, f"K = {tier['goal_offset_steps']}", tier_success(tier))
        if with_mean:
            table.put(row, "mean", mean_success([record(task, name)]))
    if not with_mean:
        return _bare(table)
    mean = mean_success([record(task, name) for task in TASK_NAMES])
    return f"{_bare(table)}\nMean of the 16 cells: **{mean.value:.1f}** ({mean.low:.1f} to {mean.high:.1f}).\n"


def planners() -> str:
    table = Table("planners", "")
    for name in ("horizon", "guided", "inverse", "cem", "random", "still", "replay"):
        for task, column in TASK_NAMES.items():
            table.put(name, column, mean_success([record(task, name)]))
        table.put(name, "problems a cell", Estimate(record("pusht", name)["tiers"]["easy"]["episodes"]), ".0f")
    return _bare(table)


def pusht() -> str:
    rows = {
        "HIJP+, guided": "guided",
        "HIJP+, the scripted pusher's problems": "horizon-scripted",
        "HIJP, the paper's planner": "hijp-inverse",
    }
    table = Table("pusht", "")
    for row, name in rows.items():
        for tier in record("pusht", name)["tiers"].values():
            table.put(row, f"K = {tier['goal_offset_steps']}", tier_success(tier))
        table.put(row, "problems a cell", Estimate(tier["episodes"]), ".0f")
    return _bare(table)


def training() -> str:
    lines = ["| Model | Minutes | Frames encoded | Threads | Precision | Processor |", "|---|--:|--:|--:|---|---|"]
    models = {name: (task, "horizon") for task, name in TASK_NAMES.items()} | {"PushT, HIJP": ("pusht", "hijp-inverse")}
    for name, place in models.items():
        own = record(*place)["model"]["training"]
        costs = f"{own['seconds'] / 60:.1f} | {own['frames_encoded']:,} | {own['hardware']['threads']}"
        lines.append(f"| {name} | {costs} | {own['precision']} | {own['hardware']['processor']} |")
    return "\n".join(lines) + "\n"


def suite() -> str:
    results = read_results(RESULTS)
    named, finished = {cell.record for cell in results}, {cell.record for cell, own in results.items() if own}
    kinds = ("summary", "success", "timing", "ablations", "seeds", "traces", "budgets")
    tables = [table for table in build_tables(results, kinds) if any(table.figures.values())]
    return f"{len(finished)} of the suite's {len(named)} evaluations have been run.\n\n{markdown(tables)}"


BLOCKS: dict[str, Callable[[], str]] = {
    "headline": headline,
    "held-out": lambda: by_tier("horizon"),
    "paper": lambda: by_tier("horizon-paper"),
    "far": lambda: by_tier("horizon-far", with_mean=False),
    "planners": planners,
    "pusht": pusht,
    "training": training,
    "suite": suite,
}


def updated(page: Path) -> str:
    return _BLOCK.sub(lambda match: match[1] + BLOCKS[match[2]]() + match[3], page.read_text("utf-8"))


def _bare(table: Table) -> str:
    return markdown([table]).partition("\n\n")[2]


if __name__ == "__main__":
    for each in PAGES:
        each.write_text(updated(each), "utf-8")
