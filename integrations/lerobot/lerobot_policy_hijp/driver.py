"""hijp's controller on LeRobot's batches. It needs no part of LeRobot."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cv2
import hijp_runtime
import numpy as np
import torch
from torch import Tensor

STATE = "observation.state"


class Driver:
    """Steers every episode of a batch to one goal: the `goal` files by camera, or else the model's own."""

    def __init__(self, folder: Path, goal: Mapping[str, Path]) -> None:
        self._model = hijp_runtime.load(folder)
        self.facts = self._model.facts
        self._goal = {name: _read_picture(path) for name, path in goal.items()} or self._model.typical_goal
        if self._goal is None:
            raise ValueError(f"{folder} holds no goal. Pass --policy.goal, or train and export it again.")
        # The first call on a robot is then as quick as any, and a wrong goal is refused before the robot moves.
        self.controller, self._count = self._controller(1), 1

    def reset(self) -> None:
        self.controller.reset()

    def __call__(self, batch: Mapping[str, Any]) -> Tensor:
        """Actions (B, A), from pictures (B, 3, H, W) in 0 to 1 and readings (B, R) by their names in the dataset."""
        pictures = {name: _as_levels(_stream(batch, name)) for name in self.facts["cameras"] or _only_camera(batch)}
        if (count := len(next(iter(pictures.values())))) != self._count:
            self.controller, self._count = self._controller(count), count
        position = _stream(batch, STATE).numpy() if self.facts["position"] else None
        inputs = {each["name"]: _stream(batch, each["name"]).numpy() for each in self.facts["inputs"]}
        return torch.from_numpy(self.controller(pictures, position, inputs=inputs))

    def _controller(self, count: int) -> hijp_runtime.Controller:
        if isinstance(self._goal, np.ndarray):
            return self._model.controller(self._goal[None].repeat(count, 0))
        return self._model.controller({name: each[None].repeat(count, 0) for name, each in self._goal.items()})


def _stream(batch: Mapping[str, Any], name: str) -> Tensor:
    if name not in batch:
        given = ", ".join(each for each in batch if each.startswith("observation."))
        raise ValueError(f"The model reads {name}, but the observation holds {given}. Map one to it with --rename_map.")
    return batch[name].cpu()


def _only_camera(batch: Mapping[str, Any]) -> list[str]:
    if len(names := [each for each in batch if each.startswith("observation.image")]) != 1:
        raise ValueError(f"The model reads one unnamed camera, but the observation holds {len(names)}. Keep just one.")
    return names


def _as_levels(pictures: Tensor) -> np.ndarray:
    """(B, H, W, 3) uint8. OpenCV scales and rounds in one pass, which matters at 480 × 640."""
    return np.stack([cv2.merge([cv2.convertScaleAbs(plane, alpha=255) for plane in each]) for each in pictures.numpy()])


def _read_picture(path: Path) -> np.ndarray:
    if not Path(path).is_file() or (picture := cv2.imread(str(path))) is None:
        raise ValueError(f"Cannot read the goal {path}. Give a PNG or JPEG file.")
    return cv2.cvtColor(picture, cv2.COLOR_BGR2RGB)
