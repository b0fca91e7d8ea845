"""How well the page's models do, for its first screen. Every figure is from a record of those very models."""

from collections.abc import Iterable
from typing import Any

from hijp.evaluation.log_floors import WITHOUT_PAST
from hijp.evaluation.tiers import TIERS
from hijp.reporting.subjects import Subject
from hijp.results.cells import Record, Results
from hijp.results.comparison import mean_success
from hijp.results.labels import TUNED_METHOD, method_label, row_label

_COLUMNS = {"Clean camera": (None, None), "Disturbed camera": ("all", None), "Any goal": (None, "any")}
"""Each one's disturbance and goals."""


def headline(subjects: list[Subject], groups: dict[str, Results], logs: dict[str, Record]) -> dict[str, Any]:
    """Success by task under each condition that has records, and the standing on a log."""
    columns = []
    for title, condition in _COLUMNS.items():
        found = {subject.label: fullest_record(subject.records(*groups.values()), *condition) for subject in subjects}
        if records := {task: record for task, record in found.items() if record}:
            offsets = {tier["goal_offset_steps"] for record in records.values() for tier in record["tiers"].values()}
            column = {"title": title, "offsets": sorted(offsets - {None}), "mean": mean_success([*records.values()])}
            columns.append(column | {"tasks": {task: mean_success([record]) for task, record in records.items()}})
    return {
        "shipped": all(subject.is_shipped for subject in subjects),
        "tuned": [subject.label for subject in subjects if subject.model.method.name == TUNED_METHOD],
        "tasks": list(dict.fromkeys(task for column in columns for task in column["tasks"])),
        "columns": columns,
        "logs": [_standing(name, log) for name, log in logs.items() if not (log["task"] or log.get("disturb"))][:2],
    }


def fullest_record(records: Iterable[Record], disturb: str | None = None, goals: str | None = None) -> Record | None:
    """Of the held-out records with a model's own planner, the one with the usual tiers, a dataset and most problems."""

    def is_wanted(record: Record) -> bool:
        setting = record["protocol"], record["split"], record.get("disturb"), record.get("goals")
        return setting == ("held-out", "test", disturb, goals) and row_label(record) == method_label(record["method"])

    def fullness(record: Record) -> tuple[int, bool, int]:
        problems = sum(tier["episodes"] for tier in record["tiers"].values())
        return len(record["tiers"].keys() & TIERS.keys()), record["problems"]["source"] == "dataset", problems

    return max(filter(is_wanted, records), key=fullness, default=None)


def _standing(name: str, record: Record) -> dict[str, Any]:
    """The model's error as a change from the best floor's, both without past actions and weighed as the verdict's."""
    measures = record["measures"].get("weighted", record["measures"])
    errors = {key: error["value"] for key, error in measures["errors"].items()}
    floor = min((errors[name] for name in WITHOUT_PAST if name in errors), default=None)
    change = errors["model"] / floor - 1 if floor and "model" in errors else None
    return {"name": name, "change": change, "held_out": record.get("held_out", True)}
