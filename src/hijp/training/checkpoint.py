"""The state that lets a run resume exactly, in one atomic file."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from torch import Tensor

from hijp.core.files import Count, check_version, checked, parse_json
from hijp.methods.base import Method
from hijp.model.folder import CHECKPOINT
from hijp.model.tensors import read_tensors, require_fit, write_tensors

VERSION = 1


@dataclass
class Tally:
    """How far a run has come, over all its stages."""

    steps_done: Count = 0
    steps_skipped: Count = 0
    """Those among the steps done that a stage left out, because it had stopped improving."""
    frames_encoded: Count = 0
    seconds: float = 0.0
    processor_seconds: float = 0.0
    log_bytes: Count = 0
    validation: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The latest report of each stage."""
    stages: dict[str, dict[str, int | float]] = field(default_factory=dict)
    """Each stage's part of the counts above."""

    def add(self, stage: str, **amounts: float) -> None:
        part = self.stages.setdefault(stage, {})
        for name, amount in amounts.items():
            setattr(self, name, getattr(self, name) + amount)
            part[name] = part.get(name, 0) + amount


def save_checkpoint(folder: Path, method: Method, optimiser_state: dict[str, Tensor], tally: Tally) -> None:
    tensors = {f"weights/{name}": each for name, each in method.state_dict().items()}
    tensors |= {f"optimiser/{name}": each for name, each in optimiser_state.items()}
    write_tensors(folder / CHECKPOINT, tensors, {"version": str(VERSION), "tally": json.dumps(asdict(tally))})


def load_checkpoint(folder: Path, method: Method) -> tuple[dict[str, Tensor], Tally]:
    """Put the saved weights into `method`, and return the optimiser's state and the tally."""
    path = folder / CHECKPOINT
    tensors, text = read_tensors(path)

    def part(prefix: str) -> dict[str, Tensor]:
        return {name.removeprefix(prefix): each for name, each in tensors.items() if name.startswith(prefix)}

    check_version(path, parse_json(text.get("version", "null"), path), VERSION)
    require_fit(part("weights/"), method.state_dict(), path)
    method.load_state_dict(part("weights/"))
    return part("optimiser/"), checked(Tally, parse_json(text.get("tally", "null"), path), path)
