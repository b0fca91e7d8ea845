"""Tables of what planning and training cost, and of how episodes unfold."""

from collections.abc import Iterable, Iterator

from hijp.results.cells import Record, Results
from hijp.results.comparison import Estimate, mean_jerk, mean_progress
from hijp.results.success_tables import task_columns, task_name
from hijp.results.table import Table

_SHARES_OF_BUDGET = (0.25, 0.5, 0.75, 1)
_SEARCHES = {"lewm": "LeWM", "hijp": "HIJP's CEM"}


def timing_tables(results: Results) -> Iterator[Table]:
    for protocol, task, rows in task_columns(results, "timing"):
        records = [record for _, record in rows.values() if record]
        searches = {record["method"]: record for record in records if record["planner"] == "cem"}
        note = f"Seconds for one batch of episodes, each run to the end of its budget. {hardware_note(records)}"
        title = f"Planning time on {task_name(task)}" + ("" if protocol == "held-out" else f", {protocol} protocol")
        table = Table("timing", title, note, task, protocol)
        for row, (cell, record) in rows.items():
            for tier in cell.tiers:
                _add_timing(table, f"{row}, {tier}", tier, record, searches)
        yield table


def _add_timing(table: Table, row: str, name: str, record: Record | None, searches: dict[str, Record]) -> None:
    def seconds(of: Record, simulation: bool) -> float:
        return of["tiers"][name]["planning_seconds"] + simulation * of["tiers"][name]["simulation_seconds"]

    def work(of: Record) -> tuple:
        return of["hardware"], *(of["tiers"].get(name, {}).get(key) for key in ("episodes", "replans"))

    tier = record["tiers"][name] if record else None
    table.put(row, "episodes", Estimate(tier["episodes"]) if tier else None, ",.0f")
    table.put(row, "replans each", Estimate(tier["replans"] / tier["episodes"]) if tier else None, ".3g")
    for simulation, column in ((False, "planner, s"), (True, "with simulation, s")):
        table.put(row, column, Estimate(seconds(record, simulation)) if record else None, ".3f")
    for method, label in _SEARCHES.items():
        search = searches.get(method)
        for simulation, column in ((False, f"× {label}"), (True, f"× {label}, with simulation")):
            ratio = None
            if record and search and work(record) == work(search):
                ratio = Estimate(seconds(search, simulation) / seconds(record, simulation))
            table.put(row, column, ratio, ",.1f")


def trace_tables(results: Results) -> Iterator[Table]:
    for protocol, task, rows in task_columns(results, "traces", "held-out"):
        name = next(iter(rows.values()))[0].tiers[-1]
        title = f"Jerk and latent progress on {task_name(task)}, {name} tier"
        note = "Means with 95% intervals. Progress is the share of the latent distance to the goal that is left."
        table = Table("traces", title, note, task, protocol)
        for row, (cell, record) in rows.items():
            if name not in cell.tiers:
                continue
            tier = record["tiers"][name] if record else None
            table.put(row, "jerk", mean_jerk(tier) if tier else None, ".3f")
            for share in _SHARES_OF_BUDGET:
                left = mean_progress(tier, round(share * budget_chunks(record, name))) if record and tier else None
                table.put(row, f"left at {share:.0%} of the budget", left, ".2f")
        yield table


def budget_chunks(record: Record, tier: str) -> int:
    return -(-record["tiers"][tier]["budget_steps"] // record["model"]["data"]["actions"]["chunk_steps"])


def budget_tables(results: Results) -> Iterator[Table]:
    for _, task, rows in task_columns(results, "success", "held-out"):
        table, seen = Table("budgets", f"Training on {task_name(task)}", "", task), []
        for row, (_, record) in rows.items():
            training = record["model"]["training"] if record else {}
            if training in seen:
                continue
            seen += [training] if record else []
            first, *later = list(training.get("stages", {}).values()) or [training]
            for key, column in (("frames_encoded", "frames encoded"), ("seconds", "seconds")):
                table.put(row, column, Estimate(first[key]) if record else None, ",.0f")
            for key in ("frames_encoded", "steps_done", "seconds") if later else ():
                column = f"second stage: {key.partition('_')[0]}"
                table.put(row, column, Estimate(sum(stage[key] for stage in later)), ",.0f")
        table.note = f"Rows that share a model appear once. {hardware_note(seen)}"
        yield table


def machine_name(record: Record) -> str:
    return "{processor}, {device}, threads: {threads}".format(**record["hardware"])


def hardware_note(records: Iterable[Record]) -> str:
    names = dict.fromkeys(map(machine_name, records))
    return f"Hardware: {'; '.join(names)}." if names else ""
