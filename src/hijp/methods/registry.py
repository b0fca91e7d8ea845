"""The methods by name."""

from hijp.core.errors import look_up
from hijp.methods.base import Method
from hijp.methods.hijp import Hijp

METHODS: dict[str, type[Method]] = {method.name: method for method in (Hijp,)}


def method_named(name: str) -> type[Method]:
    return look_up(METHODS, name, "method")
