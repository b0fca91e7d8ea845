"""Meta-World's scene with fewer triangles. The physics keeps a model of its own."""

import copy
from typing import Any

import numpy as np

from hijp.tasks.cube.meshes import coarsen, mesh_of
from hijp_rigs.cameras import mujoco

_FEW_FACES = 1000
_CELLS_ALONG_A_LINK, _OBJECT_CELL_M = 8, 0.004


def coarse_model(physics_model: Any) -> Any:
    """A copy in which the robot's meshes are coarse. The objects' meshes lose only what is smaller than a pixel."""
    model = copy.copy(physics_model)
    model.vis.quality.numslices, model.vis.quality.numstacks, model.vis.quality.numquads = 10, 4, 1
    on_robot = model.body_rootid[model.geom_bodyid] == model.body("hand").rootid
    robot_meshes = model.geom_dataid[on_robot & (model.geom_type == mujoco.mjtGeom.mjGEOM_MESH)]
    for mesh in np.flatnonzero(model.mesh_facenum > _FEW_FACES):
        length_m = np.ptp(mesh_of(model, mesh)[0], axis=0).max()
        coarsen(model, mesh, length_m / _CELLS_ALONG_A_LINK if mesh in robot_meshes else _OBJECT_CELL_M)
    return model
