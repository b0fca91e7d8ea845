"""Describing the machine for result records."""

import os
import platform
import re
from pathlib import Path


def usable_cores() -> int:
    """The cores that this process may run on."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def describe_machine() -> dict[str, str | int]:
    """The processor, its usable cores and the system."""
    details = Path("/proc/cpuinfo")
    name = re.search(r"model name\s*: (.*)", details.read_text()) if details.exists() else None
    return {
        "processor": name[1] if name else platform.processor(),
        "cores": usable_cores(),
        "system": f"{platform.system()} {platform.machine()}",
    }
