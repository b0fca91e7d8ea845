"""Flags from an API function: its signature gives their names, types and defaults, and its docstring their help."""

import inspect
import itertools
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, make_dataclass
from functools import partial
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

import docstring_parser
import numpy as np
import tyro
from tyro.conf import DisallowNone, FlagCreatePairsOff, Positional, UseAppendAction, arg

from hijp.core.errors import HijpError

_SPELLINGS = {"settings": "set", "tasks": "task", "methods": "method", "seeds": "seed"}
_TABLES = ("past_actions",)
"""The arrays with two axes."""


@dataclass(frozen=True)
class _Form:
    """How an argument is typed: what tyro reads, and how that and the flag's name become the argument."""

    typed: Any
    metavar: str | None = None
    convert: Callable[[Any, str], Any] = lambda value, flag: value


def parse(
    function: Callable[..., Any], words: Sequence[str], prog: str, summary: str, switches: Mapping[str, str]
) -> dict[str, Any]:
    """The keyword arguments that `words` give `function`, and whether each of the command's own `switches` is on.

    The first argument is positional, unless it has a default.
    """
    parameters, hints = inspect.signature(function).parameters, get_type_hints(function)
    docstring = docstring_parser.parse(function.__doc__ or "", docstring_parser.DocstringStyle.GOOGLE)
    helps = {argument.arg_name: argument.description or "" for argument in docstring.params}
    flags = {name: "--" + _SPELLINGS.get(name, name).replace("_", "-") for name in parameters}

    def plain(text: str) -> str:
        named = dict(list(flags.items())[1:])
        return re.sub("`(.*?)`", lambda match: named.get(match[1], match[1]), " ".join(text.split()))

    forms, fields = dict[str, _Form](), list[Any]()
    for name, parameter in parameters.items():
        default = parameter.default
        positional = default is parameter.empty and not fields
        forms[name] = form = _form(name, hints[name], positional)
        if form.convert is _pictures:
            words = _one_pair_a_flag(words, flags[name])
        shown = arg(name=_SPELLINGS.get(name), metavar=name.upper() if positional else form.metavar)
        typed: Any = Annotated[form.typed, shown, arg(help=plain(helps.get(name, "")))]
        if get_origin(form.typed) is Annotated:  # A flag that may be repeated starts with no values.
            hint = "(required)" if default is parameter.empty else ""
            fields.append((name, Annotated[typed, arg(help_behavior_hint=hint)], field(default=())))
        elif default is parameter.empty:
            fields.append((name, Annotated[typed, Positional] if positional else typed, field()))
        else:
            default = ",".join(map(str, default)) or None if isinstance(default, tuple) else default
            default = str(default) if form.typed == str | None and default is not None else default
            hint = "" if default is None or default is False else f"(default: {default})"
            fields.append((name, Annotated[typed, arg(help_behavior_hint=hint)], field(default=default)))
    for name, text in switches.items():
        fields.append((name, Annotated[bool, arg(help=text, help_behavior_hint="")], field(default=False)))
    given: Any = tyro.cli(
        make_dataclass("Flags", fields, kw_only=True),
        prog=prog,
        description="\n\n".join(filter(None, [summary, plain(docstring.long_description or "")])),
        args=words,
        config=(FlagCreatePairsOff, DisallowNone),
    )
    options = {}
    for name, value in vars(given).items():
        if value is not None and value != ():
            options[name] = forms[name].convert(value, flags[name]) if name in forms else value
        elif (default := parameters[name].default) is not inspect.Parameter.empty:
            options[name] = default
        else:
            raise HijpError(f"{flags[name]} is missing. See {prog} --help.")
    return options


