"""Frames with OGBench's see-through arm: as the package draws them, or as a quicker sketch."""

import functools
from typing import Any

import cv2
import numpy as np

from hijp.core.images import resize
from hijp.tasks.camera import Camera
from hijp.tasks.cube.render import pictured_model
from hijp.tasks.cube.sketch import CAMERA, Sketch
from hijp.tasks.ogbench.layout import Layout
from hijp.tasks.ogbench.physics import shared_table

_ARM_OPACITY, _PAD_OPACITY = 0.1, 0.5
_FLOOR_BEHIND_ARM = 0.75


def draw_reference(layout: Layout, states: np.ndarray, size: int) -> np.ndarray:
    """States (B, S) as uint8 (B, size, size, 3), with OGBench's meshes, shadows and multisampling."""
    with (camera := _reference_camera(layout)).open(size):
        return np.stack([_drawn(camera, layout, state) for state in states])


def draw_fast(layout: Layout, states: np.ndarray, size: int) -> np.ndarray:
    """States (B, S) as uint8 (B, size, size, 3). The floor is added wherever nothing opaque was drawn."""
    sketch = _sketch(layout)
    frames = np.empty((len(states), size, size, 3), np.uint8)
    with sketch.open(size):
        for frame, state in zip(frames, states, strict=True):
            picture, floor = _drawn(sketch.camera, layout, state), sketch.floor(size)
            is_empty = cv2.inRange(picture, (0, 0, 0), (0, 0, 0))
            floor = cv2.copyTo(floor, is_empty, cv2.convertScaleAbs(floor, alpha=_FLOOR_BEHIND_ARM))
            cv2.add(picture, floor, picture, (sketch.camera.depths() == 1).view(np.uint8))
            frame[:] = resize(picture[None], size)[0]
    return frames


def _drawn(camera: Camera, layout: Layout, state: np.ndarray) -> np.ndarray:
    table = shared_table(layout)
    off, on = (table.env._colors[name] for name in ("red", "white" if layout.slides else "blue"))
    colours = [on if light else off for light in state[layout.light_columns]]
    for button, colour in enumerate(colours):
        camera.model.geom(f"btngeom_{button}").rgba = colour
    for slide, colour in zip(layout.slides, colours, strict=False):
        camera.model.material(f"{slide}_handle").rgba = colour
    return camera.draw(table.observed_qpos(state))


def _see_through_model(layout: Layout) -> Any:
    model = pictured_model(shared_table(layout).model, layout.cubes)
    for material in map(model.material, range(model.nmat)):
        if material.name.startswith("ur5e/"):
            material.rgba[3] = _PAD_OPACITY if material.name.endswith("pad_gray") else _ARM_OPACITY
    return model


@functools.cache
def _reference_camera(layout: Layout) -> Camera:
    return Camera(_see_through_model(layout), CAMERA)


@functools.cache
def _sketch(layout: Layout) -> Sketch:
    return Sketch(_see_through_model(layout))
