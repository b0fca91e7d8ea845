"""The tasks by name. Each is imported on first use, so that one task never needs another's simulator."""

import hashlib
import os
import pkgutil
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path

from hijp.core.plugins import installed_class, is_trusted, own_class, search_current_folder, untrusted
from hijp.tasks.base import Task

TASKS = {
    "tworoom": "hijp.tasks.tworoom.task:TwoRoom",
    "pusht": "hijp.tasks.pusht.task:PushT",
    "reacher": "hijp.tasks.reacher.task:Reacher",
    "cube": "hijp.tasks.cube.task:Cube",
}
"""Those with a shipped model, which suites run unless told otherwise."""

BUILT_IN_TASKS = TASKS | {
    "cube-single": "hijp.tasks.ogbench.task:CubeSingle",
    "cube-double": "hijp.tasks.ogbench.task:CubeDouble",
    "scene": "hijp.tasks.ogbench.task:Scene",
    "puzzle-3x3": "hijp.tasks.ogbench.task:Puzzle3x3",
}


def make_task(name: str, image_size: int = 64, quality: str = "fast") -> Task:
    """Make a task that draws `image_size` px frames, at `fast` quality or the published frames' `reference`.

    `name` is a built-in or installed task's, or `module:Class` for a `Task` of your own, which this imports from the
    Python path or the current folder.
    """
    if name in BUILT_IN_TASKS:
        return pkgutil.resolve_name(BUILT_IN_TASKS[name])(image_size, quality)
    path = name if ":" in name else installed_class(name, "task", BUILT_IN_TASKS)
    task = own_class(path, Task, "task", "hijp.GymTask or hijp.Task")(image_size, quality)
    task.name = name
    if mark := _mark(name):
        with suppress(OSError):
            mark.parent.mkdir(parents=True, exist_ok=True)
            mark.touch()
    return task


def stored_task(name: str, image_size: int, quality: str) -> Task:
    """`make_task` for a name that a model or a dataset gives. It must be trusted, or one that the user has named."""
    if not (is_trusted(name, "task") or ((mark := _mark(name)) and mark.exists())):
        raise untrusted(name, "task", "The model or its data")
    return make_task(name, image_size, quality)


def _mark(name: str) -> Path | None:
    """An empty file, which says that the user has named this class where it meant the same module as it does now."""
    search_current_folder()
    if ":" not in name or not (found := PathFinder.find_spec(name.partition(":")[0].partition(".")[0])):
        return None
    place = ascii([name, found.origin or list(found.submodule_search_locations or ())])
    cache = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser()
    return cache / "hijp" / "named-tasks" / hashlib.sha256(place.encode()).hexdigest()
