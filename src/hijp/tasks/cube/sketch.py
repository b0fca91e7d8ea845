"""The parts of a quick picture of OGBench's table: coarse solids on black, a stored floor, and shadows as outlines."""

import functools
import itertools
from typing import Any

import cv2
import numpy as np

from hijp.tasks.camera import Camera
from hijp.tasks.cube.meshes import coarsen, mesh_of
from hijp.tasks.gl import import_simulator

mujoco = import_simulator("mujoco")

CAMERA = "front_pixels"
HIDDEN_GROUP = 5
SUPERSAMPLING = 2
_CELLS_M = {"ur5e/robotiq": 0.01, "ur5e": 0.02, "stop": 0.01, "window": 0.01}  # By how a mesh's name starts.
_SUBPIXEL_BITS = 4
_FLOOR_EFFECTS = [int(mujoco.mjtRndFlag.mjRND_SKYBOX), int(mujoco.mjtRndFlag.mjRND_SHADOW)]


class Sketch:
    """Takes over a model, whose meshes it coarsens."""

    def __init__(self, model: Any) -> None:
        model.geom("floor").group = HIDDEN_GROUP
        model.vis.quality.offsamples = 0
        model.vis.quality.shadowsize = 1024
        geoms = np.flatnonzero(model.geom_group < 3)
        is_box = model.geom_type[geoms] == mujoco.mjtGeom.mjGEOM_BOX
        self._outlines = _Outlines(model, geoms[is_box | (model.geom_dataid[geoms] >= 0)])
        for mesh in np.unique(model.geom_dataid[geoms]):
            if mesh >= 0 and (cell_m := _cell_m(model.mesh(mesh).name)):
                coarsen(model, mesh, cell_m)
        model.mesh_graphadr[:] = -1  # The collision hulls refer to the fine vertices.
        self.camera = Camera(model, CAMERA)
        self.camera.scene.flags[_FLOOR_EFFECTS] = False

    def floor(self, size: int) -> np.ndarray:
        """The floor of a `size` px frame, enlarged for supersampling, with the shadows of the pose last drawn."""
        lit, shaded = _empty_floor(self.camera, size)
        return cv2.copyTo(shaded, self._outlines.shadow(self.camera, size * SUPERSAMPLING), lit.copy())

    def open(self, size: int) -> Any:
        """Hold the camera for drawing the solids of `size` px frames."""
        _empty_floor(self.camera, size)
        return self.camera.open(size * SUPERSAMPLING)


def _cell_m(mesh_name: str) -> float | None:
    """None for a mesh that is to stay as it is, such as a drawer's thin walls."""
    return next((cell_m for start, cell_m in _CELLS_M.items() if mesh_name.startswith(start)), None)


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
                vertices = mesh_of(model, model.geom_dataid[geom])[0]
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


@functools.lru_cache(maxsize=8)
def _empty_floor(camera: Camera, size: int) -> tuple[np.ndarray, np.ndarray]:
    """The empty scene of a `size` px frame, enlarged for supersampling: in the light, and in shadow."""
    model = camera.model
    with camera.open(size):
        groups = model.geom_group.copy()
        try:
            model.geom_group[:] = HIDDEN_GROUP
            model.geom("floor").group = 0
            camera.scene.flags[_FLOOR_EFFECTS] = True  # MuJoCo lights the floor more brightly when shadows are on.
            lit = camera.draw(camera.data.qpos)
            model.light("global").active = False
            shaded = camera.draw(camera.data.qpos)
        finally:
            model.light("global").active = True
            model.geom_group[:] = groups
            camera.scene.flags[_FLOOR_EFFECTS] = False
    lit, shaded = (picture.repeat(SUPERSAMPLING, 0).repeat(SUPERSAMPLING, 1) for picture in (lit, shaded))
    return lit, shaded
