"""Cube's frames: as OGBench draws them, or a coarser arm over a stored picture of the floor."""

import copy
import functools
from typing import Any

import cv2
import numpy as np

from hijp.core.images import resize
from hijp.tasks.camera import Camera
from hijp.tasks.cube.physics import POSITIONS, shared_physics
from hijp.tasks.cube.sketch import CAMERA, HIDDEN_GROUP, Sketch

_GRIPPER_RGBA = (0.61, 0.28, 0.82, 1.0)


def draw_reference(states: np.ndarray, size: int) -> np.ndarray:
    """States (B, 41) as uint8 (B, size, size, 3), with OGBench's meshes, shadows and multisampling."""
    with (camera := _reference_camera()).open(size):
        return np.stack([camera.draw(shared_physics().observed_qpos(state)) for state in states])


def draw_fast(states: np.ndarray, size: int) -> np.ndarray:
    """States (B, 41) as uint8 (B, size, size, 3), drawn larger and then shrunk to smooth the edges."""
    sketch = _sketch()
    frames = np.empty((len(states), size, size, 3), np.uint8)
    with sketch.open(size):
        for frame, state in zip(frames, states, strict=True):
            solids, picture = sketch.camera.draw(state[:POSITIONS]), sketch.floor(size)
            # Every solid has some ambient light, so pure black is the empty space around them.
            cv2.copyTo(solids, cv2.bitwise_not(cv2.inRange(solids, (0, 0, 0), (0, 0, 0))), picture)
            frame[:] = resize(picture[None], size)[0]
    return frames


def pictured_model(model: Any, cubes: int = 1) -> Any:
    """A copy of the model as OGBench shows it to agents: a purple gripper, and no marker at any target."""
    model = copy.copy(model)
    for name in ("black", "pad_gray"):
        model.material(f"ur5e/robotiq/{name}").rgba = _GRIPPER_RGBA
    for cube in range(cubes):
        model.geom(f"target_object_{cube}").group = HIDDEN_GROUP
    return model


@functools.cache
def _reference_camera() -> Camera:
    return Camera(pictured_model(shared_physics().model), CAMERA)


@functools.cache
def _sketch() -> Sketch:
    return Sketch(pictured_model(shared_physics().model))
