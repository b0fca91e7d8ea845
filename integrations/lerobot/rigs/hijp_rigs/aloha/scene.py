"""gym-aloha's scene with coarse meshes and fixed wrist cameras. The physics keeps a model of its own."""

import functools
from pathlib import Path
from typing import Any

import numpy as np

from hijp.tasks.cube.meshes import simplify
from hijp_rigs.cameras import Renderer, mujoco

_SUPERSAMPLING = 2
_ARM_CELL_MM, _FINGER_CELL_MM = 25.0, 8.0
_STL_FACE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
_RED, _GREEN, _WOOD = (1, 0, 0, 1), (0.1, 0.8, 0.2, 1), (0.5, 0.36, 0.2, 1)


@functools.cache
def shared_renderer(scene: Path, shape: tuple[int, int], recoloured: bool) -> Renderer:
    """Draws the scene of one XML file as pictures of one shape (H, W)."""
    model = _coarse_model(scene)
    for wrist in map(model.camera, ("left_wrist", "right_wrist")):
        _fix_to_wrist(wrist, model.body_pos[wrist.targetbodyid[0]])
    if recoloured:
        model.geom_rgba[(model.geom_rgba == _RED).all(1)] = _GREEN
        model.geom("table").rgba = _WOOD
    return Renderer(model, shape, _SUPERSAMPLING, shows_sites=False)


def _fix_to_wrist(camera: Any, target: np.ndarray) -> None:
    """As a real one is. gym-aloha's keep the world upright, and so spin round as they look straight down."""
    back = (camera.pos - target) / np.linalg.norm(camera.pos - target)
    right = np.array([0.0, -1, 0])
    mujoco.mju_mat2Quat(camera.quat, np.stack([right, np.cross(back, right), back], 1).ravel())
    camera.mode = mujoco.mjtCamLight.mjCAMLIGHT_FIXED


def _coarse_model(scene: Path) -> Any:
    spec = mujoco.MjSpec.from_file(str(scene))
    for mesh in spec.meshes:
        if mesh.name != "tabletop":
            corners = np.fromfile(scene.parent / mesh.file, _STL_FACE, offset=84)["corners"].reshape(-1, 3)
            cell_mm = _FINGER_CELL_MM if "finger" in mesh.name or "prop" in mesh.name else _ARM_CELL_MM
            vertices, faces = simplify(corners, np.arange(len(corners)).reshape(-1, 3), cell_mm)
            mesh.file, mesh.uservert, mesh.userface = "", vertices.ravel(), faces.ravel()
            mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL  # A coarse mesh may enclose no volume.
    return spec.compile()
