"""Cube's frames: as OGBench draws them, or a coarser arm over a stored picture of the floor."""

import copy
import functools
import itertools
from typing import Any

import cv2
import numpy as np

from hijp.tasks.camera import Camera
from hijp.tasks.cube.meshes import corner_normals, simplify
from hijp.tasks.cube.physics import POSITIONS, shared_physics
from hijp.tasks.gl import import_simulator

mujoco = import_simulator("mujoco")

_CAMERA = "front_pixels"
_GRIPPER_RGBA = (0.61, 0.28, 0.82, 1.0)
_HIDDEN_GROUP = 5
_SUPERSAMPLING = 2
_ARM_CELL_M = 0.02
_GRIPPER_CELL_M = 0.01
_SUBPIXEL_BITS = 4
_FLOOR_EFFECTS = [int(mujoco.mjtRndFlag.mjRND_SKYBOX), int(mujoco.mjtRndFlag.mjRND_SHADOW)]


def draw_reference(states: np.ndarray, size: int) -> np.ndarray:
    """States (B, 41) as uint8 (B, size, size, 3), with OGBench's meshes, shadows and multisampling."""
    camera = _reference_camera()
    frames = np.empty((len(states), size, size, 3), np.uint8)
    with camera.open(size):
        for frame, state in zip(frames, states, strict=True):
            camera.data.qpos = shared_physics().observed_qpos(state)
            frame[:] = camera.draw()
    return frames


def draw_fast(states: np.ndarray, size: int) -> np.ndarray:
    """States (B, 41) as uint8 (B, size, size, 3), drawn larger and then shrunk to smooth the edges."""
    camera, outlines = _fast_camera()
    large = size * _SUPERSAMPLING
    frames = np.empty((len(states), size, size, 3), np.uint8)
    lit, shaded = _floor(size)
    with camera.open(large):
        for frame, state in zip(frames, states, strict=True):
            camera.data.qpos = state[:POSITIONS]
            solids = camera.draw().copy()
            picture = cv2.copyTo(shaded, outlines.shadow(camera, large), lit.copy())
            # Every solid has some ambient light, so pure black is the empty space around them.
            cv2.copyTo(solids, cv2.bitwise_not(cv2.inRange(solids, (0, 0, 0), (0, 0, 0))), picture)
            frame[:] = cv2.resize(picture, (size, size), interpolation=cv2.INTER_AREA)
    return frames


class _Outlines:
    """The outermost points of each visible part, whose convex hull seen from above is that part's shadow."""

    def __init__(self, model: Any, geoms: np.ndarray) -> None:
        directions = np.array([way for way in itertools.product((-1, 0, 1), repeat=3) if any(way)], float)
        self._geoms = geoms
        self._points_m = np.empty((len(geoms), len(directions), 3))
        for points, geom in zip(self._points_m, geoms, strict=True):
            if model.geom_type[geom] == mujoco.mjtGeom.mjGEOM_BOX:
                vertices = directions * model.geom_size[geom]
            else:
                vertices = _mesh(model, model.geom_dataid[geom])[0]
            points[:] = vertices[(vertices @ directions.T).argmax(axis=0)]
        bodies = model.geom_bodyid[geoms]
        starts = [*np.unique(bodies, return_index=True)[1], len(bodies)]
        self._bodies = [slice(*ends) for ends in itertools.pairwise(starts)]

    def shadow(self, camera: Camera, size: int) -> np.ndarray:
        """A uint8 mask (size, size) of the floor under the pose last drawn. The light shines straight down."""
        turns = camera.data.geom_xmat[self._geoms].reshape(-1, 3, 3)
        points_m = self._points_m @ turns.swapaxes(1, 2) + camera.data.geom_xpos[self._geoms, None]
        points_m[..., 2] = 0
        pixels = (camera.project(points_m, size).clip(-4 * size, 4 * size) * 2**_SUBPIXEL_BITS).astype(np.int32)
        mask = np.zeros((size, size), np.uint8)
        for body in self._bodies:
            cv2.fillConvexPoly(mask, cv2.convexHull(pixels[body].reshape(-1, 2)), 1, shift=_SUBPIXEL_BITS)
        return mask


def _pictured_model() -> Any:
    """A copy of the model as OGBench shows it to agents: a purple gripper, and no marker at the target."""
    model = copy.copy(shared_physics().model)
    for name in ("black", "pad_gray"):
        model.material(f"ur5e/robotiq/{name}").rgba = _GRIPPER_RGBA
    model.geom("target_object_0").group = _HIDDEN_GROUP
    return model


@functools.cache
def _reference_camera() -> Camera:
    return Camera(_pictured_model(), _CAMERA)


@functools.cache
def _fast_camera() -> tuple[Camera, _Outlines]:
    """A camera that draws only the robot and the cube, on black."""
    model = _pictured_model()
    model.geom("floor").group = _HIDDEN_GROUP
    model.vis.quality.offsamples = 0
    model.vis.quality.shadowsize = 1024
    geoms = np.flatnonzero(model.geom_group < 3)
    outlines = _Outlines(model, geoms)
    for mesh in np.unique(model.geom_dataid[geoms]):
        if mesh >= 0:
            _coarsen(model, mesh, _GRIPPER_CELL_M if "robotiq" in model.mesh(mesh).name else _ARM_CELL_M)
    model.mesh_graphadr[:] = -1  # The collision hulls refer to the fine vertices.
    camera = Camera(model, _CAMERA)
    camera.scene.flags[_FLOOR_EFFECTS] = False
    return camera, outlines


@functools.lru_cache(maxsize=8)
def _floor(size: int) -> tuple[np.ndarray, np.ndarray]:
    """The empty scene of a `size` px frame, enlarged for supersampling: in the light, and in shadow."""
    camera = _fast_camera()[0]
    model = camera.model
    with camera.open(size):
        groups = model.geom_group.copy()
        try:
            model.geom_group[:] = _HIDDEN_GROUP
            model.geom("floor").group = 0
            camera.scene.flags[_FLOOR_EFFECTS] = True  # MuJoCo lights the floor more brightly when shadows are on.
            lit = camera.draw()
            model.light("global").active = False
            shaded = camera.draw()
        finally:
            model.light("global").active = True
            model.geom_group[:] = groups
            camera.scene.flags[_FLOOR_EFFECTS] = False
    lit, shaded = (picture.repeat(_SUPERSAMPLING, 0).repeat(_SUPERSAMPLING, 1) for picture in (lit, shaded))
    return lit, shaded


def _mesh(model: Any, mesh: int) -> tuple[np.ndarray, np.ndarray]:
    """Views of a mesh's vertices (V, 3) and faces (F, 3)."""
    vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
    return vertices, model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]


def _coarsen(model: Any, mesh: int, cell_m: float) -> None:
    """Write a simpler mesh over the start of the old one's arrays, which spares compiling a second model."""
    old_vertices, old_faces = _mesh(model, mesh)
    vertices, faces = simplify(old_vertices, old_faces, cell_m)
    normals = corner_normals(vertices, faces).reshape(-1, 3)
    if len(normals) > model.mesh_normalnum[mesh]:
        return  # It was simple already.
    old_vertices[: len(vertices)] = vertices
    old_faces[: len(faces)] = faces
    model.mesh_normal[model.mesh_normaladr[mesh] :][: len(normals)] = normals
    model.mesh_facenormal[model.mesh_faceadr[mesh] :][: len(faces)] = np.arange(len(normals)).reshape(-1, 3)
    model.mesh_facenum[mesh] = len(faces)
