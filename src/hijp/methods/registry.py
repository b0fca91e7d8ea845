"""The methods by name."""

from hijp.core.errors import look_up
from hijp.methods.base import Method
from hijp.methods.hijp import Hijp
from hijp.methods.hijp_plus import HijpPlus

METHODS: dict[str, type[Method]] = {method.name: method for method in (Hijp, HijpPlus)}


def method_named(name: str) -> type[Method]:
    return look_up(METHODS, name, "method")
