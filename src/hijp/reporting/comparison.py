"""The chart that the results open on, and how two models of one method differ."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import replace

from hijp.methods.hijp import Hijp
from hijp.model.registry import DEFAULT_METHOD
from hijp.reporting.figures import Figure, points_of, success_figure
from hijp.reporting.headline import fullest_record
from hijp.reporting.sources import SUITE, is_plain, only
from hijp.reporting.subjects import Subject
from hijp.results.cells import Cell, Record, Results
from hijp.results.labels import FLOORS, TUNED_METHOD, method_label
from hijp.results.record import is_same_model
from hijp.results.success_tables import grids, summary_tables, task_name, tasks_of

_KINDS = {DEFAULT_METHOD: "the default recipe", TUNED_METHOD: "tuned for each task", Hijp.name: "the paper’s method"}
_OTHER, _FLOOR = "baselines", "no model"


def comparison(groups: dict[str, Results], subjects: list[Subject]) -> Iterator[Figure]:
    """Held-out success of the suite's rows, or else the first group's, under the default recipe's and shipped ones'."""
    first = only(groups.get(SUITE) or next(iter(groups.values()), {}), is_plain)
    if not (grid := dict(grids(first, "success")).get("held-out")):
        return
    cells = dict(pair for tasks in grid.values() for pair in tasks.values())
    added = _default_recipe(groups, tasks_of(grid)) if not any(map(_is_default, cells.values())) else {}
    added |= _shipped(groups, tasks_of(grid), subjects, added | cells)
    order = [*_KINDS.values(), _OTHER, _FLOOR]
    kinds = {cell.row: _kind(record) for cell, record in (added | cells).items()}
    cells = dict(sorted((added | cells).items(), key=lambda pair: order.index(kinds[pair[0].row])))
    (table,) = summary_tables(cells)
    figure = with_differences(success_figure(table), cells, {"": cells})
    if rows := dict.fromkeys(cell.row for cell in added):
        apart = f"Trained apart from the other rows, so that their budget is not the same: {'; '.join(rows)}."
        figure = replace(figure, remarks=(apart, *figure.remarks))
    means = [point | {"series": kinds[point["row"]]} for point in points_of(table) if point["series"] == "mean"]
    if len(means) == len(kinds):  # Otherwise some rows lack a task, and each task gets a mark.
        title = f"Mean success on {', '.join(map(task_name, tasks_of(grid)))}, held-out protocol"
        figure = replace(figure, points=means, table=replace(table, title=title))
    yield figure


def _default_recipe(groups: dict[str, Results], tasks: list[str]) -> Results:
    """A row of each task's fullest record. Among equals, one whose file is `default.json` is taken."""
    pairs = [pair for cells in groups.values() for pair in cells.items() if pair[0].table == "success"]
    pairs.sort(key=lambda pair: not str(pair[0].record).endswith("default.json"))
    records = [record for _, record in pairs if record and _is_default(record)]
    fullest = (fullest_record(record for record in records if record["task"] == task) for task in tasks)
    return _row(method_label(DEFAULT_METHOD), filter(None, fullest))


def _shipped(groups: dict[str, Results], tasks: list[str], subjects: list[Subject], shown: Results) -> Results:
    """A row of the shipped models, unless all of them are shown already. Any that were tuned decide its colour."""
    shipped = [subject for subject in subjects if subject.is_shipped and subject.model.spec.task in tasks]
    if all(subject.records(shown) for subject in shipped):
        return {}
    methods = {subject.method_label for subject in shipped}
    fullest = filter(None, (fullest_record(subject.records(*groups.values())) for subject in shipped))
    name = f"{methods.pop()}, shipped models" if len(methods) == 1 else "Shipped models"
    return _row(name, sorted(fullest, key=_is_default, reverse=True))


def _row(name: str, records: Iterable[Record]) -> Results:
    return {Cell("success", name, record["task"], 0, "held-out", tuple(record["tiers"])): record for record in records}


def _is_default(record: Record | None) -> bool:
    return record is not None and record["method"] == DEFAULT_METHOD


def with_differences(figure: Figure, results: Results, groups: dict[str, Results]) -> Figure:
    """With a remark for each row whose model is not the page's first of that method and task."""
    firsts: dict[tuple[str, str], tuple[str, Record]] = {}
    for group, cells in groups.items():
        for cell, record in _shown(cells):
            name = cell.row if cells is results else f"{cell.row} under “{group}”"
            firsts.setdefault((cell.task, record["method"]), (name, record["model"]))
    remarks: dict[str, str] = {}
    for cell, record in _shown(results):
        name, first = firsts[cell.task, record["method"]]
        is_drawn = cell.protocol == figure.table.protocol and figure.table.task in (None, cell.task)
        if is_drawn and not is_same_model(record["model"], first):
            subject = f"On {task_name(cell.task)}, the model of {cell.row} is not that of {name}."
            remarks.setdefault(cell.row, " ".join([subject, *_differences(record["model"], first)]))
    return replace(figure, remarks=tuple(remarks.values()))


def _shown(results: Results) -> Iterable[tuple[Cell, Record]]:
    """The cells that the charts draw, with those of the held-out protocol first."""
    ordered = sorted(grids(results, "success"), key=lambda pair: pair[0] != "held-out")
    pairs = (pair for _, grid in ordered for tasks in grid.values() for pair in tasks.values())
    return [(cell, record) for cell, record in pairs if record]


def _differences(model: Record, first: Record) -> Iterator[str]:
    if model["training"] != first["training"]:
        own, other = (_training_minutes(compared["training"]) for compared in (model, first))
        yield f"It was trained for {own:,.1f} minutes against {other:,.1f}."
    changed = {name: value for name, value in model["config"].items() if value != first["config"].get(name, value)}
    shown = [name for name in changed if len(changed) == 1 or isinstance(changed[name], str)]
    named = [f"{name} = {json.dumps(changed[name])}" for name in shown]
    if len(changed) == 1:
        yield f"It has the setting {named[0]}."
    elif changed:
        yield f"It differs in {len(changed)} settings{', including ' if named else ''}{' and '.join(named)}."


def _training_minutes(training: Record) -> float:
    """With those of any model that it started from."""
    earlier = _training_minutes(training["init"]["training"]) if "init" in training else 0
    return earlier + training["processor_seconds"] / 60


def _kind(record: Record | None) -> str:
    if record is None:
        return _OTHER
    return _FLOOR if record["planner"] in FLOORS else _KINDS.get(record["method"], _OTHER)
