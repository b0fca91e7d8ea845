"""gym-aloha's cameras, drawn small, with coarse meshes and no shadows. The physics has a model of its own."""

import atexit
import functools
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from hijp.tasks.cube.meshes import simplify
from hijp.tasks.gl import import_simulator

mujoco = import_simulator("mujoco")

_SUPERSAMPLING = 2
_ARM_CELL_MM, _FINGER_CELL_MM = 25.0, 8.0
_STL_FACE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
_RED, _GREEN, _WOOD = (1, 0, 0, 1), (0.1, 0.8, 0.2, 1), (0.5, 0.36, 0.2, 1)


class Cameras:
    """Draws the scene of one XML file as pictures of one shape (H, W)."""

    def __init__(self, scene: Path, shape: tuple[int, int], recoloured: bool) -> None:
        self._model = model = _coarse_model(scene)
        model.vis.quality.offsamples = model.vis.quality.shadowsize = 0
        for wrist in map(model.camera, ("left_wrist", "right_wrist")):
            _fix_to_wrist(wrist, model.body_pos[wrist.targetbodyid[0]])
        if recoloured:
            model.geom_rgba[(model.geom_rgba == _RED).all(1)] = _GREEN
            model.geom("table").rgba = _WOOD
        self._data, self._options, self._shape = mujoco.MjData(model), mujoco.MjvOption(), shape
        self._options.sitegroup[:] = 0
        large = model.vis.global_.offheight, model.vis.global_.offwidth = [_SUPERSAMPLING * side for side in shape]
        self._renderer = mujoco.Renderer(model, *large, max_geom=2 * model.ngeom)
        self._renderer.scene.flags[int(mujoco.mjtRndFlag.mjRND_SHADOW)] = False
        atexit.register(self._renderer.close)  # Before the libraries close the display.

    def draw(self, qpos: np.ndarray, camera: str) -> np.ndarray:
        """uint8 RGB."""
        self._data.qpos = qpos
        for place in (mujoco.mj_kinematics, mujoco.mj_comPos, mujoco.mj_camlight):
            place(self._model, self._data)
        self._renderer.update_scene(self._data, camera, self._options)
        return cv2.resize(self._renderer.render(), self._shape[::-1], interpolation=cv2.INTER_AREA)


shared_cameras = functools.cache(Cameras)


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
