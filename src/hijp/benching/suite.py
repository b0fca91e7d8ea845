"""A suite is a TOML file of up to 1 MB, with at most 2,000 rows, 100,000 cells and 200 included files.

| Key at the top | Meaning |
|---|---|
| `include`, `without` | Built-in suites or files to add, and the names of rows to leave out |
| `preset` | The preset of every row. Any key of a row may also stand here, and then applies to all rows |
| `[task.NAME]` | A task's `episodes`, `image_size`, `quality`, and training budget in `frames` |
| `[task.NAME.settings.PRESET]` | Settings of `hijp` on that task, which all methods with its encoder share |
| `[task.NAME.settings.PRESET.METHOD]` | Further settings of that method alone |
| `[slurm]` | `cpus`, `gpus`, `memory_gb`, `minutes`, `exclusive`, `partition`, `account`, `qos` and `constraint` |

| Key of a `[[row]]` | Meaning | Default |
|---|---|---|
| `method`, or `shipped = true` | What to run | required |
| `name` | The row's label | the method |
| `settings` | As in `hijp train --set`. `steps` replaces the shared budget | none |
| `planner`, `execute_chunks`, `protocols`, `split`, `episodes` | As in `hijp eval` | as there |
| `tasks`, `tiers`, `seeds` | What to run it on. Tables of success use the lowest seed | all, all, `[0]` |
| `search`, `search_episodes` | Marks a costly planner, which gets fewer problems, all held out | `false`, 50 |
| `tables` | Some of `success`, `traces`, `timing` and `ablations` | `["success"]` |
| `published` | A figure to print beside an ablation | none |

In the output folder, `bench.json` (`hijp-bench` 1) lists the cells, and `records/` holds their result records. `work/`
has the datasets, models and logs, and may be deleted.
"""

import re
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal

from hijp.benching.jobs import digest
from hijp.core.errors import HijpError, check_range, look_up
from hijp.core.settings import with_changes
from hijp.evaluation.evaluate import MAX_EPISODES
from hijp.evaluation.tiers import TIERS, tier_named
from hijp.tasks.registry import TASKS

SUITES = ("smoke", "success", "timing", "ablations", "all")
JOB_KINDS = ("collect", "train", "evaluate", "timing")
_BUILT_IN = Path(__file__).parent / "suites"
_MAX_BYTES, _MAX_ROWS, _MAX_DEPTH, _MAX_FILES = 1_000_000, 2000, 8, 200


@dataclass(frozen=True)
class Row:
    """A method and a planner."""

    name: str = ""
    method: str = ""
    planner: str = ""
    execute_chunks: int = 0
    shipped: bool = False
    search: bool = False
    tables: tuple[Literal["success", "traces", "timing", "ablations", "additions"], ...] = ("success",)
    tasks: tuple[str, ...] = tuple(TASKS)
    seeds: tuple[int, ...] = (0,)
    protocols: tuple[Literal["held-out", "paper"], ...] = ("held-out",)
    split: Literal["test", "validation"] = "test"
    tiers: tuple[str, ...] = tuple(TIERS)
    episodes: int = 200
    search_episodes: int = 50
    published: float = 0.0
    settings: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class TaskPlan:
    """One task's data and training budget. 0 stands for the task's own episodes, and for the frames of `hijp`."""

    episodes: int = 0
    frames: int = 0
    image_size: int = 64
    quality: Literal["fast", "reference"] = "fast"
    settings: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By preset. A setting that is named for a method is a table of that method's own."""


@dataclass(frozen=True)
class Resources:
    """What one job asks Slurm for."""

    cpus: int = 1
    gpus: int = 0
    memory_gb: int = 4
    minutes: int = 240
    exclusive: bool = False
    partition: str = ""
    account: str = ""
    qos: str = ""
    constraint: str = ""

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, str) and not re.fullmatch(r"[\w.,:+=@/&|*()\[\]-]*", value):
                raise HijpError(f"Slurm's {name} cannot be {value!r}. Leave out spaces, quotes and line breaks.")


@dataclass(frozen=True)
class Suite:
    name: str
    """A file's ends in a hash of its path, so that another with the same name is another suite."""
    preset: str
    rows: list[Row]
    tasks: dict[str, TaskPlan]
    resources: dict[str, Resources]
    """By kind of job."""


