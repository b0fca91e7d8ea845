"""Classes that users write outside the package: installed as entry points, or named as `module:Class`."""

import inspect
import os
import pkgutil
import sys
from collections.abc import Mapping
from functools import reduce
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from hijp.core.errors import HijpError, look_up

TRUST = "HIJP_TRUST"
"""The environment variable that lists, with commas, the classes that a model or a dataset may name."""


def own_class(name: str, base: type, kind: str, public_base: str) -> Any:
    """Import a subclass of `base` from the Python path or the current folder. The user must have given the name."""
    search_current_folder()
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise HijpError(
            f"Cannot import the {kind} {name} ({error}). Run from its module's folder, or install it."
        ) from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise HijpError(f"{name} is not a {kind}. Derive it from {public_base}.")
    return found


def search_current_folder() -> None:
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))


def installed_class(name: str, kind: str, built_in: Mapping[str, Any]) -> str:
    """The `module:Class` of an entry point in the group `hijp.methods` or `hijp.tasks`."""
    return look_up({**dict.fromkeys(built_in, ""), **_installed(kind)}, name, kind)


def is_trusted(name: str, kind: str) -> bool:
    """Whether a file's word is enough to use this class: it is built in, installed, allowed or imported already."""
    if ":" not in name or name in map(str.strip, os.environ.get(TRUST, "").split(",")):
        return True
    module, _, attributes = name.partition(":")
    try:  # A plain `getattr` could make a lazy package import more.
        return isinstance(reduce(inspect.getattr_static, attributes.split("."), sys.modules[module]), type)
    except (KeyError, AttributeError):
        return name in _installed(kind).values()


def untrusted(name: str, kind: str, source: object) -> HijpError:
    return HijpError(
        f"{source} names the {kind} {name!r}, and hijp runs no code on a file's word. If you trust that code, "
        f"set the environment variable {TRUST} to that name, or in Python import its module first."
    )


def _installed(kind: str) -> dict[str, str]:
    return {point.name: f"{point.module}:{point.attr}" for point in entry_points(group=f"hijp.{kind}s")}
