"""The methods by name."""

from hijp.core.errors import look_up
from hijp.core.plugins import own_class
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
from hijp.methods.hijp_plus import HijpPlus

METHODS: dict[str, type[Method]] = {
    method.name: method for method in (Hijp, HijpPlus, Lewm, Pldm, DinoWm, Gcbc, Gciql, Gcivl, GcIdm, Intact)
}


def method_named(name: str) -> type[Method]:
    """A built-in method, or as `module:Class` one of your own, installed or in the current folder."""
    if ":" not in name:
        return look_up(METHODS, name, "method")
    kind = own_class(name, Method, "method", "hijp.methods.base.Method")
    return type(kind.__name__, (kind,), {"name": name})
