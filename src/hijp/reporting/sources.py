"""Finding the result records in a folder."""

from collections.abc import Callable
from pathlib import Path

from hijp.core.files import is_document, read_limited
from hijp.results.cells import MANIFEST, RECORDS, WORK, Record, Results, loose_files, loose_results, read_results
from hijp.results.record import load_record

SUITE = "Suite"


def simulated_results(folder: Path) -> dict[str, Results]:
    """By a name for where they lie. Beside a suite, each subfolder stands apart, since its models may differ."""
    cells = read_results(folder)
    if not (folder / MANIFEST).exists():
        return {"": cells} if cells else {}
    places = (place for place in sorted(folder.glob("[!.]*/")) if place.is_dir() and place.name not in (RECORDS, WORK))
    found = {SUITE: cells} | {f"{place.name}/": read_results(place) for place in places}
    if any(is_document(path, "result") for path in folder.glob("*.json")):
        found["Other records"] = loose_results(folder, "*.json")
    return {name: results for name, results in found.items() if results}


def log_records(folder: Path) -> dict[str, Record]:
    """The offline records that have floors, by their path. Those of clean pictures come first."""
    paths = (path for path in loose_files(folder, "**/*.json") if is_document(path, "result"))
    found = {name_in(folder, path): load_record(path) for path in paths if b'"measures"' in read_limited(path)}
    logs = ((name, record) for name, record in found.items() if "tiers" not in record and "measures" in record)
    return dict(sorted(logs, key=lambda pair: bool(pair[1].get("disturb"))))


def only(results: Results, wanted: Callable[[Record], object]) -> Results:
    """A missing record is judged as an empty one."""
    return {cell: record for cell, record in results.items() if wanted(record or {})}


def is_plain(record: Record) -> bool:
    """Whether its pictures are clean, and its goals come from the start's own episode."""
    return not record.get("disturb") and not record.get("goals")


def name_in(folder: Path, path: Path) -> str:
    return path.relative_to(folder).with_suffix("").as_posix()
