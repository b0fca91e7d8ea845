"""Dragging Reacher's elbow and fingertip. Points are complex numbers from the picture's centre, in picture widths."""

import cmath
import math
from typing import Any

import numpy as np


def handles(model: Any, state: np.ndarray) -> dict[str, np.ndarray]:
    elbow, fingertip = np.cumsum(_links(model) * np.exp(1j * np.cumsum(state[:2])))
    points = {"elbow": elbow, "fingertip": fingertip}
    return {name: np.array([0.5 + point.real, 0.5 - point.imag]) for name, point in points.items()}


def drag(model: Any, state: np.ndarray, handle: str, place: np.ndarray) -> np.ndarray:
    """The elbow turns the whole arm. The fingertip bends it too, the way that it is bent already."""
    distance, direction = cmath.polar(complex(place[0] - 0.5, 0.5 - place[1]))
    if handle == "elbow":
        return np.array([direction, state[1], 0, 0])
    upper, lower = _links(model)
    bend = math.acos(np.clip((distance**2 - upper**2 - lower**2) / (2 * upper * lower), -1, 1))
    wrist = np.clip(math.copysign(max(bend, 1e-3), state[1]), *model.joint("wrist").range)
    return np.array([direction - cmath.phase(upper + cmath.rect(lower, wrist)), wrist, 0, 0])


def _links(model: Any) -> np.ndarray:
    """The lengths (2,) of the links, as the camera above the shoulder sees them."""
    camera = model.camera("fixed")
    width_m = 2 * (camera.pos[2] - model.body("arm").pos[2]) * math.tan(math.radians(camera.fovy[0]) / 2)
    return np.array([model.body(name).pos[0] for name in ("hand", "finger")]) / width_m
