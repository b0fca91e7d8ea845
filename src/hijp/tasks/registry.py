"""The tasks by name. Each is imported on first use, so that one task never needs another's simulator."""

import pkgutil

from hijp.core.errors import look_up
from hijp.core.plugins import own_class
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
        task = own_class(name, Task, "task", "hijp.GymTask or hijp.Task")(image_size, quality)
        task.name = name
        return task
    return pkgutil.resolve_name(look_up(TASKS, name, "task"))(image_size, quality)
