"""Finding the results in a folder: our records, and the scores that LeRobot's evaluator wrote."""

from collections.abc import Callable
from pathlib import Path

from typing_extensions import TypedDict

from hijp.core.files import checked, is_document, parse_json, read_limited
from hijp.results.cells import MANIFEST, RECORDS, WORK, Record, Results, loose_files, loose_results, read_results
from hijp.results.record import load_record

SUITE = "Suite"


class _Metrics(TypedDict):
    successes: list[bool]


class _Task(TypedDict):
    metrics: _Metrics


class _EvalInfo(TypedDict):
    per_task: list[_Task]


def simulated_results(folder: Path) -> dict[str, Results]:
    """By a name for where they lie. Beside a suite, each subfolder stands apart, since its models may differ."""
    own = read_results(folder)
    if not (folder / MANIFEST).exists():
        return {"": own} if own else {}
    places = (each for each in sorted(folder.glob("[!.]*/")) if each.is_dir() and each.name not in (RECORDS, WORK))
    found = {SUITE: own} | {f"{each.name}/": read_results(each) for each in places}
    if any(is_document(each, "result") for each in folder.glob("*.json")):
        found["Other records"] = loose_results(folder, "*.json")
    return {name: each for name, each in found.items() if each}


def log_records(folder: Path) -> dict[str, Record]:
    """The offline records that have floors, by their path. Those of clean pictures come first."""
    paths = (each for each in loose_files(folder, "**/*.json") if is_document(each, "result"))
    found = {_name(each, folder): load_record(each) for each in paths if b'"measures"' in read_limited(each)}
    logs = ((name, each) for name, each in found.items() if "tiers" not in each and "measures" in each)
    return dict(sorted(logs, key=lambda pair: bool(pair[1].get("disturb"))))


def lerobot_scores(folder: Path) -> dict[str, list[bool]]:
    """Each episode's success in every `eval_info.json`, by its path."""
    found = {}
    for path in loose_files(folder, "**/*eval_info.json"):
        tasks = checked(_EvalInfo, parse_json(read_limited(path), path), path)["per_task"]
        if successes := [each for task in tasks for each in task["metrics"]["successes"]]:
            found[_name(path, folder).removesuffix("/eval_info")] = successes
    return found


def only(results: Results, wanted: Callable[[Record], object]) -> Results:
    """A missing record is judged as an empty one."""
    return {cell: record for cell, record in results.items() if wanted(record or {})}


def is_plain(record: Record) -> bool:
    """Whether its pictures are clean, and its goals come from the start's own episode."""
    return not record.get("disturb") and not record.get("goals")


def _name(path: Path, folder: Path) -> str:
    return path.relative_to(folder).with_suffix("").as_posix()
