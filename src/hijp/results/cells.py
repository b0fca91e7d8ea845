"""The cells of a comparison, and the records in a folder that fill them."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from hijp.core.errors import HijpError
from hijp.core.files import checked, damaged, document_bytes, read_document, write_atomic
from hijp.results.labels import FLOORS, row_label
from hijp.results.record import is_same_model, load_record, protocol_label

VERSION = 1
MANIFEST, RECORDS, WORK = "bench.json", "records", "work"
_RECORD_START = b'"hijp-result"'
_RUN_KEYS = (
    "task", "method", "planner", "execute_chunks", "protocol", "split", "seed", "problems", "disturb", "goals",
    "full_budget", "hardware",
)  # fmt: skip

Record = dict[str, Any]


@dataclass(frozen=True)
class Cell:
    """One row of one table, for a task, a training seed and a protocol."""

    table: str
    row: str
    task: str
    seed: int
    protocol: str
    tiers: Annotated[tuple[str, ...], Field(min_length=1)]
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
    return list({cell.key: cell for cells in _suites(folder).values() for cell in cells}.values())


def write_manifest(folder: Path, suite: str, cells: Sequence[Cell], *, alone: bool = False) -> None:
    """Replace one suite's cells, and if `alone` forget the others. Each takes a line, for easy review."""
    others = {} if alone else {name: listed for name, listed in _suites(folder).items() if name != suite}
    suites = {name: list(map(asdict, listed)) for name, listed in (others | {suite: list(cells)}).items()}
    text = document_bytes("bench", VERSION, {"suites": suites}, indent=None)
    write_atomic(folder / MANIFEST, text.replace(b'{"table": ', b'\n{"table": '))


def read_results(folder: Path) -> Results:
    """A bench folder's cells, or for any other folder a cell for each result record in it."""
    if not folder.is_dir():
        raise HijpError(f"{folder} is not a folder. Give the --out of hijp bench or hijp demo, or a folder of records.")
    if not (folder / MANIFEST).exists():
        return loose_results(folder)
    cells = read_manifest(folder)
    names = {cell.record for cell in cells if cell.record and os.path.isfile(folder / cell.record)}  # noqa: PTH113
    records: dict[str | None, Record] = {name: load_record(folder / name) for name in names}
    for cell in cells:
        record = records.get(cell.record)
        if record and not set(cell.tiers) <= set(record.get("tiers", ())):
            raise damaged(folder / MANIFEST, f"{cell.record} lacks some tiers of the row {cell.row!r}")
    return {cell: records.get(cell.record) for cell in cells}


def _suites(folder: Path) -> dict[str, list[Cell]]:
    path = folder / MANIFEST
    suites = read_document(path, "bench", VERSION, ["suites"])["suites"] if path.exists() else {}
    return checked(dict[str, list[Cell]], suites, path)


def loose_results(folder: Path, pattern: str = "**/*.json") -> Results:
    """A cell for each evaluation in or below the folder that is not a suite's."""
    found = []
    for path, record in _joined(_simulated_records(folder, pattern)).items():
        tables = ["timing"] if record.get("full_budget") else ["success", "traces"]
        protocol = (f"disturbed ({record['disturb']}) " if record.get("disturb") else "") + protocol_label(record)
        place = (record["task"], record["model"]["training"]["seed"], protocol, tuple(record["tiers"]))
        name = path.relative_to(folder).as_posix()
        found += [(Cell(table, _loose_label(record), *place, record=name), record) for table in tables]
    found.sort(key=lambda pair: (pair[1]["planner"] in FLOORS, -_episodes(pair[1])))
    return _told_apart(dict(found))


def _joined(records: Iterable[tuple[Path, Record]]) -> dict[Path, Record]:
    """Records of one model, run in one way, become one. Each tier takes the longest of its lists of problems."""
    found: dict[Path, Record] = {}
    for path, record in records:
        if first := next((known for known in found.values() if _is_same_run(known, record)), None):
            tiers = sorted([*record["tiers"].items(), *first["tiers"].items()], key=lambda pair: pair[1]["episodes"])
            first["tiers"] = dict(sorted(dict(tiers).items(), key=lambda pair: pair[1]["goal_offset_steps"] or 0))
        else:
            found[path] = record
    return found


def _is_same_run(one: Record, other: Record) -> bool:
    """Outcomes that disagree show a difference that the records do not state, so both are kept."""
    if any(one.get(key) != other.get(key) for key in _RUN_KEYS) or not is_same_model(one["model"], other["model"]):
        return False
    shared = one["tiers"].keys() & other["tiers"].keys()
    lists = ([record["tiers"][name]["outcomes"]["success"] for record in (one, other)] for name in shared)
    return all(first[: len(second)] == second[: len(first)] for first, second in lists)


def _told_apart(found: dict[Cell, Record]) -> Results:
    """Where records would fill one cell, rows add the words of their path, and failing that a number.

    A path that has more episodes than every other adds nothing.
    """
    twins, episodes = Counter(cell.key for cell in found), defaultdict[tuple, Counter[str]](Counter)
    for cell, record in found.items():
        if twins[cell.key] > 1:
            episodes[cell.table, cell.row, cell.protocol][_path_in_words(cell, record)] += _episodes(record)
    named, taken = {}, Counter[tuple]()
    for cell, record in found.items():
        rivals, words = episodes[cell.table, cell.row, cell.protocol], _path_in_words(cell, record)
        if words and words in rivals and any(rivals[other] >= rivals[words] for other in rivals if other != words):
            cell = replace(cell, row=f"{cell.row} ({words})")
        taken[cell.key] += 1
        named[cell if taken[cell.key] == 1 else replace(cell, row=f"{cell.row} ({taken[cell.key]})")] = record
    return dict(named)


def _path_in_words(cell: Cell, record: Record) -> str:
    """It leaves out a hashed file name, and the names of the task and its goals, so that a row spans the tasks."""
    path = re.sub(r"[^/]*-[0-9a-f]{12}$", "", str(cell.record).removesuffix(".json"))
    for name in filter(None, [cell.task, record.get("goals")]):
        path = re.sub(rf"(?<![^-_./]){re.escape(name)}([-_./]|$)", "", path)
    return re.sub("(?<=[a-z])[-_](?=[a-z])", " ", path.strip("-_./"))


def loose_files(folder: Path, pattern: str) -> Iterator[Path]:
    """The files in or below a folder that are neither hidden nor a suite's."""
    skipped = (RECORDS, WORK) if (folder / MANIFEST).exists() else ()
    for path in sorted(folder.glob(pattern), key=lambda path: path.with_suffix("")):
        parts = path.relative_to(folder).parts
        if path.is_file() and parts[0] not in skipped and not any(part.startswith(".") for part in parts):
            yield path


def starts_with(path: Path, key: bytes) -> bool:
    """Whether a file's first 100 bytes hold this text, which tells its kind without reading it all."""
    with path.open("rb") as file:
        return key in file.read(100)


def _simulated_records(folder: Path, pattern: str) -> Iterator[tuple[Path, Record]]:
    for path in loose_files(folder, pattern):
        if starts_with(path, _RECORD_START) and "tiers" in (record := load_record(path)):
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
