"""Coarser triangle meshes, for frames too small to show the fine ones."""

from typing import Any

import numpy as np


def simplify(vertices: np.ndarray, faces: np.ndarray, cell_m: float) -> tuple[np.ndarray, np.ndarray]:
    """Merge the vertices (V, 3) within each cell of a grid, and keep those faces (F, 3) that still have three corners.

    A merged vertex goes to the point nearest the planes of its faces, so that edges stay sharp and tubes do not shrink.
    """
    vertices = vertices.astype(np.float64)
    cells = np.round(vertices / cell_m).astype(np.int64)
    cells -= cells.min(axis=0)
    _, cluster = np.unique(np.ravel_multi_index(tuple(cells.T), cells.max(axis=0) + 1), return_inverse=True)
    means = _sum_by(cluster, vertices) / np.bincount(cluster)[:, None]

    normals = face_normals(vertices, faces)
    planes = normals[:, :, None] * normals[:, None] / (np.linalg.norm(normals, axis=1)[:, None, None] + 1e-30)
    corners = cluster[faces]
    pulls = np.einsum("fij,fcj->fci", planes, vertices[faces] - means[corners])
    stiffness = _sum_by(corners.ravel(), np.repeat(planes, 3, axis=0), len(means))
    # A weak spring to the mean holds a vertex in the directions that its planes leave free.
    stiffness += (0.01 * np.trace(stiffness, axis1=1, axis2=2) + 1e-30)[:, None, None] * np.eye(3)
    shifts = np.linalg.solve(stiffness, _sum_by(corners.ravel(), pulls.reshape(-1, 3, 1), len(means)))[..., 0]

    corners = corners[(corners != np.roll(corners, 1, axis=1)).all(axis=1)]
    lowest_first = np.take_along_axis(corners, (corners.argmin(axis=1)[:, None] + np.arange(3)) % 3, axis=1)
    return means + shifts.clip(-cell_m / 2, cell_m / 2), np.unique(lowest_first, axis=0)


def face_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """The normal (F, 3) of each face, as long as twice its area."""
    first, second, third = vertices[faces].swapaxes(0, 1)
    return np.cross(second - first, third - first)


def corner_normals(vertices: np.ndarray, faces: np.ndarray) -> np.ndarray:
    """Unit normals (F, 3, 3) at each face's corners: smooth across gentle folds and sharp across the others."""
    normals = face_normals(vertices, faces)
    units = normals / (np.linalg.norm(normals, axis=1, keepdims=True) + 1e-30)
    touches = np.zeros((len(vertices), len(faces)), bool)
    touches[faces, np.arange(len(faces))[:, None]] = True
    smooth = (touches[faces] & (units @ units.T > 0.5)[:, None]) @ normals
    return smooth / (np.linalg.norm(smooth, axis=2, keepdims=True) + 1e-30)


def _sum_by(index: np.ndarray, values: np.ndarray, count: int = 0) -> np.ndarray:
    columns = [np.bincount(index, column, count) for column in values.reshape(len(values), -1).T]
    return np.stack(columns, axis=1).reshape(-1, *values.shape[1:])


def mesh_of(model: Any, mesh: int) -> tuple[np.ndarray, np.ndarray]:
    """Views of a mesh's vertices (V, 3) and faces (F, 3)."""
    vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
    return vertices, model.mesh_face[model.mesh_faceadr[mesh] :][: model.mesh_facenum[mesh]]


def coarsen(model: Any, mesh: int, cell_m: float) -> None:
    """Write a simpler mesh over the start of the old one's arrays, which spares compiling a second model."""
    old_vertices, old_faces = mesh_of(model, mesh)
    vertices, faces = simplify(old_vertices, old_faces, cell_m)
    normals = corner_normals(vertices, faces).reshape(-1, 3)
    if len(normals) > model.mesh_normalnum[mesh]:
        return  # It was simple already.
    old_vertices[: len(vertices)] = vertices
    old_faces[: len(faces)] = faces
    model.mesh_normal[model.mesh_normaladr[mesh] :][: len(normals)] = normals
    model.mesh_facenormal[model.mesh_faceadr[mesh] :][: len(faces)] = np.arange(len(normals)).reshape(-1, 3)
    model.mesh_facenum[mesh] = len(faces)
