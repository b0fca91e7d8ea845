"""Atomic files, and the versioned JSON that describes our work."""

import json
import os
import re
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError

from hijp.core.errors import HijpError

PARTIAL = ".partial"
MAX_JSON_BYTES = 64 << 20
MAX_JSON_DEPTH = 32

Count = Annotated[int, Field(ge=0, lt=2**63)]
Positive = Annotated[int, Field(ge=1, lt=2**63)]


@contextmanager
def partial_file(path: Path) -> Iterator[Path]:
    """A name beside `path` that no other process uses. Whatever still has it after the block is deleted."""
    partial = path.with_name(f".{path.name[:50]}.{secrets.token_hex(4)}{PARTIAL}")
    try:
        yield partial
    except OSError as error:
        raise write_error(path, error) from error
    finally:
        with suppress(OSError):
            partial.unlink()


def sync(path: Path) -> None:
    """Wait until a file is on the disk."""
    with path.open("ab") as file:
        os.fsync(file.fileno())


def write_atomic(path: Path, content: bytes) -> None:
    """Replace `path` in one step. A crash or a full disk leaves the earlier file as it was."""
    with partial_file(path) as partial:
        partial.write_bytes(content)
        sync(partial)
        partial.replace(path)


def write_error(path: Path, error: OSError) -> HijpError:
    """The message for a failed write, such as on a full disk."""
    return HijpError(
        f"Cannot write {path}: {error.strerror or error}. What was saved earlier is intact: "
        "fix the cause and repeat the command to resume."
    )


def document_bytes(kind: str, version: int, body: Mapping[str, Any], indent: int | None = 1) -> bytes:
    """JSON that states its format and version."""
    return (json.dumps({"format": f"hijp-{kind}", "version": version, **body}, indent=indent) + "\n").encode()


def write_document(path: Path, kind: str, version: int, body: Mapping[str, Any], indent: int | None = 1) -> None:
    """Write `document_bytes` atomically."""
    write_atomic(path, document_bytes(kind, version, body, indent))


def read_document(
    path: Path, kind: str, version: int, required: Iterable[str] = (), *, keep_version: bool = False
) -> dict[str, Any]:
    """Read what `write_document` wrote, at `version` or earlier. Returns the body, for `checked`."""
    if not os.path.isfile(path):  # noqa: PTH113, since `Path.is_file` raises for a name that is too long.
        raise HijpError(f"There is no hijp {kind} at {path.parent}: {path.name} is missing. Check the path.")
    document = parse_json(read_limited(path), path)
    if not isinstance(document, dict) or document.pop("format", None) != f"hijp-{kind}":
        raise HijpError(f"{path} does not describe a hijp {kind}. Check the path.")
    check_version(path, (document.get if keep_version else document.pop)("version", None), version)
    if missing := [key for key in required if key not in document]:
        raise damaged(path, f"it has no {missing[0]!r}")
    return document


def read_limited(path: Path) -> bytes:
    """The content of a text file of ours, which is never larger than `MAX_JSON_BYTES`."""
    try:
        if path.stat().st_size > MAX_JSON_BYTES:
            raise HijpError(
                f"{path} is larger than {MAX_JSON_BYTES >> 20} MB, the most that hijp reads. Check the path."
            )
        return path.read_bytes()
    except OSError as error:
        raise HijpError(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from error


def parse_json(content: bytes | str, path: Path) -> Any:
    """JSON from the file at `path`, nested at most `MAX_JSON_DEPTH` deep."""
    try:
        level = [value := json.loads(content)]
    except (ValueError, RecursionError) as error:
        raise damaged(path, "it is nested too deeply" if isinstance(error, RecursionError) else str(error)) from error
    for _ in range(MAX_JSON_DEPTH + 1):
        parents = (node.values() if isinstance(node, dict) else node for node in level if isinstance(node, dict | list))
        if not (level := [child for parent in parents for child in parent]):
            return value
    raise damaged(path, f"it is nested more than {MAX_JSON_DEPTH} deep")


def checked(shape: Any, value: Any, path: Path) -> Any:
    """Parsed JSON as `shape`: a dataclass, a TypedDict or any other type that pydantic knows.

    No text passes for a number, and no declared number is NaN or infinite. Keys that `shape` lacks are dropped.
    """
    try:
        # Only pydantic's JSON mode is both strict and able to fill a dataclass, but it refuses undecodable file names.
        _adapter(shape).validate_json(json.dumps([value], ensure_ascii=False).encode(errors="replace"), strict=True)
        return _adapter(shape).validate_python([value])[0]
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"][1:]))[:200] or "its content"
        raise damaged(path, f"{place}: {first['msg'].removeprefix('Value error, ')}") from error


@cache
def _adapter(shape: Any) -> TypeAdapter:
    """A dataclass takes its config only from a type around it."""
    return TypeAdapter(list[shape], config=ConfigDict(allow_inf_nan=False))


def is_document(path: Path, kind: str) -> bool:
    """Whether hijp wrote this file as a document of this kind, even if it has been cut short since."""
    try:
        content = read_limited(path) if path.is_file() else b""
        if re.match(rb'\{\s*"format": "hijp-%b"' % kind.encode(), content):
            return True
        document = parse_json(content, path)
    except HijpError:
        return False
    return isinstance(document, dict) and document.get("format") == f"hijp-{kind}"


def check_version(path: Path, found: object, newest: int) -> None:
    """Refuse a file from a later release."""
    if type(found) is not int or found < 1:
        raise damaged(path, "it has no version number")
    if found > newest:
        raise HijpError(
            f"{path} has format version {found}, newer than this hijp reads (up to {newest}). Upgrade hijp."
        )


def damaged(path: Path, detail: str) -> HijpError:
    """The message for a file that is cut short or corrupt."""
    return HijpError(f"{path} is truncated or damaged ({detail}). Copy it again, or delete it and make it anew.")


def require_same_settings(folder: Path, stored: Mapping[str, Any], wanted: Mapping[str, Any]) -> None:
    """Refuse to resume work that was started with other settings, naming those that differ."""
    before, now = _flatten(stored), _flatten(json.loads(json.dumps(wanted)))
    changes = [
        f"{key} was {before.get(key)!r}, now {now.get(key)!r}"
        for key in sorted(before.keys() | now.keys())
        if before.get(key) != now.get(key)
    ]
    if changes:
        listed = "; ".join(changes[:4]) + (f"; and {len(changes) - 4} more" if len(changes) > 4 else "")
        raise HijpError(
            f"{folder} was started with other settings ({listed}). "
            "Repeat the original command, choose another --out, or pass --overwrite."
        )


def _flatten(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= _flatten(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {prefix + key: value}
    return flat
