"""Tables of success rates: by tier, by task, between ablations and between seeds."""

import statistics
from collections.abc import Iterator

import numpy as np

from hijp.results.cells import Cell, Record, Results
from hijp.results.comparison import Estimate, mean_success, paired_difference
from hijp.results.intervals import success_interval
from hijp.results.table import Table

Grid = dict[str, dict[str, tuple[Cell, Record | None]]]
"""By row and task."""
Column = dict[str, tuple[Cell, Record | None]]
"""One task's, by row."""
TASK_NAMES = {"tworoom": "TwoRoom", "pusht": "PushT", "reacher": "Reacher", "cube": "Cube"}
_INTERVALS = "In %, with 95% intervals."


def task_name(task: str) -> str:
    return TASK_NAMES.get(task, task)


def grids(results: Results, table: str) -> Iterator[tuple[str, Grid]]:
    """For each protocol, a table's cells at each row's lowest seed."""
    by_protocol: dict[str, Grid] = {}
    for cell, record in results.items():
        if cell.table == table:
            tasks = by_protocol.setdefault(cell.protocol, {}).setdefault(cell.row, {})
            if cell.task not in tasks or cell.seed < tasks[cell.task][0].seed:
                tasks[cell.task] = cell, record
    yield from sorted(by_protocol.items())


def tasks_of(grid: Grid) -> list[str]:
    return list(dict.fromkeys(task for tasks in grid.values() for task in tasks))


def task_columns(results: Results, table: str, only_protocol: str | None = None) -> Iterator[tuple[str, str, Column]]:
    """Each protocol and task, with a table's rows for them."""
    for protocol, grid in grids(results, table):
        for task in tasks_of(grid) if only_protocol in (None, protocol) else ():
            yield protocol, task, {row: tasks[task] for row, tasks in grid.items() if task in tasks}


def summary_tables(results: Results) -> Iterator[Table]:
    for protocol, grid in grids(results, "success"):
        yield _task_means(Table("summary", f"Success by task, {protocol} protocol", protocol=protocol), grid)


def success_tables(results: Results) -> Iterator[Table]:
    return _by_tier(results, "success", "success", "Success")


def difference_tables(results: Results) -> Iterator[Table]:
    for protocol, task, rows in task_columns(results, "success"):
        (first, (base_cell, base)), *others = rows.items()
        title = f"Difference from {first} on {task_name(task)}, {protocol} protocol"
        note = "In points, paired on the problems that both rows ran, with 95% intervals."
        table = Table("differences", title, note, task, protocol)
        for row, (cell, record) in others:
            for tier in (name for name in cell.tiers if name in base_cell.tiers):
                _add_difference(table, row, tier, [(record, base)] if record and base else [], tier)
        yield table


def ablation_tables(results: Results) -> Iterator[Table]:
    for protocol, grid in grids(results, "ablations"):
        table = _task_means(Table("ablations", f"Ablations, {protocol} protocol", protocol=protocol), grid)
        for row, tasks in grid.items():
            if published := next((cell.published for cell, _ in tasks.values() if cell.published), None):
                table.put(row, "published", Estimate(published))
        if "published" in table.formats:
            table.note += " The published means are the paper's: a larger model, on problems from its training data."
        yield table
    yield from _by_tier(results, "additions", "ablations", "Success with each addition removed")


def seed_tables(results: Results) -> Iterator[Table]:
    seeds: dict[tuple[str, str], dict[str, dict[int, Record | None]]] = {}
    for cell, record in results.items():
        if cell.table != "timing":
            seeds.setdefault((cell.task, cell.protocol), {}).setdefault(cell.row, {})[cell.seed] = record
    for (task, protocol), rows in seeds.items():
        title = f"Training seeds on {task_name(task)}, {protocol} protocol"
        table = Table("seeds", title, "Mean success over the tiers, in %.", task, protocol)
        rates = {
            row: {seed: mean_success([record]).value if record else None for seed, record in sorted(records.items())}
            for row, records in rows.items()
            if len(records) > 1
        }
        for row, own_rates in rates.items():
            for seed, rate in own_rates.items():
                table.put(row, f"seed {seed}", None if rate is None else Estimate(rate))
        for row, own_rates in rates.items():
            known = [rate for rate in own_rates.values() if rate is not None]
            for name, function in (("mean", statistics.mean), ("standard deviation", statistics.stdev)):
                table.put(row, name, Estimate(function(known)) if len(known) == len(own_rates) else None)
        yield table


