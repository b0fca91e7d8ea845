"""The methods that train, by name."""

from hijp.core.plugins import installed_class, own_class
from hijp.methods.base import Method
from hijp.methods.baselines.dino_wm import DinoWm
from hijp.methods.baselines.gc_idm import GcIdm
from hijp.methods.baselines.gcbc import Gcbc
from hijp.methods.baselines.gciql import Gciql
from hijp.methods.baselines.gcivl import Gcivl
from hijp.methods.baselines.intact import Intact
from hijp.methods.baselines.lewm import Lewm
from hijp.methods.baselines.pldm import Pldm
from hijp.methods.hijp import Hijp
from hijp.model.legacy.hijp_plus import HijpPlus
from hijp.model.legacy.retired import refuse_training
from hijp.recipe.agent import Agent

DEFAULT_METHOD = Agent.name
METHODS: dict[str, type[Method]] = {
    method.name: method for method in (Agent, Hijp, Lewm, Pldm, DinoWm, Gcbc, Gciql, Gcivl, GcIdm, Intact)
}


def method_named(name: str) -> type[Method]:
    """A built-in or installed method, or as `module:Class` one of your own, which this imports."""
    if name == HijpPlus.name:
        refuse_training()
    if name in METHODS:
        return METHODS[name]
    path = name if ":" in name else installed_class(name, "method", METHODS)
    kind = own_class(path, Method, "method", "hijp.methods.base.Method")
    return type(kind.__name__, (kind,), {"name": name})
