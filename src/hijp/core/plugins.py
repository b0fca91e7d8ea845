"""Classes that users write outside the package, and name as `module:Class`."""

import pkgutil
import sys
from pathlib import Path
from typing import Any

from hijp.core.errors import HijpError


def own_class(name: str, base: type, kind: str, public_base: str) -> Any:
    """Import a subclass of `base` from the Python path or the current folder."""
    if str(Path.cwd()) not in sys.path:
        sys.path.append(str(Path.cwd()))
    try:
        found = pkgutil.resolve_name(name)
    except (ImportError, AttributeError, ValueError) as error:
        raise HijpError(
            f"Cannot import the {kind} {name} ({error}). Run from its module's folder, or install it."
        ) from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise HijpError(f"{name} is not a {kind}. Derive it from {public_base}.")
    return found
