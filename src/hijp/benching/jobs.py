"""A suite's jobs. Each has an identity that covers its settings and those of the jobs it needs."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from hijp.core.errors import HijpError
from hijp.data.layout import Metadata
from hijp.model.store import is_trained
from hijp.results.cells import RECORDS, WORK


def digest(identity: Mapping[str, Any]) -> str:
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:12]


@dataclass(frozen=True, eq=False)
class Job:
    """`kind` is collect, train, evaluate or timing. A job needs its data first, and then its model."""

    kind: str
    task: str
    label: str
    identity: dict[str, Any]
    needs: tuple["Job", ...] = ()

    @cached_property
    def name(self) -> str:
        """Safe as a file's name on any system."""
        words = "".join(each if each.isascii() and each.isalnum() else "-" for each in f"{self.task} {self.label}")
        return f"{words[:80]}-{digest(self.identity)}"

    @property
    def output(self) -> Path:
        """Relative to the bench folder."""
        if self.kind in ("collect", "train"):
            return Path(WORK, "data" if self.kind == "collect" else "models", self.name)
        return Path(RECORDS, f"{self.name}.json")

    def log(self, folder: Path) -> Path:
        return folder / WORK / "logs" / f"{self.name}.log"

    def is_done(self, folder: Path) -> bool:
        path = folder / self.output
        try:
            if self.kind == "collect":
                return Metadata.load(path).complete
            if self.kind == "train":
                return is_trained(path)
        except HijpError:
            return False
        return path.exists()


@dataclass(frozen=True)
class Setting:
    """Where and how jobs run. None of it is part of their identity."""

    folder: Path
    demos: Path | None
    device: str
    preset: str
