"""Results on standard output."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table

from hijp.data.seen import KEY as SEEN
from hijp.results.labels import PREDICTORS, row_label
from hijp.results.record import protocol_label
from hijp.results.success_tables import stricter_tier

Record = Mapping[str, Any]
_CHANGES = {"look_up": "change from the look-up to the model", "model": "change with another episode's goal"}


def print_json(document: Record) -> None:
    print(json.dumps(document))


def print_record(record: Record) -> None:
    """One evaluation, a row for each tier."""
    if record["protocol"] == "offline":
        _print_offline(record)
        return
    tiers = record["tiers"]
    diagnostics = list(next(iter(tiers.values()))["diagnostics"])
    strict = next(iter(tiers.values())).get("strict")
    rows = [
        [
            name,
            f"{_text(tier['goal_offset_steps'])}/{tier['budget_steps']}",
            f"{tier['successes']}/{tier['episodes']}",
            _rate(tier),
            *([_rate(stricter_tier(tier)) if "strict" in tier else "-"] if strict else []),
            str(tier["groups"]),
            f"{tier['solved_at_start_share']:.0%}",
            "-" if tier["jerk"] is None else f"{tier['jerk']:.3f}",
            f"{tier['planning_seconds']:.2f}",
            f"{tier['simulation_seconds']:.2f}",
            *(f"{tier['diagnostics'][measure]:.3f}" for measure in diagnostics),
        ]
        for name, tier in tiers.items()
    ]
    header = ["tier", "K/budget", "solved", "% (95% interval)", *(["stricter %"] if strict else [])]
    header += ["groups", "at start", "jerk", "plan s", "sim s"]
    _print_table(f"{row_label(record)} on {_setting(record)}", header + diagnostics, rows)
    left_out = ", which this protocol leaves out" if record["protocol"] == "held-out" else ""
    print(f"'at start' is the share of candidate problems solved before any action{left_out}.")
    if strict:
        print(f"'stricter' counts a success only if {strict['test']}.")


def print_comparison(records: Sequence[Record]) -> None:
    """Several evaluations on the same problems, a row for each."""
    rows = []
    for record in records:
        tiers = record["tiers"].values()
        seconds, replans = (sum(tier[name] for tier in tiers) for name in ("planning_seconds", "replans"))
        problems = "/".join(dict.fromkeys(str(tier["episodes"]) for tier in tiers))
        rows.append(
            [record["planner"], *map(_rate, tiers), problems, f"{1e3 * seconds / replans:.2f}" if replans else "-"]
        )
    header = ["planner", *records[0]["tiers"], "problems", "ms/replan"]
    _print_table(f"Success in % (95% interval) on {_setting(records[0])}", header, rows)
    print("Problems are per tier. Planning time is per episode, in batches, without simulation.")


def print_summary(summary: Record) -> None:
    """Nested facts, one a line."""
    tabled = ("actions", "action_names", "labels", "warnings") if summary["kind"] == "dataset" else ()
    for line in _lines({name: value for name, value in summary.items() if name not in tabled}, 0):
        print(line)
    if tabled:
        columns = summary["actions"]
        names = summary["action_names"] or [f"a[{i}]" for i in range(summary["action_size"])]
        rows = [[name, *(_text(column[i]) for column in columns.values())] for i, name in enumerate(names)]
        _print_table("actions:", ["", *columns], rows)
        _print_labels("labels:", summary["labels"])
        for text in summary["warnings"]:
            print(f"warning: {text}")


def _print_labels(title: str, labels: Mapping[str, Record]) -> None:
    if labels:
        header = ["", *(name.replace("_", " ") for name in next(iter(labels.values())))]
        _print_table(title, header, (list(map(_text, [label, *row.values()])) for label, row in labels.items()))


def print_plan(actions: np.ndarray, execute_steps: int, names: Sequence[str]) -> None:
    rows = [[str(step), *(f"{value:.4f}" for value in action)] for step, action in enumerate(actions)]
    header = ["step", *(names or (f"a[{i}]" for i in range(actions.shape[1])))]
    _print_table(f"Execute the first {execute_steps} of {len(actions)} actions, then plan again", header, rows)


def _print_offline(record: Record) -> None:
    imagined = "of the latents that plans imagine" if record["version"] >= 3 else "after recorded actions"
    for part, steps, title in (
        ("action_errors", "goal_offset_steps", "Error of the first chunk, in standard deviations of the actions"),
        ("latent_errors", "steps", f"Squared error {imagined}, as a share of the latents' variance"),
    ):
        if not record[part]:
            continue
        rows = [
            [str(row[steps]), str(row["windows"]), str(row["groups"]), *(_error(row, name) for name in row["errors"])]
            for row in record[part]
        ]
        header = [name.replace("_", " ") for name in (steps, "windows", "groups", *record[part][0]["errors"])]
        _print_table(f"{title} ({record['split']} split{_disturbance(record)})", header, rows)
        print()
    if "measures" in record:
        _print_measures(record)
    if record.get("worst_moments"):
        _print_worst(record)
    if record["strip"]:
        print(f"Recorded frames nearest to each imagined latent: {record['strip']}")
    print(record["notice"])
    if "verdict" in record:
        print("\nVerdict", *record["verdict"], sep="\n- ")


def _print_worst(record: Record) -> None:
    moments = record["worst_moments"]
    columns = ["episode", "step", "error", "joint", "planned", "recorded"]
    columns += ["label"] * ("labels" in record.get("measures", {}).get("weighted", {}))
    rows = ([f"{row[name]:.0%}" if name == "error" else _text(row[name]) for name in columns] for row in moments)
    _print_table(
        "\nThe moments with the largest error, as a share of the travel, by the log's own numbers", columns, rows
    )
    if record.get("worst_sheet"):
        print(f"Pictures of those moments, which show what to record next: {record['worst_sheet']}")


def _print_measures(record: Record) -> None:
    measures = record["measures"]
    joints, weighted = measures["joints"], measures.get("weighted")
    shown = [name for name in ("model", "model_with_past", "look_up", "repeat_last") if name in joints["errors"]]
    columns = {name.replace("_", " "): [f"{error:.3f}" for error in joints["errors"][name]] for name in shown}
    if weighted:
        columns["travel, in its units"] = [f"{travel:.3g}" for travel in weighted["travel"]]
    rows = zip(joints["names"], *columns.values(), strict=False)
    _print_table("Error by joint, in its standard deviations", ["", *columns], rows)
    scores = {"in standard deviations": measures} | ({"as a share of the travel": weighted} if weighted else {})
    errors: dict[str, list[str]] = {}
    for scored in scores.values():
        for name, error in scored["errors"].items():
            errors.setdefault(PREDICTORS.get(name, name), []).append(_figure(error))
        for name, clean in scored.get("clean", {}).items():
            errors.setdefault(f"{PREDICTORS.get(name, name)}, clean", []).append(_figure(clean["error"]))
        for change in scored["changes"]:
            if label := _CHANGES.get(change["from"]):
                errors.setdefault(label, []).append(_figure(change, "+z.0%", " to "))
    title = "\nError of the first chunk, for goals {} and {} steps ahead".format(*measures["goal_offsets_steps"])
    title += f", on {measures['windows']:,} windows of {measures['episodes']:,} episodes{_disturbance(record)}"
    _print_table(f"{title} (95% intervals)", ["", *scores], ([name, *cells] for name, cells in errors.items()))
    print(measures["floors_note"])
    _print_labels("\nBy label, with errors as a share of the travel", (weighted or {}).get("labels", {}))


def _figure(figure: Record, form: str = ".3f", between: str = "-") -> str:
    interval = between.join(format(end, form) for end in figure["interval"] or ())
    return format(figure["value"], form) + (f" ({interval})" if interval else "")


def _error(row: Record, name: str) -> str:
    return _figure({"value": row["errors"][name], "interval": row["intervals"].get(name)})


def _disturbance(record: Record) -> str:
    return f", disturbed by {record['disturb']}" if record.get("disturb") else ""


def _setting(record: Record) -> str:
    source = "fresh problems" if record["problems"]["source"] == "fresh" else f"{record['split']} split"
    return f"{record['task']}, {protocol_label(record)} protocol, {source}{_disturbance(record)}"


def _rate(tier: Record) -> str:
    low, high = tier["interval"]
    return f"{100 * tier['successes'] / tier['episodes']:.1f} ({100 * low:.0f}-{100 * high:.0f})"


def _print_table(title: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(*header, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 1, 0, 0))
    for column in table.columns[1:]:
        column.justify = "right"
    for row in rows:
        table.add_row(*(cell if cell.isprintable() else repr(cell) for cell in row))
    print(title)
    Console(markup=False, emoji=False, highlight=False, width=1000).print(table)  # Never squeeze a number.


def _lines(facts: Record, depth: int) -> Iterator[str]:
    for name, value in facts.items():
        label = f"{'  ' * depth}{name}:"
        if name == SEEN or (isinstance(value, Mapping | list | tuple) and not value):
            continue
        if isinstance(value, Mapping):
            yield label
            yield from _lines(value, depth + 1)
        elif name in ("warnings", "notes"):
            yield from (f"{name[:-1]}: {text}" for text in value)
        elif name == "verdict" and isinstance(value, list):
            yield from (f"{label} {sentence}" for sentence in value)
        elif isinstance(value, list) and all(isinstance(entry, Mapping) for entry in value):
            yield from _lines({name: {str(number): entry for number, entry in enumerate(value, 1)}}, depth)
        else:
            yield f"{label} {_text(value)}"


def _text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_text, value))
    if isinstance(value, str) and not value.isprintable():  # A log's text must not command the terminal.
        return repr(value)
    return f"{value:.4g}" if isinstance(value, float) else "-" if value is None else str(value)
