"""The page's results: a panel for each subject, offering charts that each come with their data table."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from hijp.reporting import charts
from hijp.reporting.charts import Measure
from hijp.reporting.conditions import disturbed_figures, goal_figures, lerobot_figure, log_figure
from hijp.reporting.figures import SUCCESS, Figure, points_of, success_figure
from hijp.reporting.sources import SUITE, is_plain, only
from hijp.reporting.subjects import Subject
from hijp.reporting.timing import timing_figures
from hijp.results.cells import Record, Results
from hijp.results.comparison import Estimate, mean_progress
from hijp.results.cost_tables import budget_chunks
from hijp.results.success_tables import column_of, grids, task_name, tasks_of
from hijp.results.table import Table
from hijp.results.tables import build_tables
from hijp.training.journal import loss_curves

_JERK, _LOSS = Measure("Jerk", "action units a step²"), Measure("Loss", "before weighting")


def result_panels(
    groups: dict[str, Results], logs: dict[str, Record], scores: dict[str, list[bool]], subjects: list[Subject]
) -> dict[str, list[Figure]]:
    """Each panel's figures. `groups` are sets of cells by where they lie, and the shipped models' come first."""
    shipped = [each for each in subjects if each.is_shipped]
    leading = {
        f"Shipped models, in {name}": own
        for name, own in groups.items()
        if name not in ("", SUITE) and any(each.records(own) for each in shipped)
    }
    groups = leading | {name: own for name, own in groups.items() if own not in leading.values()}

    def figures(make: Callable[[Results], Iterable[Figure]], *, plain: bool = True) -> list[Figure]:
        return [
            _credited(figure, f"{name}: " if len(groups) > 1 else "", own)
            for name, own in groups.items()
            for figure in make(only(own, is_plain) if plain else own)
            if any(each["series"] != "published in the paper" for each in figure.points)
        ]

    return {
        "success": figures(lambda own: map(success_figure, build_tables(own, ["summary", "success"]))),
        "disturbed": figures(disturbed_figures, plain=False),
        "goals": figures(goal_figures, plain=False),
        "logs": [log_figure(*each) for each in logs.items()],
        "lerobot": [lerobot_figure(scores)] if scores else [],
        "timing": figures(timing_figures),
        "ablations": figures(lambda own: map(_ablations, build_tables(own, ["ablations"]))),
        "progress": figures(_progress),
        "jerk": figures(lambda own: map(_jerk, build_tables(own, ["traces"]))),
        "training": list(_training(groups, subjects)),
    }


def _credited(figure: Figure, prefix: str, results: Results) -> Figure:
    """With where its records lie, and the encoder of their models where they all have the same."""
    table, encoders = figure.table, {str(each["model"]["config"].get("encoder")) for each in results.values() if each}
    kinds = [*encoders - {"None"}]  # A method with a pretrained encoder has no such setting.
    note = f"{table.note} The encoders that were trained are {kinds[0]} ones." if len(kinds) == 1 else table.note
    return replace(figure, table=replace(table, title=prefix + table.title, note=note))


def _ablations(table: Table) -> Figure:
    if "published" not in table.formats:
        return success_figure(table)
    names = {"mean": "ours, mean", "published": "published in the paper"}
    points = [each | {"series": names.get(each["series"], each["series"])} for each in points_of(table)]
    return Figure(table, points, SUCCESS._replace(domain=None))


def _jerk(table: Table) -> Figure:
    points = [each for each in points_of(table) if each["series"] == "jerk"]
    return Figure(replace(table, title=table.title.replace(" and latent progress", "")), points, _JERK)


def _progress(results: Results) -> Iterator[Figure]:
    for protocol, grid in grids(results, "traces"):
        for task in tasks_of(grid) if protocol == "held-out" else ():
            rows = column_of(grid, task)
            tier = next(iter(rows.values()))[0].tiers[-1]
            note = "Means in %, with 95% bands. An episode that has ended keeps its last value."
            table, points = Table("progress", f"{task_name(task)}, {tier} tier", note), []
            for row, (_, record) in rows.items():
                for chunk in range(budget_chunks(record, tier) + 1) if record and tier in record["tiers"] else ():
                    if record and (left := mean_progress(record["tiers"][tier], chunk)):
                        step = chunk * record["model"]["data"]["actions"]["chunk_steps"]
                        table.put(f"step {step}", row, left.scaled(100), ".0f")
                        points.append({"series": row, "step": step, **left.scaled(100)._asdict()})
            yield Figure(table, points, charts.DISTANCE_LEFT, charts.curves)


def _training(groups: dict[str, Results], subjects: list[Subject]) -> Iterator[Figure]:
    """Each run once. One whose name is taken, as when a row was trained again for timing, names its record too."""
    runs: dict[str, dict[str, dict[str, list[float]]]] = {}
    for cell, record in (each for results in groups.values() for each in results.items()):
        if record and record.get("curves") and record["curves"] not in runs.values():
            name = f"{cell.row} on {task_name(cell.task)}, seed {cell.seed}"
            runs[f"{name}, the run behind {cell.record}" if name in runs else name] = record["curves"]
    for each in subjects:
        if each.model.folder and (curves := loss_curves(each.model.folder)) not in runs.values():
            runs[f"{each.method_label} on {each.label}"] = curves
    for name, stages in runs.items():
        for stage, columns in stages.items():
            table, points = Table("training", f"{name}, {stage} stage", "Steps count from the run’s start."), []
            for loss in (each for each in columns if each != "step"):
                for step, value in zip(columns["step"], columns[loss], strict=True):
                    table.put(f"step {step:,.0f}", loss, Estimate(value), ".3g")
                    points.append({"series": loss, "step": step, "value": value})
            if points:
                measure = _LOSS._replace(log=all(each and each.value > 0 for each in table.figures.values()))
                yield Figure(table, points, measure, charts.curves)
