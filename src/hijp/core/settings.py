"""Frozen dataclasses of settings, changed by name from Python values, JSON or `name=value` text."""

import inspect
import json
import os
import reprlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import fields, is_dataclass, replace
from functools import cache
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from pydantic import ConfigDict, Field, TypeAdapter
from pydantic.fields import FieldInfo

from hijp.core.errors import HijpError, look_up

Settings = TypeVar("Settings")
_RULES = ConfigDict(allow_inf_nan=False, arbitrary_types_allowed=True, extra="forbid")


def between(low: float, high: float) -> FieldInfo:
    """For a setting's type, as in `Annotated[int, between(1, 64)]`. Both ends are allowed."""
    return Field(ge=low, le=high, description=f"between {low:,} and {high:,}")


def with_changes(settings: Settings, changes: Mapping[str, Any]) -> Settings:
    """A copy of the dataclass with these fields changed, each converted to its declared type.

    A field that is a dataclass itself takes a mapping of changes, or one change as `field.name`.
    """
    instance: Any = settings
    declared, converted = _declared(type(instance)), dict[str, Any]()
    for name, value in changes.items():
        if "." in str(name):
            name, rest = name.split(".", 1)
            value = {rest: value}
        kind = look_up(declared, name, "setting")
        if is_dataclass(inner := converted.get(name, getattr(instance, name))) and isinstance(value, Mapping):
            converted[name] = with_changes(inner, value)
        else:
            converted[name] = _convert(name, value, kind, _is_built_in(type(instance), name))
    return replace(instance, **converted)


def _is_built_in(owner: type, name: str) -> bool:
    """Whether hijp declares this setting, and not a user's class. No built-in setting is negative."""
    return next(each for each in owner.__mro__ if name in inspect.get_annotations(each)).__module__.startswith("hijp.")


def _declared(owner: type) -> dict[str, Any]:
    hints = get_type_hints(owner, include_extras=True)
    return {field.name: hints[field.name] for field in fields(owner) if field.init}


@cache
def _adapter(kind: Any) -> TypeAdapter:
    return TypeAdapter(list[kind], config=_RULES)


def _convert(name: str, value: Any, kind: Any, from_zero: bool) -> Any:
    for reading in _readings(os.fspath(value) if isinstance(value, os.PathLike) else value):
        with suppress(ValueError, OverflowError, RecursionError):
            (result,) = _adapter(kind).validate_python([reading])
            numbers = [each for each in leaves(result) if type(each) in (int, float)]
            # pydantic would count True as 1.
            took_truth_for_number = bool in map(type, leaves(reading)) and bool not in map(type, leaves(result))
            if not took_truth_for_number and (not from_zero or all(0 <= each < 2**63 for each in numbers)):
                return result
    raise HijpError(f"The setting {name} takes {describe_type(kind, from_zero)}, not {reprlib.repr(value)}.")


def _readings(value: Any) -> Iterator[Any]:
    """What a value may mean. Text may be None, itself, JSON, or a list with commas."""
    if isinstance(value, str) and value.lower() in ("none", "null"):
        yield None
    yield value
    if isinstance(value, str):
        with suppress(ValueError, RecursionError):
            yield json.loads(value)
        yield [part for part in value.split(",") if part]


def leaves(value: Any) -> list[Any]:
    """The plain values in nested mappings, lists and tuples."""
    if isinstance(value, Mapping | list | tuple):
        return [leaf for part in (value.values() if isinstance(value, Mapping) else value) for leaf in leaves(part)]
    return [value]


def describe_type(kind: Any, from_zero: bool) -> str:
    """The values that a setting of this type takes, in words."""
    if get_origin(kind) is Annotated:
        base, *rules = get_args(kind)
        limits = [rule.description for rule in rules if isinstance(rule, FieldInfo) and rule.description]
        return " ".join([describe_type(base, from_zero and not limits), *limits])
    parts = [describe_type(part, from_zero) for part in get_args(kind) if part is not ...]
    if get_origin(kind) in (tuple, list):
        return f"a list separated by commas, each {' or '.join(dict.fromkeys(parts))}"
    if get_origin(kind) is Literal:
        return " or ".join(map(str, get_args(kind)))
    if type(None) in get_args(kind):
        return " or ".join(parts)
    least = " from 0 up" if from_zero else ""
    words = {str: "a name", bool: "true or false", int: f"a whole number{least}", float: f"a number{least}"}
    return "none" if kind is type(None) else words.get(kind, str(kind))
