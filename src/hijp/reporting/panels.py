"""The page's results: a panel for each subject, offering charts that each come with their data table."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from hijp.reporting import charts
from hijp.reporting.subjects import Subject
from hijp.results.cells import Results
from hijp.results.comparison import Estimate, mean_progress
from hijp.results.cost_tables import budget_chunks
from hijp.results.success_tables import column_of, grids, task_name, tasks_of
from hijp.results.table import Table
from hijp.results.tables import build_tables
from hijp.training.journal import loss_curves

_NOT_RATES = ("mean", "problems a tier", "published")
_PERCENT = (0, 100)


@dataclass(frozen=True)
class Figure:
    title: str
    table: Table
    spec: charts.Spec


@dataclass(frozen=True)
class Panel:
    """`command` is what would fill a panel that has no figure."""

    name: str
    title: str
    command: str
    figures: list[Figure]


def result_panels(groups: dict[str, Results], subjects: list[Subject]) -> list[Panel]:
    """`groups` are sets of cells by a prefix for their titles."""

    def figures(kinds: list[str], draw: Any) -> list[Figure]:
        return [
            Figure(prefix + table.title, table, spec)
            for prefix, results in groups.items()
            for table in build_tables(results, kinds)
            if any(figure for (_, column), figure in table.figures.items() if column != "published")
            and (spec := draw(table))
        ]

    progress = [each for prefix, results in groups.items() for each in _progress(prefix, results)]
    bench = "hijp bench {} --out DIR".format
    return [
        Panel("success", "Success", bench("success"), figures(["summary", "success"], _success)),
        Panel("timing", "Planning time", bench("timing"), figures(["timing"], _timing)),
        Panel("ablations", "Ablations", bench("ablations"), figures(["ablations"], _ablations)),
        Panel("progress", "Latent progress", bench("success"), progress),
        Panel("jerk", "Jerk", bench("success"), figures(["traces"], _jerk)),
        Panel("training", "Training", "hijp train DATA --out DIR", list(_training(groups, subjects))),
    ]


def _points(table: Table) -> list[dict[str, Any]]:
    return [{"row": row, "series": column, **each._asdict()} for (row, column), each in table.figures.items() if each]


def _success(table: Table) -> charts.Spec:
    points = [each for each in _points(table) if each["series"] not in _NOT_RATES and each["series"][:5] != "less "]
    return charts.dots(points, "Success, %", domain=_PERCENT)


def _timing(table: Table) -> charts.Spec | None:
    points = [
        each | dict(zip(("row", "series"), each["row"].rsplit(", ", 1), strict=True))
        for each in _points(table)
        if each["series"] == "planner, s" and each["value"] > 0
    ]
    return charts.dots(points, "Planning, s a batch", log=True) if points else None


def _ablations(table: Table) -> charts.Spec:
    if "published" not in table.formats:
        return _success(table)
    names = {"mean": "ours, mean", "published": "published in the paper"}
    points = [each for each in _points(table) if each["series"][:5] != "less "]
    return charts.dots([each | {"series": names.get(each["series"], each["series"])} for each in points], "Success, %")


def _jerk(table: Table) -> charts.Spec | None:
    points = [each for each in _points(table) if each["series"] == "jerk"]
    return charts.dots(points, "Jerk of the actions") if points else None


def _progress(prefix: str, results: Results) -> Iterator[Figure]:
    for protocol, grid in grids(results, "traces"):
        for task in tasks_of(grid) if protocol == "held-out" else ():
            rows = column_of(grid, task)
            tier = next(iter(rows.values()))[0].tiers[-1]
            note = "Means with 95% bands. An episode that has ended keeps its last value."
            table, points = Table("progress", f"{task_name(task)}, {tier} tier", note), []
            for row, (_, record) in rows.items():
                for chunk in range(budget_chunks(record, tier) + 1) if record and tier in record["tiers"] else ():
                    if record and (left := mean_progress(record["tiers"][tier], chunk)):
                        step = chunk * record["model"]["data"]["actions"]["chunk_steps"]
                        table.put(f"step {step}", row, left, ".2f")
                        points.append({"series": row, "x": step, **left._asdict()})
            if points:
                yield Figure(prefix + table.title, table, charts.curves(points, "Step", "Latent distance left"))


def _training(groups: dict[str, Results], subjects: list[Subject]) -> Iterator[Figure]:
    runs = [
        (f"{each.model.method.name} on {each.label}", loss_curves(each.model.folder))
        for each in subjects
        if each.model.folder
    ]
    seen = []
    records = [(cell, record) for results in groups.values() for cell, record in results.items() if record]
    runs[:0] = [
        (f"{cell.row} on {task_name(cell.task)}, seed {cell.seed}", each.get("curves", {})) for cell, each in records
    ]
    for name, stages in runs:
        if not stages or stages in seen:
            continue
        seen.append(stages)
        for stage, columns in stages.items():
            table, points = Table("training", f"{name}, {stage} stage", "Training losses, unweighted."), []
            for loss in (each for each in columns if each != "step"):
                for step, value in zip(columns["step"], columns[loss], strict=True):
                    table.put(f"step {step:,.0f}", loss, Estimate(value), ".3g")
                    points.append({"series": loss, "x": step, "value": value})
            positive = all(each and each.value > 0 for each in table.figures.values())
            yield Figure(table.title, table, charts.curves(points, "Step", "Loss", log=positive))
