"""Loading a model, and planning from picture files."""

from pathlib import Path

import numpy as np

from hijp.core.images import read_image
from hijp.model.model import Model
from hijp.model.store import load_model
from hijp.planning.controller import Plan


def load(model: str | Path, device: str = "auto", *, method: str | None = None) -> Model:
    """Load a shipped model by its task's name, or the folder that `train` wrote, on `auto`, `cpu`, `cuda` or `mps`.

    No module is imported on a file's word. For a method of your own, import it first or pass `method="module:Class"`.
    """
    return load_model(model, device, method)


def plan(
    model: Model | str | Path,
    observation: np.ndarray | str | Path,
    goal: np.ndarray | str | Path,
    *,
    planner: str | None = None,
    position: np.ndarray | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Plan:
    """Plan once from an observation to a goal, each a picture file or a uint8 RGB array."""
    pictures = [each if isinstance(each, np.ndarray) else read_image(Path(each)) for each in (observation, goal)]
    loaded = model if isinstance(model, Model) else load(model, device)
    return loaded.plan(pictures[0], pictures[1], planner, position=position, seed=seed)
