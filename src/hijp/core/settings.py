"""Frozen dataclasses of settings, changed by name from Python values, JSON or `name=value` text."""

import math
import os
import types
from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from hijp.core.errors import HijpError, look_up

Settings = TypeVar("Settings")


def with_changes(settings: Settings, changes: Mapping[str, Any]) -> Settings:
    """A copy of the dataclass with these fields changed, each converted to its declared type."""
    instance: Any = settings
    hints = get_type_hints(type(instance))
    declared = {field.name: hints[field.name] for field in fields(instance)}
    converted = {}
    for name, value in changes.items():
        kind = look_up(declared, name, "setting")
        try:
            converted[name] = _convert(value, kind)
        except (ValueError, TypeError, KeyError, OverflowError) as error:
            raise HijpError(f"The setting {name} takes {_describe(kind)}, not {value!r}.") from error
    return replace(instance, **converted)


def _convert(value: Any, kind: Any) -> Any:
    if get_origin(kind) is tuple:
        parts = [part for part in value.split(",") if part] if isinstance(value, str) else value
        return tuple(_convert(part, get_args(kind)[0]) for part in parts)
    if get_origin(kind) is Literal:
        return {choice: choice for choice in get_args(kind)}[value]
    if kind is str:
        return os.fspath(value)
    if kind is bool:
        return {"true": True, "false": False}[str(value).lower()]
    number = float(value)
    if isinstance(value, bool) or not math.isfinite(number) or number < 0 or kind(number) != number:
        raise ValueError(value)
    return kind(number)


def _describe(kind: type | types.GenericAlias) -> str:
    if get_origin(kind) is tuple:
        part = get_args(kind)[0]
        return "numbers separated by commas" if part is int else f"a list, each {_describe(part)}"
    if get_origin(kind) is Literal:
        return " or ".join(get_args(kind))
    if kind is str:
        return "a name"
    return "true or false" if kind is bool else f"a {'whole ' if kind is int else ''}number from 0 up"
