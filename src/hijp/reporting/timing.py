"""Figures of planning time: from the very runs that gave each success rate, and from runs of equal work."""

from collections.abc import Iterator
from dataclasses import replace

from hijp.reporting.charts import Measure
from hijp.reporting.figures import Figure, points_of
from hijp.results.cells import Cell, Record, Results
from hijp.results.comparison import Estimate
from hijp.results.cost_tables import hardware_note, machine_name
from hijp.results.labels import FLOORS, replanning_label
from hijp.results.success_tables import task_columns, task_name, tier_success
from hijp.results.table import Table
from hijp.results.tables import build_tables

_AN_ACTION, _A_BATCH = Measure("Planning", "ms an action", log=True), Measure("Planning", "s a batch", log=True)
_OWN_RUNS = (
    "Each time is from the last tier of the run that gave the row’s success, so both are at its own replanning "
    "interval. It includes encoding. Up to 50 episodes ran side by side, so one robot alone pays more for an action, "
    "and other jobs may have shared the machine."
)
_EQUAL_WORK = "These runs are for timing alone: a row that names an interval may replan at another for its success."


def timing_figures(results: Results) -> Iterator[Figure]:
    for _, task, column in task_columns(results, "success", "held-out"):
        rows = {row: record for row, (_, record) in column.items() if record and _plans(record)}
        yield _own_runs(task_name(task), rows)
    for table in build_tables({_with_interval(*pair): pair[1] for pair in results.items()}, ["timing"]):
        points = [
            point | dict(zip(("row", "series"), point["row"].rsplit(", ", 1), strict=True))
            for point in points_of(table)
            if point["series"] == "planner, s" and point["value"] > 0
        ]
        title = table.title.replace("Planning time", "Time for equal work")
        yield Figure(replace(table, title=title, note=f"{_EQUAL_WORK} {table.note}"), points, _A_BATCH)


def _own_runs(task: str, rows: dict[str, Record]) -> Figure:
    table, points = Table("timing", f"Time an action on {task}", f"{_OWN_RUNS} {hardware_note(rows.values())}"), []
    is_one_machine = len(set(map(machine_name, rows.values()))) == 1
    for row, record in rows.items():
        tier = _last_tier(record)
        actions = sum(tier["outcomes"]["steps"])
        milliseconds = 1000 * tier["planning_seconds"] / actions
        table.put(row, "ms an action", Estimate(milliseconds), ".3g")
        table.put(row, "actions a plan, mean", Estimate(actions / tier["replans"]))
        table.put(row, "success, %", tier_success(tier))
        table.put(row, "problems", Estimate(tier["episodes"]), ",.0f")
        points.append({"row": row, "series": task if is_one_machine else machine_name(record), "value": milliseconds})
    return Figure(table, points, _AN_ACTION)


def _last_tier(record: Record) -> Record:
    """The first one also pays for setting up."""
    return list(record["tiers"].values())[-1]


def _plans(record: Record) -> bool:
    tier, is_floor = _last_tier(record), record["planner"] in FLOORS
    return not is_floor and all((tier["replans"], tier["planning_seconds"], any(tier["outcomes"]["steps"])))


def _with_interval(cell: Cell, record: Record | None) -> Cell:
    interval = replanning_label(record or {})
    return cell if interval in cell.row else replace(cell, row=cell.row + interval)
