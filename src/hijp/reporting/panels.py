"""The page's results: a panel for each subject, offering charts that each come with their data table."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from hijp.model.registry import DEFAULT_METHOD
from hijp.reporting import charts
from hijp.reporting.charts import Measure
from hijp.reporting.comparison import comparison, with_differences
from hijp.reporting.conditions import disturbed_figures, goal_figures, log_figure
from hijp.reporting.figures import SUCCESS, Figure, points_of, success_figure
from hijp.reporting.sources import SUITE, is_plain, only
from hijp.reporting.subjects import Subject
from hijp.reporting.timing import timing_figures
from hijp.results.cells import Record, Results
from hijp.results.comparison import Estimate, mean_progress
from hijp.results.cost_tables import budget_chunks
from hijp.results.labels import method_label
from hijp.results.success_tables import task_columns, task_name
from hijp.results.table import Table
from hijp.results.tables import build_tables
from hijp.training.journal import loss_curves

Panel = dict[str, list[Figure]]
"""A panel's figures, by the set of models or the task that they are of."""
_JERK, _LOSS = Measure("Jerk", "action units a step²"), Measure("Loss", "before weighting")


def result_panels(
    groups: dict[str, Results], logs: dict[str, Record], scores: dict[str, list[Figure]], subjects: list[Subject]
) -> dict[str, Panel]:
    """`groups` are sets of cells by where they lie, and `scores` are the figures of two further panels."""
    groups = _most_wanted_first(groups, subjects)

    def panel(make: Callable[[Results], Iterable[Figure]], *, plain: bool = True, explained: bool = False) -> Panel:
        return {
            name: [
                with_differences(figure, cells, groups) if explained else figure
                for figure in make(only(cells, is_plain) if plain else cells)
                if any(point["series"] != "published in the paper" for point in figure.points)
            ]
            for name, cells in groups.items()
        }

    panels: dict[str, Panel] = {
        "comparison": {"": [figure for figure in comparison(groups, subjects) if figure.points]},
        "success": panel(_success, explained=True),
        "disturbed": panel(disturbed_figures, plain=False),
        "goals": panel(goal_figures, plain=False, explained=True),
        "logs": {"": [log_figure(*entry) for entry in logs.items()]},
        **{name: {"": figures} for name, figures in scores.items()},
        "timing": panel(timing_figures),
        "ablations": panel(lambda cells: map(_ablations, build_tables(cells, ["ablations"]))),
        "progress": panel(_progress),
        "jerk": panel(lambda cells: map(_jerk, build_tables(cells, ["traces"]))),
        "training": _training(groups, subjects),
    }
    return {name: {group: figures for group, figures in found.items() if figures} for name, found in panels.items()}


def _most_wanted_first(groups: dict[str, Results], subjects: list[Subject]) -> dict[str, Results]:
    """The default recipe's groups and then the shipped models', each with a name that says so."""
    recipe, shipped, others = {}, {}, {}
    for name, cells in groups.items():
        is_apart = name not in ("", SUITE)
        if is_apart and all(record and record["method"] == DEFAULT_METHOD for record in cells.values()):
            recipe[f"{method_label(DEFAULT_METHOD)}, in {name}"] = cells
        elif is_apart and any(subject.is_shipped and subject.records(cells) for subject in subjects):
            shipped[f"Shipped models, in {name}"] = cells
        else:
            others[name] = cells
    return recipe | shipped | others


def _success(results: Results) -> Iterable[Figure]:
    return map(success_figure, build_tables(results, ["summary", "success"]))


def _ablations(table: Table) -> Figure:
    if "published" not in table.formats:
        return success_figure(table)
    names = {"mean": "ours, mean", "published": "published in the paper"}
    points = [point | {"series": names.get(point["series"], point["series"])} for point in points_of(table)]
    return Figure(table, points, SUCCESS._replace(domain=None))


def _jerk(table: Table) -> Figure:
    points = [point for point in points_of(table) if point["series"] == "jerk"]
    return Figure(replace(table, title=table.title.replace(" and latent progress", "")), points, _JERK)


def _progress(results: Results) -> Iterator[Figure]:
    for _, task, rows in task_columns(results, "traces", "held-out"):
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


def _training(groups: dict[str, Results], subjects: list[Subject]) -> Panel:
    """Each run once, by task. A row that was trained again, as for timing, numbers its runs."""
    runs = [
        (task_name(cell.task), cell.row + (f", seed {cell.seed}," if cell.seed else ""), record.get("curves"))
        for results in groups.values()
        for cell, record in results.items()
        if record
    ]
    runs += [
        (subject.label, subject.method_label, loss_curves(subject.model.folder))
        for subject in subjects
        if subject.model.folder
    ]
    panel, seen, counts = Panel(), list[dict](), Counter[tuple[str, str]]()
    for task, name, stages in runs:
        if stages and stages not in seen:
            seen.append(stages)
            counts[task, name] += 1
            title = f"{name} on {task}" + (f", run {counts[task, name]}" if counts[task, name] > 1 else "")
            figures = (_losses(f"{title}, {stage} stage", columns) for stage, columns in stages.items())
            panel.setdefault(task, []).extend(figure for figure in figures if figure.points)
    return panel


def _losses(title: str, columns: dict[str, list[float]]) -> Figure:
    table, points = Table("training", title, "Steps count from the run’s start."), []
    for loss in (name for name in columns if name != "step"):
        for step, value in zip(columns["step"], columns[loss], strict=True):
            table.put(f"step {step:,.0f}", loss, Estimate(value), ".3g")
            points.append({"series": loss, "step": step, "value": value})
    return Figure(
        table,
        points,
        _LOSS._replace(log=all(loss and loss.value > 0 for loss in table.figures.values())),
        charts.curves,
    )
