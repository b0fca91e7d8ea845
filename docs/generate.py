"""Write api.md, settings.md and formats.md from the code. A test fails when one is out of date.

python docs/generate.py
"""

import importlib
import inspect
import json
import re
import textwrap
from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import docstring_parser

import hijp
from hijp.core.settings import describe_type
from hijp.model.registry import METHODS

NOTICE = "<!-- Written by docs/generate.py. Change the code, and run that. -->"


def described(name: str, thing: Any, heading: str) -> Iterator[str]:
    text = docstring_parser.parse(thing.__doc__ or "", docstring_parser.Style.GOOGLE)
    function = vars(thing).get("__init__") if inspect.isclass(thing) else thing
    call = f"({_arguments(function)})" if inspect.isfunction(function) and not is_dataclass(thing) else ""
    if heading:
        yield f"{heading} `{name}`"
        if call:
            yield f"```text\n{textwrap.fill(name + call, 116, subsequent_indent='    ')}\n```"
        yield inspect.cleandoc(text.description or "")
        yield "\n".join(f"- `{each.arg_name}`: {_line(each.description)}" for each in text.params)
    else:
        yield f"- `{name}{call}`" + (f": {_line(text.short_description)}" if text.short_description else "")
        yield from (f"  - `{each.arg_name}`: {_line(each.description)}" for each in text.params)


def _arguments(function: Any) -> str:
    parameters = inspect.signature(function).parameters.values()
    bare = [own.replace(annotation=own.empty) for own in parameters if own.name not in ("self", "cls")]
    return str(inspect.Signature(bare))[1:-1]


def _line(text: str | None) -> str:
    return " ".join((text or "").split())


def members(kind: type) -> Iterator[str]:
    if is_dataclass(kind):
        yield f"- Fields: {', '.join(f'`{each.name}`' for each in fields(kind) if each.name[0] != '_')}"
    own = {}
    for base in reversed(kind.__mro__):
        is_listed_apart = base is not kind and getattr(hijp, base.__name__, None) is base
        for name, each in vars(base).items() if base.__module__.startswith("hijp") and not is_listed_apart else ():
            is_member = inspect.isfunction(each) or isinstance(each, property)
            if is_member and (name == "__call__" or name[0] != "_") and (each.__doc__ or name not in own):
                own[name] = each
    for name, each in own.items():
        yield from described(name, each, "")


def api() -> Iterator[str]:
    yield f"# API\n\n{NOTICE}"
    yield "Each command is one of these functions, and its flags are the arguments."
    things = {name: getattr(hijp, name) for name in hijp.__all__ if name[0] != "_"}
    for title, wanted in (("Functions", inspect.isfunction), ("Classes", inspect.isclass)):
        yield f"## {title}"
        for name, thing in things.items():
            if wanted(thing):
                yield from described(f"hijp.{name}", thing, "###")
                yield "\n".join(members(thing)) if inspect.isclass(thing) else ""


def settings() -> Iterator[str]:
    default = METHODS["hijp"].config_type()
    yield f"# Settings\n\n{NOTICE}"
    yield "`hijp train --set NAME=VALUE …` changes a setting, and `hijp inspect MODEL` lists a model's."
    yield "Those marked † do not change training: repeating a finished run's command with them just stores them."
    yield "## `recipe`"
    yield "This is the default method. A setting that is null [follows from the data](recipe.md#what-the-data-decides)."
    yield _settings_table(METHODS["recipe"].config_type())
    yield "## `hijp`"
    yield _settings_table(default)
    yield "## Baselines"
    rows = ["| Method | Settings that `hijp` lacks, or has other defaults for |", "|---|---|"]
    for name, method in METHODS.items():
        own = {key: value for key, value in vars(method.config_type()).items() if vars(default).get(key) != value}
        if own and name != "recipe":
            rows.append(f"| `{name}` | {_listed(own)} |")
    yield "\n".join(rows)


def _settings_table(default: Any) -> str:
    kind = type(default)
    classes = kind.__mro__[-2::-1]
    meanings = dict(re.findall(r"^    (\w+): .* = .*  # (.*)", "".join(map(inspect.getsource, classes)), re.M))
    rows = ["| Setting | Default | Takes | Meaning |", "|---|---|---|---|"]
    for each in fields(kind):
        takes = describe_type(each.type, True)
        mark = " †" * (each.name in kind.planner_settings)
        rows.append(
            f"| `{each.name}`{mark} | {_typed(getattr(default, each.name))} | {takes} | {meanings[each.name]} |"
        )
    return "\n".join(rows)


def _typed(value: Any) -> str:
    return ",".join(map(str, value)) if isinstance(value, tuple) else json.dumps(value).strip('"')


def _listed(values: dict[str, Any]) -> str:
    return " ".join(f"`{name}={_typed(value)}`" for name, value in values.items())


def formats() -> Iterator[str]:
    yield f"# File formats\n\n{NOTICE}"
    yield (
        "Each release opens the files of every earlier one, and refuses those of a later one. Nothing is unpickled.\n"
        "A JSON file begins with its `format` and `version`, and may hold 64 MB and nest 32 deep."
    )
    for title, path, name in (
        ("Dataset", "data.layout", "hijp-dataset"),
        ("Model", "model.store", "hijp-model"),
        ("Runtime", "exporting.runtime", "hijp-runtime"),
        ("ONNX file", "exporting.onnx", None),
        ("Result record", "results.record", "hijp-result"),
        ("Suite", "benching.suite", None),
    ):
        module = importlib.import_module(f"hijp.{path}")
        yield f"## {title}"
        if name:
            yield f"The format is `{name}`, version {getattr(module, 'hijp_runtime', module).VERSION}."
        yield module.__doc__


def pages() -> dict[Path, str]:
    folder = Path(__file__).parent
    return {
        folder / f"{each.__name__}.md": "\n\n".join(filter(None, map(str.strip, each()))) + "\n"
        for each in (api, settings, formats)
    }


if __name__ == "__main__":
    for page, content in pages().items():
        page.write_text(content, "utf-8")