def _by_tier(results: Results, source: str, kind: str, subject: str) -> Iterator[Table]:
    for protocol, task, rows in task_columns(results, source):
        table = Table(kind, f"{subject} on {task_name(task)}, {protocol} protocol", "", task, protocol)
        for row, (cell, record) in rows.items():
            for name in cell.tiers:
                table.put(row, name, tier_success(record["tiers"][name]) if record else None)
        _add_means(table, {row: {task: pair} for row, pair in rows.items()})
        _add_stricter(table, {row: record for row, (_, record) in rows.items() if record and record.get("goals")})
        for row, (_, record) in rows.items():
            fewest = min(tier["episodes"] for tier in record["tiers"].values()) if record else 0
            table.put(row, "problems a tier", Estimate(fewest) if record else None, ",.0f")
        yield table


def tier_success(tier: Record) -> Estimate:
    low, high = tier["interval"]
    return Estimate(tier["successes"] / tier["episodes"], low, high, tier["episodes"]).scaled(100)


def stricter_tier(tier: Record) -> Record:
    """The totals of the episodes that passed both tests. Those stored in version 2 did not ask for the usual one."""
    outcomes = tier["outcomes"]
    passed = np.logical_and(outcomes["success"], outcomes["strict_success"])
    return tier | {"successes": int(passed.sum()), "interval": success_interval(passed, np.array(outcomes["group"]))}


def _add_stricter(table: Table, records: dict[str, Record]) -> None:
    """For drawn goals, whose episodes go on until they pass the stricter test too."""
    for row, record in records.items():
        for tier in (candidate for candidate in record["tiers"].values() if "strict" in candidate):
            table.put(row, "stricter", tier_success(stricter_tier(tier)))
            if (remark := f" The stricter test counts a success only if {tier['strict']['test']}.") not in table.note:
                table.note += remark


def _task_means(table: Table, grid: Grid) -> Table:
    for row, tasks in grid.items():
        for task, (_, record) in tasks.items():
            table.put(row, task_name(task), mean_success([record]) if record else None)
    _add_means(table, grid)
    return table


def _add_means(table: Table, grid: Grid) -> None:
    """Each row's mean and its paired difference from the first row, where it has the same tasks and tiers."""
    first, base = next(iter(grid.items()))
    table.note = f"{_INTERVALS} Means weigh tiers equally. Differences are paired on the problems that both rows ran."
    for row, tasks in grid.items():
        if tasks.keys() != base.keys() or any(tasks[task][0].tiers != base[task][0].tiers for task in base):
            continue
        records = [record for _, record in tasks.values() if record]
        table.put(row, "mean", mean_success(records) if len(records) == len(tasks) else None)
        if row != first:
            pairs = [(one, other) for task in base if (one := tasks[task][1]) and (other := base[task][1])]
            _add_difference(table, row, f"less {first}", pairs if len(pairs) == len(base) else [])


def _add_difference(
    table: Table, row: str, column: str, pairs: list[tuple[Record, Record]], tier: str | None = None
) -> None:
    """With no pairs the figure is missing. For a row that ran other problems it does not apply."""
    figure = paired_difference(pairs, tier) if pairs else None
    if figure or not pairs:
        table.put(row, column, figure)
    elif (remark := " A row that ran other problems has no difference.") not in table.note:
        table.note += remark
