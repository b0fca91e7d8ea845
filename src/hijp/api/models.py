"""Loading a model, and planning from picture files."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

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


Picture = np.ndarray | str | Path


def plan(
    model: Model | str | Path,
    observation: Picture | Mapping[str, Picture],
    goal: Picture | Mapping[str, Picture],
    *,
    planner: str | None = None,
    position: np.ndarray | None = None,
    inputs: Mapping[str, np.ndarray] | None = None,
    past_actions: np.ndarray | None = None,
    seed: int = 0,
    device: str = "auto",
) -> Plan:
    """Plan once, from one picture to another.

    Args:
        model: A model's folder, or a shipped model: tworoom, pusht, reacher or cube.
        observation: A picture of the present, as a file or a uint8 RGB array, or one for each camera by name.
        goal: A picture of the goal, likewise, or one of the model's labels. It may show only some of the cameras.
        planner: By default the model's own.
        position: The robot's position, for a model whose actions are relative to it.
        inputs: The robot's other readings by name, for a model that was trained with them.
        past_actions: The last actions executed, oldest first.
        seed: For planners that sample.
        device: `auto`, `cpu`, `cuda` or `mps`.
    """
    loaded = model
    if not isinstance(loaded, Model):
        loaded = load(loaded, device)
        loaded.use_graphs(False)  # Tracing would cost more than one plan saves.
    readings = {"position": position, "inputs": inputs, "past_actions": past_actions}
    is_label = isinstance(goal, str) and goal and loaded.goals and not os.path.isfile(goal)  # noqa: PTH113
    return loaded.plan(_read(observation), goal if is_label else _read(goal), planner, seed=seed, **readings)  # type: ignore[arg-type]


def _read(given: Any) -> Any:
    if isinstance(given, Mapping):
        return {camera: _read(picture) for camera, picture in given.items()}
    return read_image(Path(given)) if isinstance(given, str | os.PathLike) else given
