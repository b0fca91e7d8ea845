"""Result records: one evaluation with each episode's outcome, as docs/formats.md describes them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hijp.core.files import read_document, write_document

VERSION = 1
_REQUIRED = ("task", "planner", "protocol", "model")


def new_record(body: Mapping[str, Any]) -> dict[str, Any]:
    """A record as it is printed, returned and stored."""
    return {"format": "hijp-result", "version": VERSION, **body}


def save_record(record: Mapping[str, Any], path: str | Path) -> None:
    """Write a record as JSON, atomically."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    write_document(Path(path), "result", VERSION, record, indent=None)


def load_record(path: str | Path) -> dict[str, Any]:
    """Read a result record of this or any earlier release."""
    return new_record(read_document(Path(path), "result", VERSION, _REQUIRED))


def row_label(record: Mapping[str, Any]) -> str:
    """A short name for what was evaluated, such as `HIJP+ horizon`."""
    method, planner, chunks = record["method"], record["planner"], record.get("execute_chunks")
    if planner in ("random", "still", "replay"):
        return planner
    name = method if ":" in method else method.upper().replace("-PLUS", "+")
    return f"{name} {planner}" + (f", executing {chunks}" if chunks else "")
