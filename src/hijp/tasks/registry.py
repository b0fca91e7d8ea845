"""The tasks by name. Each is imported on first use, so that one task never needs another's simulator."""

import pkgutil

from hijp.core.errors import look_up
from hijp.tasks.base import Task

TASKS = {
    "tworoom": "hijp.tasks.tworoom.task:TwoRoom",
    "pusht": "hijp.tasks.pusht.task:PushT",
    "reacher": "hijp.tasks.reacher.task:Reacher",
    "cube": "hijp.tasks.cube.task:Cube",
}


def make_task(name: str, image_size: int = 64, quality: str = "fast") -> Task:
    """Make a task that draws `image_size` px frames, at `fast` quality or the published frames' `reference`."""
    return pkgutil.resolve_name(look_up(TASKS, name, "task"))(image_size, quality)
