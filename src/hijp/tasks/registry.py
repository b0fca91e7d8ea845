"""The tasks by name. Each is imported on first use, so that one task never needs another's simulator."""

import pkgutil
import sys
from pathlib import Path

from hijp.core.errors import HijpError, look_up
from hijp.tasks.base import Task

TASKS = {
    "tworoom": "hijp.tasks.tworoom.task:TwoRoom",
    "pusht": "hijp.tasks.pusht.task:PushT",
    "reacher": "hijp.tasks.reacher.task:Reacher",
    "cube": "hijp.tasks.cube.task:Cube",
}


def make_task(name: str, image_size: int = 64, quality: str = "fast") -> Task:
    """Make a task that draws `image_size` px frames, at `fast` quality or the published frames' `reference`.

    `name` is a built-in task's, or `module:Class` for a `Task` of your own, installed or in the current folder.
    """
    if ":" in name:
        task = _own_task(name)(image_size, quality)
        task.name = name
        return task
    return pkgutil.resolve_name(look_up(TASKS, name, "task"))(image_size, quality)


def _own_task(name: str) -> type[Task]:
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        kind = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise HijpError(
            f"Cannot import the task {name} ({error}). Run from its module's folder, or install it."
        ) from error
    if not (isinstance(kind, type) and issubclass(kind, Task)):
        raise HijpError(f"{name} is not a task. Derive it from hijp.GymTask or hijp.Task.")
    return kind
