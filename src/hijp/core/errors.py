"""The errors that a user can cause and remedy."""

import importlib
from collections.abc import Mapping
from types import ModuleType
from typing import TypeVar

T = TypeVar("T")


class HijpError(ValueError):
    """A fault in the user's input or surroundings. The message names the cause and the remedy."""


def look_up(table: Mapping[str, T], name: str, kind: str) -> T:
    """Return `table[name]`, or raise an error that lists the choices."""
    if name not in table:
        raise HijpError(f"Unknown {kind} {name!r}. Choose from: {', '.join(table)}.")
    return table[name]


def check_range(name: str, value: float, low: float, high: float) -> None:
    """Refuse a setting outside `low`..`high`, both included."""
    if not low <= value <= high:
        raise HijpError(f"{name} must be between {low:,} and {high:,}, not {value:,}.")


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or say which extra installs it."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise HijpError(
            f"This needs the package {error.name}. In a clone of hijp, run: pip install '.[{extra}]'"
        ) from error