def _form(name: str, hint: Any, positional: bool) -> _Form:
    """The simplest way to type what a hint allows."""
    kinds = _kinds(hint)
    if mapping := kinds.get(Mapping) or kinds.get(dict):
        if Path in kinds:
            return _Form(UseAppendAction[tuple[str, ...]], "[CAMERA=]FILE", _pictures)
        if str in kinds:
            return _Form(UseAppendAction[tuple[list[str], ...]], "[NAME=]VALUE", _joined)
        numeric = np.ndarray in _kinds(get_args(mapping)[1])
        metavar = "NAME=1,2,3" if numeric else "NAME=VALUE"
        return _Form(UseAppendAction[tuple[list[str], ...]], metavar, _named_numbers if numeric else _named_texts)
    if positional and Sequence in kinds:
        return _Form(list[str], convert=lambda words, flag: words[0] if len(words) == 1 else words)
    if Path in kinds:
        return _Form(str | None, "PATH", lambda text, flag: text if str in kinds else Path(text))
    if str in kinds and int in kinds:
        return _Form(str | None, "STR", lambda text, flag: int(text) if str(text).isdecimal() else text)
    if np.ndarray in kinds:
        return _Form(list[str] | None, *(("1,2,3 ...", _rows) if name in _TABLES else ("FLOAT ...", _vector)))
    if str not in kinds and (listed := kinds.get(Sequence) or kinds.get(Iterable)):
        return _Form(str | None, "A,B", partial(_listed, whole=get_args(listed) == (int,)))
    (scalar,) = [str] if str in kinds else kinds
    return _Form(scalar if scalar is bool else scalar | None, None if scalar is bool else scalar.__name__.upper())


def _kinds(hint: Any) -> dict[Any, Any]:
    """A union's members but None, by their class."""
    members = get_args(hint) if get_origin(hint) in (Union, UnionType) else [hint]
    return {get_origin(member) or member: member for member in members if member is not NoneType}


def _one_pair_a_flag(words: Sequence[str], flag: str) -> list[str]:
    """`--goal a=1 b=2` as `--goal a=1 --goal b=2`. A flag that took any number of words would take the model too."""
    spread: list[str] = []
    for word in words:
        if spread[-2:-1] == [flag] and "=" in spread[-1] and "=" in word and not word.startswith("-"):
            spread.append(flag)
        spread.append(word)
    return spread


def _pictures(words: Sequence[str], flag: str) -> str | dict[str, str]:
    if all("=" not in word or Path(word).exists() for word in words):
        return words[-1]
    return _named_texts([words], flag, "one FILE or CAMERA=FILE pairs")


def _joined(groups: Iterable[Sequence[str]], flag: str) -> str:
    return " ".join(itertools.chain(*groups))


def _named_texts(groups: Iterable[Sequence[str]], flag: str, form: str = "NAME=VALUE") -> dict[str, str]:
    pairs = [text.partition("=") for text in itertools.chain(*groups)]
    if bare := [name for name, equals, _ in pairs if not equals]:
        raise HijpError(f"{flag} takes {form}, not {bare[0]!r}.")
    return {name: value for name, _, value in pairs}


def _named_numbers(groups: Iterable[Sequence[str]], flag: str) -> dict[str, np.ndarray]:
    return {name: _vector([text], flag) for name, text in _named_texts(groups, flag, "NAME=1,2,3").items()}


def _vector(words: Sequence[str], flag: str) -> np.ndarray:
    try:
        return np.array([float(number) for number in _listed(",".join(words), flag)])
    except ValueError as error:
        raise HijpError(f"{flag} takes numbers, not {' '.join(words)!r}.") from error


def _rows(words: Sequence[str], flag: str) -> np.ndarray:
    rows = [_vector([word], flag) for word in words]
    if len(set(map(len, rows))) != 1:
        raise HijpError(f"{flag} takes rows of one length, as in 1,2,3 4,5,6.")
    return np.array(rows)


def _listed(text: str, flag: str, whole: bool = False) -> list[Any]:
    items = text.replace(",", " ").split()
    if whole and not all(item.isdecimal() for item in items):
        raise HijpError(f"{flag} takes whole numbers separated by commas, not {text!r}.")
    return list(map(int, items)) if whole else items