def read_suite(suite: str | Path) -> Suite:
    """A built-in suite by name, or a TOML file."""
    path, shared = _locate(str(suite), Path()), dict[str, Any]()
    try:
        rows = [_row(each) for each in _read(path, {}, shared, 0)]
        if not rows:
            raise HijpError("It has no row to run. Add a [[row]] with a method, or include another suite.")
        tasks = {name: with_changes(TaskPlan(), _table(plan, name)) for name, plan in shared.get("task", {}).items()}
        for name in tasks:
            look_up(dict.fromkeys([*TASKS, *(task for row in rows for task in row.tasks)]), name, "task")
        slurm = shared.get("slurm", {})
        common = {name: value for name, value in slurm.items() if name not in JOB_KINDS}
        resources = {
            kind: with_changes(Resources(exclusive=kind == "timing"), common | _table(slurm.get(kind, {}), kind))
            for kind in JOB_KINDS
        }
    except HijpError as error:
        raise HijpError(f"In the suite {suite}: {error}") from error
    name = path.stem if path.parent == _BUILT_IN else f"{path.stem}-{digest({'path': str(path.resolve())})[:6]}"
    return Suite(name, str(shared.get("preset", "cpu")), rows, tasks, resources)


def _locate(name: str, beside: Path) -> Path:
    if (beside / name).is_file():
        return beside / name
    if name not in (*SUITES, "budgets"):
        raise HijpError(f"There is no suite {name!r}. Give a TOML file, or one of: {', '.join(SUITES)}.")
    return _BUILT_IN / f"{name}.toml"


def _read(path: Path, overrides: Mapping[str, Any], shared: dict[str, Any], depth: int) -> list[dict[str, Any]]:
    """The rows of a file and of those it includes. What holds for the whole suite is merged into `shared`."""
    if depth > _MAX_DEPTH:
        raise HijpError(f"Includes nest more than {_MAX_DEPTH} deep at {path.name}. Does it include itself?")
    shared["files"] = shared.get("files", 0) + 1
    check_range("The number of included files", shared["files"], 1, _MAX_FILES)
    document = _parse(path)
    own = {"preset": document.pop("preset")} if "preset" in document else {}
    own |= {name: _table(document.pop(name, {}), name) for name in ("task", "slurm")}
    included, without, own_rows = (_listed(document.pop(name, [])) for name in ("include", "without", "row"))
    for name in document:
        look_up(dict.fromkeys(("include", "without", "preset", "task", "slurm", "row", *vars(Row()))), name, "key")
    defaults = document | dict(overrides)
    rows = []
    for name in included:
        rows += _read(_locate(str(name), path.parent), defaults, shared, depth + 1)
        check_range("The number of rows", len(rows) + len(own_rows), 0, _MAX_ROWS)
    check_range("The number of rows", len(own_rows), 0, _MAX_ROWS)
    for own_row in own_rows:
        row = defaults | _table(own_row, "row")
        if "tasks" in overrides:
            row["tasks"] = [task for task in _listed(row["tasks"]) if task in _listed(overrides["tasks"])]
        rows.append(row)
    for name in without:
        look_up({str(row.get("name")): row for row in rows}, str(name), "row")
    _merge(shared, own)
    return [row for row in rows if row.get("name") not in without]


def _parse(path: Path) -> dict[str, Any]:
    check_range(f"The size of {path.name} in bytes", path.stat().st_size, 0, _MAX_BYTES)
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise HijpError(f"{path.name} is not UTF-8 text. Save it again as UTF-8.") from error
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise HijpError(f'{path.name} is not valid TOML: {error}. Quote text with plain " marks.') from error


def _row(values: dict[str, Any]) -> Row:
    settings = _table(values.pop("settings", {}), "settings")
    lists = {each.name for each in fields(Row) if isinstance(each.default, tuple)} & values.keys()
    values |= {name: list(dict.fromkeys(map(str, _listed(values[name])))) for name in lists}
    row = with_changes(Row(settings=settings), {"name": values.get("method", "shipped")} | values)
    if bool(row.method) == row.shipped:
        raise HijpError(f"The row {row.name!r} needs either a method or shipped = true.")
    if not (row.seeds and row.tiers and row.protocols and row.tables):
        raise HijpError(f"The row {row.name!r} has an empty list of seeds, tiers, protocols or tables.")
    for name in ("episodes", "search_episodes"):
        check_range(name, getattr(row, name), 1, MAX_EPISODES)
    return replace(row, tiers=tuple(dict.fromkeys(tier_named(tier).name for tier in row.tiers)))


def _table(value: Any, name: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise HijpError(f"{name} takes a TOML table, not {value!r}. docs/bench.md has an example.")
    return value


def _listed(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _merge(into: dict[str, Any], changes: Mapping[str, Any]) -> None:
    for name, value in changes.items():
        if isinstance(value, dict) and isinstance(into.setdefault(name, {}), dict):
            _merge(into[name], value)
        else:
            into[name] = value
