"""Atomic files, versioned JSON, and output folders that never lose other work."""

import json
import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from hijp.core.errors import HijpError

_LOCK = ".lock"
_PARTIAL = ".partial"


def write_atomic(path: Path, content: bytes) -> None:
    """Replace `path` in one step. A crash or a full disk leaves the earlier file as it was."""
    partial = path.with_name(path.name + _PARTIAL)
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise write_error(path, error) from error
    finally:
        partial.unlink(missing_ok=True)


def write_error(path: Path, error: OSError) -> HijpError:
    """The message for a failed write, such as on a full disk."""
    return HijpError(
        f"Cannot write {path}: {error.strerror}. What was saved earlier is intact: "
        "fix the cause and repeat the command to resume."
    )


def write_document(path: Path, kind: str, version: int, body: Mapping[str, Any], indent: int | None = 1) -> None:
    """Write JSON that states its format and version."""
    document = {"format": f"hijp-{kind}", "version": version, **body}
    write_atomic(path, (json.dumps(document, indent=indent) + "\n").encode())


def read_document(path: Path, kind: str, version: int, required: Iterable[str] = ()) -> dict[str, Any]:
    """Read what `write_document` wrote, at `version` or earlier. Returns the body."""
    try:
        document = json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError) as error:
        raise HijpError(f"There is no hijp {kind} at {path.parent}: {path.name} is missing. Check the path.") from error
    except ValueError as error:
        raise damaged(path, str(error)) from error
    if not isinstance(document, dict) or document.pop("format", None) != f"hijp-{kind}":
        raise HijpError(f"{path} does not describe a hijp {kind}. Check the path.")
    if missing := [key for key in ("version", *required) if key not in document]:
        check_version(path, document.get("version", 0), version)
        raise damaged(path, f"it has no {missing[0]!r}")
    check_version(path, document.pop("version"), version)
    return document


def check_version(path: Path, found: int, newest: int) -> None:
    """Refuse a file from a later release."""
    if not isinstance(found, int) or found > newest:
        raise HijpError(
            f"{path} has format version {found}, newer than this hijp reads (up to {newest}). Upgrade hijp."
        )


def damaged(path: Path, detail: str) -> HijpError:
    """The message for a file that is cut short or corrupt."""
    return HijpError(f"{path} is truncated or damaged ({detail}). Copy it again, or make it anew with --overwrite.")


@contextmanager
def claim_folder(
    folder: Path, marker: str, own_files: Iterable[str], overwrite: bool, beside: str = ""
) -> Iterator[None]:
    """Lock an output folder, which must be empty or hold `marker` from an earlier run of the same kind.

    With `overwrite`, any folder will do. The files that match `own_files` are deleted, and no others.
    An entry named `beside` may be there too, and is left alone.
    """
    if folder.exists() and not folder.is_dir():
        raise HijpError(f"{folder} is a file. Give a folder for the output.")
    folder.mkdir(parents=True, exist_ok=True)
    names = {path.name for path in folder.iterdir()} - {beside}
    foreign = any(not name.startswith(".") and not name.endswith(_PARTIAL) for name in names)
    if foreign and not overwrite and not (folder / marker).exists():
        raise HijpError(f"{folder} already holds other files. Choose another --out, or pass --overwrite.")
    lock = FileLock(folder / _LOCK, timeout=0)
    try:
        lock.acquire()
    except Timeout as error:
        raise HijpError(f"Another process is writing to {folder}. Wait for it, or choose another --out.") from error
    try:
        if overwrite:
            for pattern in (*own_files, marker):
                for path in folder.glob(pattern):
                    path.unlink()
        yield
    finally:
        lock.release()


def require_unused(path: Path, overwrite: bool) -> None:
    """Refuse, before any work is done, to replace an output file."""
    if path.is_dir():
        raise HijpError(f"{path} is a folder. Give a file name for the output.")
    if path.exists() and not overwrite:
        raise HijpError(f"{path} already exists. Choose another name, or pass --overwrite.")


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
