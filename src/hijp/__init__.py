"""HIJP: controllers that reach a goal picture, learnt from offline video and actions.

Names are imported on first use, so `import hijp` loads neither torch nor a simulator.
"""

import importlib
import os
from typing import TYPE_CHECKING, Any

from hijp.core.errors import HijpError
from hijp.core.version import __version__

if TYPE_CHECKING:
    from hijp.api.demo import demo
    from hijp.api.export import export
    from hijp.api.inspection import inspect
    from hijp.api.models import load, plan
    from hijp.api.swm import SwmPolicy
    from hijp.api.training import train
    from hijp.benching.bench import bench
    from hijp.collection.collect import collect
    from hijp.data.dataset import Dataset, Episode, open_dataset
    from hijp.data.writer import DatasetWriter
    from hijp.evaluation.evaluate import evaluate
    from hijp.exporting.hdf5 import export_hdf5
    from hijp.importing.importer import import_dataset
    from hijp.model.model import Model
    from hijp.planning.controller import Controller, Plan
    from hijp.playing.play import play
    from hijp.reporting.report import report
    from hijp.results.record import load_record
    from hijp.results.tables import table
    from hijp.tasks.base import Simulator, Task
    from hijp.tasks.gym import GymTask
    from hijp.tasks.registry import make_task

# torch reads these when it is first imported. By default its threads spin for milliseconds while they wait, and so keep
# the thread that they wait for off a core that another program leaves free.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ |= {"OMP_WAIT_POLICY": "PASSIVE", "GOMP_SPINCOUNT": os.environ.get("GOMP_SPINCOUNT", "1000")}

_MODULES = {
    "api.demo": ("demo",),
    "api.export": ("export",),
    "api.inspection": ("inspect",),
    "api.models": ("load", "plan"),
    "api.swm": ("SwmPolicy",),
    "api.training": ("train",),
    "benching.bench": ("bench",),
    "collection.collect": ("collect",),
    "data.dataset": ("Dataset", "Episode", "open_dataset"),
    "data.writer": ("DatasetWriter",),
    "evaluation.evaluate": ("evaluate",),
    "exporting.hdf5": ("export_hdf5",),
    "importing.importer": ("import_dataset",),
    "model.model": ("Model",),
    "planning.controller": ("Controller", "Plan"),
    "playing.play": ("play",),
    "reporting.report": ("report",),
    "results.record": ("load_record",),
    "results.tables": ("table",),
    "tasks.base": ("Simulator", "Task"),
    "tasks.gym": ("GymTask",),
    "tasks.registry": ("make_task",),
}

__all__ = [
    "Controller", "Dataset", "DatasetWriter", "Episode", "GymTask", "HijpError", "Model", "Plan", "Simulator",
    "SwmPolicy", "Task", "__version__", "bench", "collect", "demo", "evaluate", "export", "export_hdf5",
    "import_dataset", "inspect", "load", "load_record", "make_task", "open_dataset", "plan", "play", "report", "table",
    "train",
]  # fmt: skip


def __getattr__(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(importlib.import_module(f"hijp.{module}"), name)
    raise AttributeError(f"module 'hijp' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
