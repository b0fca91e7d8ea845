"""The cells of a comparison, and the records in a folder that fill them."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from hijp.core.errors import HijpError
from hijp.core.files import damaged, read_document, write_atomic
from hijp.results.record import load_record, row_label

VERSION = 1
MANIFEST, RECORDS, WORK = "bench.json", "records", "work"
_RECORD_START = b'"hijp-result"'

Record = dict[str, Any]


@dataclass(frozen=True)
class Cell:
    """One row of one table, for a task, a training seed and a protocol."""

    table: str
    row: str
    task: str
    seed: int
    protocol: str
    tiers: tuple[str, ...]
    published: float | None = None
    record: str | None = None
    """Relative to the folder. The file exists once the cell's job has finished."""

    @property
    def key(self) -> tuple[str, str, str, int, str]:
        return self.table, self.row, self.task, self.seed, self.protocol


Results = dict[Cell, Record | None]
"""Each cell's record, or None where it is missing."""


def read_manifest(folder: Path) -> list[Cell]:
    """The cells of every suite run in a folder. Where suites share a cell, the one run last decides its record."""
    try:
        cells = [replace(Cell(**each), tiers=tuple(each["tiers"])) for own in _suites(folder).values() for each in own]
    except (TypeError, KeyError, AttributeError) as error:
        raise damaged(folder / MANIFEST, str(error)) from error
    return list({cell.key: cell for cell in cells}.values())


def write_manifest(folder: Path, suite: str, cells: Sequence[Cell]) -> None:
    """Replace one suite's cells. Each takes a line, so that changes are easy to review."""
    suites = {name: own for name, own in _suites(folder).items() if name != suite} | {suite: list(map(asdict, cells))}
    text = json.dumps({"format": "hijp-bench", "version": VERSION, "suites": suites})
    write_atomic(folder / MANIFEST, (text.replace('{"table": ', '\n{"table": ') + "\n").encode())


def read_results(folder: Path) -> Results:
    """A bench folder's cells, or for any other folder a cell for each result record in it."""
    if not folder.is_dir():
        raise HijpError(f"{folder} is not a folder. Give the --out of hijp bench or hijp demo, or a folder of records.")
    if not (folder / MANIFEST).exists():
        return loose_results(folder)
    paths = {cell: folder / cell.record for cell in read_manifest(folder) if cell.record}
    records = {path: load_record(path) for path in set(paths.values()) if path.exists()}
    return {cell: records.get(paths.get(cell, folder)) for cell in read_manifest(folder)}


def _suites(folder: Path) -> dict[str, list[dict[str, Any]]]:
    path = folder / MANIFEST
    return read_document(path, "bench", VERSION, ["suites"])["suites"] if path.exists() else {}


def loose_results(folder: Path) -> Results:
    """A cell for each record in or below the folder that is not a suite's."""
    found = []
    for path, record in _simulated_records(folder):
        tables = ["timing"] if record.get("full_budget") else ["success", "traces"]
        place = (record["task"], record["model"]["training"]["seed"], record["protocol"], tuple(record["tiers"]))
        name = path.relative_to(folder).as_posix()
        found += [(Cell(table, _loose_label(record), *place, record=name), record) for table in tables]
    found.sort(key=lambda pair: (pair[1]["planner"] in ("random", "still", "replay"), -_episodes(pair[1])))
    twins = Counter(cell.key for cell, _ in found)
    return {
        replace(cell, row=f"{cell.row} ({cell.record})") if twins[cell.key] > 1 else cell: record
        for cell, record in found
    }


def _simulated_records(folder: Path) -> Iterator[tuple[Path, Record]]:
    for path in sorted(folder.rglob("*.json"), key=lambda path: path.with_suffix("")):
        if (folder / MANIFEST).exists() and path.relative_to(folder).parts[0] in (RECORDS, WORK):
            continue
        with path.open("rb") as file:
            is_record = _RECORD_START in file.read(100)
        if is_record and "tiers" in (record := load_record(path)):
            yield path, record


def _loose_label(record: Record) -> str:
    remarks = {
        "other goal offsets": all(name.isdecimal() for name in record["tiers"]),
        "fresh problems": record["problems"]["source"] == "fresh",
        "validation": record["split"] == "validation",
    }
    return ", ".join([row_label(record), *(remark for remark, applies in remarks.items() if applies)])


def _episodes(record: Record) -> int:
    return sum(tier["episodes"] for tier in record["tiers"].values())
