"""Figures of results outside the usual protocol: disturbed cameras, drawn goals and logs."""

from collections.abc import Iterator
from dataclasses import replace

from hijp.evaluation.disturbances import KINDS
from hijp.reporting.charts import Measure
from hijp.reporting.figures import Figure, points_of, success_figure
from hijp.reporting.sources import is_plain, only
from hijp.results.cells import Record, Results
from hijp.results.comparison import Estimate, mean_success
from hijp.results.labels import PREDICTORS
from hijp.results.record import is_same_model
from hijp.results.success_tables import grids, stricter_tier, task_name, tier_success
from hijp.results.table import Table

_IN_PERCENT = "In %, with 95% intervals."
_DEVIATIONS, _TRAVEL = Measure("Error", "standard deviations"), Measure("Error", "as a share of the travel")


def disturbed_figures(results: Results) -> Iterator[Figure]:
    """For each row that was disturbed: its tasks on the tiers that each kind ran, and then each task by tier."""
    rows: dict[str, dict[str, dict[str, Record]]] = {}
    for _, grid in grids(only(results, lambda record: record.get("disturb") and not record.get("goals")), "success"):
        for row, tasks in grid.items():
            for task, (_, record) in tasks.items():
                assert record
                label = row if record["protocol"] == "held-out" else f"{row}, {record['protocol']} protocol"
                by_kind = rows.setdefault(label, {}).setdefault(task_name(task), _clean_twin(record, results))
                by_kind[record["disturb"]] = record
    for row, tasks_kinds in rows.items():
        order = {kind: i for i, kind in enumerate(["clean", *KINDS])}
        records = [(kind, task, record) for task, kinds in tasks_kinds.items() for kind, record in kinds.items()]
        records.sort(key=lambda entry: order.get(entry[0], len(order)))
        for tiers in sorted({tuple(record["tiers"]) for kind, _, record in records if kind != "clean"}, key=_shortest):
            table = Table("disturbed", f"{row}: {_name_tiers(tiers)}", _IN_PERCENT)
            for kind, task, record in records:
                if record["tiers"].keys() >= set(tiers):
                    table.put(kind, task, mean_success([{"tiers": {name: record["tiers"][name] for name in tiers}}]))
            yield success_figure(table)
        for name, kinds in tasks_kinds.items():
            table = Table("disturbed", f"{row}: {name}, by tier", _IN_PERCENT)
            for kind in sorted(kinds, key=lambda kind: order.get(kind, len(order))):
                for tier, figures in kinds[kind]["tiers"].items():
                    table.put(kind, tier, tier_success(figures))
            yield success_figure(table)


def goal_figures(results: Results) -> Iterator[Figure]:
    """For each way of drawing goals, every row and task, by the usual test and by any stricter one."""
    for protocol, grid in grids(only(results, lambda record: record.get("goals")), "success"):
        table = Table("goals", f"Success by task, {protocol} protocol", protocol=protocol)
        budgets: dict[str, int] = {}
        tests = {}
        for row, tasks in grid.items():
            for task, (_, record) in tasks.items():
                assert record
                for tier in record["tiers"].values():
                    table.put(row, name := task_name(task), tier_success(tier))
                    budgets[name] = tier["budget_steps"]
                    if "strict" in tier:
                        table.put(f"{row}, stricter test", name, tier_success(stricter_tier(tier)))
                        tests[name] = f"On {name}, the stricter test counts a success only if {tier['strict']['test']}."
        yield success_figure(replace(table, note=" ".join([_IN_PERCENT, _name_budgets(budgets), *tests.values()])))


def log_figure(name: str, record: Record) -> Figure:
    """The chart is in the last of the record's scales, which is the one that its verdict uses."""
    measures, disturb = record["measures"], record.get("disturb")
    counts = f"Means over {measures['windows']:,} moments of {measures['episodes']:,} episodes, with 95% intervals."
    title = f"{name}: {f'disturbed ({disturb})' if disturb else 'clean'} pictures"
    table = Table("logs", title, f"{counts} {measures['floors_note']} {record['notice']}")
    scales = {_DEVIATIONS: measures} | ({_TRAVEL: measures["weighted"]} if "weighted" in measures else {})
    for scale, scored in scales.items():
        for predictor, error in scored["errors"].items():
            estimate = Estimate(error["value"], *(error["interval"] or ()))
            table.put(PREDICTORS.get(predictor, predictor), scale.title.lower(), estimate, ".3f")
    points = [point for point in points_of(table) if point["series"] == scale.title.lower()]
    points = [point | {"series": "model" if "the model" in point["row"] else "floor"} for point in points]
    return Figure(table, points, scale, remarks=tuple(record.get("verdict", ())))


def _clean_twin(record: Record, results: Results) -> dict[str, Record]:
    """Under `clean`, any record of the same model and planner that has these tiers, on problems of the same source."""
    same = ("planner", "execute_chunks", "protocol", "split", "problems", "full_budget")
    for other in filter(None, only(results, is_plain).values()):
        is_alike = is_same_model(record["model"], other["model"]) and all(other.get(k) == record.get(k) for k in same)
        if is_alike and other["tiers"].keys() >= record["tiers"].keys():
            return {"clean": other}
    return {}


def _name_budgets(by_task: dict[str, int]) -> str:
    if len(budgets := set(by_task.values())) == 1:
        return f"The budget is {budgets.pop():,} steps."
    return f"The budget in steps is {', '.join(f'{steps:,} on {task}' for task, steps in by_task.items())}."


def _shortest(tiers: tuple[str, ...]) -> tuple:
    """The fewer the tiers, the more kinds have run them."""
    return len(tiers), tiers


def _name_tiers(tiers: tuple[str, ...]) -> str:
    return f"every task, {tiers[0]} tier" if len(tiers) == 1 else f"every task, mean of {', '.join(tiers)}"
