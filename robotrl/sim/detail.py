"""Leaves out of a picture what it cannot show, since a CPU pays for every triangle and light."""

from collections.abc import Iterator
from contextlib import contextmanager

import mujoco
import numpy as np

_FEW_TRIANGLES = 2000  # a mesh with no more is left alone
_DIRECTIONAL = int(mujoco.mjtLightType.mjLIGHT_DIRECTIONAL)


def limit_quality(model: mujoco.MjModel) -> None:
    quality = model.vis.quality
    quality.shadowsize = min(quality.shadowsize, 1024)
    quality.offsamples = min(quality.offsamples, 4)
    quality.numslices = min(quality.numslices, 20)
    quality.numstacks = min(quality.numstacks, 10)


def keep_one_shadow(model: mujoco.MjModel, reach: float) -> None:
    """Each shadow draws the scene twice more. A fixed sun's is kept, `reach` metres around."""
    casting = np.flatnonzero(model.light_castshadow).tolist()
    for light in sorted(casting, key=lambda at: model.light_type[at] != _DIRECTIONAL)[1:]:
        model.light_castshadow[light] = False
    # On a height field, its own shadows come out as speckles.
    model.geom_castshadow[model.geom_type == int(mujoco.mjtGeom.mjGEOM_HFIELD)] = False
    if len(suns(model)):
        model.vis.map.shadowclip = reach / model.stat.extent


def suns(model: mujoco.MjModel) -> np.ndarray:
    """The lights that can move with the camera, so that a robot never outruns its shadow."""
    fixed = model.light_mode == int(mujoco.mjtCamLight.mjCAMLIGHT_FIXED)
    directional = model.light_type == _DIRECTIONAL
    return np.flatnonzero(fixed & directional & (model.light_bodyid == 0) & model.light_castshadow)


@contextmanager
def coarse_meshes(model: mujoco.MjModel, cell: float) -> Iterator[None]:
    """For as long as OpenGL takes to copy them, meshes lack the detail below `cell` metres."""
    arrays = model.mesh_facenum, model.mesh_face, model.mesh_facenormal, model.mesh_facetexcoord
    originals = [array.copy() for array in arrays]
    for mesh in np.flatnonzero(model.mesh_facenum > _FEW_TRIANGLES).tolist() if cell else ():
        _coarsen(model, mesh, cell)
    yield
    for array, original in zip(arrays, originals, strict=True):
        array[:] = original


def _coarsen(model: mujoco.MjModel, mesh: int, cell: float) -> None:
    """Merge the vertices in each cube, and drop the triangles that collapse. Normals stay."""
    vertices = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
    cubes = ((vertices - vertices.min(axis=0)) / cell).astype(np.int64)
    if cubes.max() >= 2**20:  # the mesh is far larger than the picture, and the keys would overflow
        return
    _, first, cube = np.unique(cubes @ (1, 2**20, 2**40), return_index=True, return_inverse=True)
    own = slice(start := model.mesh_faceadr[mesh], start + model.mesh_facenum[mesh])
    faces = model.mesh_face[own] = first[cube][model.mesh_face[own]]
    kept = (faces != np.roll(faces, 1, axis=1)).all(axis=1)
    model.mesh_facenum[mesh] = count = np.count_nonzero(kept)
    for corners in model.mesh_face, model.mesh_facenormal, model.mesh_facetexcoord:
        corners[start : start + count] = corners[own][kept]
