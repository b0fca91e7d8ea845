"""Modules that have moved. Importing an old path gives the very module at the new one."""

import importlib
import sys
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

_BASELINES = ("dino_wm", "gc_idm", "gcbc", "gciql", "gcivl", "intact", "lewm", "pldm", "values")
MOVED = {
    "hijp.methods.model": "hijp.model.model",
    "hijp.methods.store": "hijp.model.store",
    **{f"hijp.methods.{name}": f"hijp.methods.baselines.{name}" for name in _BASELINES},
}


class OldPaths(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MOVED else None

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = importlib.import_module(MOVED[module.__name__])
