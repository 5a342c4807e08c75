"""The cliff tasks' scenery: sky, sea, rock and road paint. None of it is simulated."""

from typing import TYPE_CHECKING, NamedTuple

import mujoco
import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SEA_LEVEL = -32.0
Colour = tuple[float, float, float]
_WHITE, _BLACK, _YELLOW, _RED = (
    (0.95, 0.95, 0.92),
    (0.1, 0.1, 0.1),
    (1, 0.78, 0.2),
    (0.9, 0.25, 0.15),
)
_ASPHALT, _GRASS, _FOAM = (0.3, 0.31, 0.34), (0.42, 0.6, 0.28), (0.62, 0.84, 0.88)
_WATER = (0.22, 0.42, 0.62)
_STRATA = [
    (0.84, 0.68, 0.5),
    (0.76, 0.55, 0.39),
    (0.86, 0.72, 0.55),
    (0.68, 0.5, 0.38),
    (0.5, 0.42, 0.37),
]


class Road(NamedTuple):
    """Points a metre apart, and the unit direction at each, as complex numbers."""

    centre: np.ndarray
    direction: np.ndarray
    width: float

    def beside(self, left: float) -> np.ndarray:
        return self.centre + 1j * left * self.direction


def add_cliff_road(spec: mujoco.MjSpec, road: Road) -> None:
    """The road on its ridge of rock, in a sea with some stacks."""
    random = np.random.default_rng(0)
    _add_sky_and_sea(spec, road.centre.mean())
    half = road.width / 2
    _add_mesh(spec, _strip(road, half, -half, 0), _ASPHALT)
    lines = [
        _strip(road, side * half - 0.25 * side + 0.07, side * half - 0.25 * side - 0.07, 0.015)
        for side in (1, -1)
    ]
    _add_mesh(spec, np.concatenate(lines), _WHITE)
    dashes = _strip(road, 0.07, -0.07, 0.015)
    _add_mesh(spec, dashes[np.arange(len(dashes)) % 5 < 2], _YELLOW)

    # The rim runs anticlockwise: out along the right edge, and back along the left.
    coarse = np.unique(np.r_[: len(road.centre) : 2, len(road.centre) - 1])
    right, left = road.beside(-half)[coarse], road.beside(half)[coarse][::-1]
    ends = np.linspace(0, 1, 4)[1:-1]
    far, near = right[-1] + (left[0] - right[-1]) * ends, left[-1] + (right[0] - left[-1]) * ends
    faces = [_rock_faces(np.concatenate([right, far, left, near]), 0, 0.3, random)]
    caps = []
    for place in road.centre[0] + random.uniform(-40, 300, 16) + 1j * random.uniform(-130, 130, 16):
        if np.abs(road.centre - place).min() > 32:
            rim = place + random.uniform(4, 9) * random.uniform(0.8, 1.2, 9) * np.exp(
                2j * np.pi * np.arange(9) / 9
            )
            top = random.uniform(-18, 4)
            faces.append(_rock_faces(rim, top, 0.9, random))
            caps.append(
                _quads(
                    np.stack(
                        [_points(np.full(10, place), top + 1.5), _points(np.r_[rim, rim[0]], top)]
                    )
                )
            )
    for layer, colour in enumerate([*_STRATA, _FOAM]):
        _add_mesh(spec, np.concatenate([rock[layer] for rock in faces]), colour, 0.22)
    _add_mesh(spec, np.concatenate(caps), _GRASS)


def add_finish_line(spec: mujoco.MjSpec, road: Road, metre: int) -> None:
    """A chequered band across the road, under a chequered gantry."""
    turn = np.angle(road.direction[metre]) / 2
    frame = spec.worldbody.add_frame(
        pos=_points(road.centre[metre], 0), quat=[np.cos(turn), 0, 0, np.sin(turn)]
    )
    tile = road.width / 24
    boxes = [((0, side * (road.width / 2 - 0.1), 2.5), (0.1, 0.1, 2.5), _RED) for side in (1, -1)]
    for across, along in np.ndindex(12, 2):
        y, colour = (2 * across - 11) * tile, _WHITE if (across + along) % 2 else _BLACK
        boxes.append(((2 * along * tile, y, 0.01), (tile, tile, 0.015), colour))
        boxes.append(((0, y, 4.4 + 2 * along * tile), (0.05, tile, tile), colour))
    for pos, size, colour in boxes:
        box = _add_geom(spec, colour, 0.2, type=mujoco.mjtGeom.mjGEOM_BOX, pos=pos, size=size)
        box.set_frame(frame)


def add_target_zone(spec: mujoco.MjSpec, road: Road, depth: float) -> None:
    """Green paint on the last metres of a straight road, and a red line at its end."""
    for length, height, colour in (depth, 0.02, (0.3, 0.72, 0.42)), (0.2, 0.03, _RED):
        pos, size = (road.centre[-1].real - length / 2, 0, 0), (length / 2, road.width / 2, height)
        _add_geom(spec, colour, 0, type=mujoco.mjtGeom.mjGEOM_BOX, pos=pos, size=size)


def add_wet_patches(spec: mujoco.MjSpec, road: Road, wet: np.ndarray) -> None:
    """Water on the metres where `wet` is true. It lies under the road's paint."""
    half = road.width / 2 - 0.05
    _add_mesh(spec, _strip(road, half, -half, 0.007)[wet[:-1]], _WATER, 0.15)


def draw_wet_patches(axes: "Axes", road: Road, wet: np.ndarray) -> None:
    for patch in np.ma.clump_masked(np.ma.masked_where(wet, wet)):
        left, right = road.beside(road.width / 2)[patch], road.beside(-road.width / 2)[patch]
        outline = np.concatenate([left, right[::-1]])
        axes.fill(outline.real, outline.imag, color=_WATER, alpha=0.5, lw=0)


def draw_map(axes: "Axes", road: Road, finish: int) -> None:
    left, right = road.beside(road.width / 2), road.beside(-road.width / 2)
    outline, line = np.concatenate([left, right[::-1]]), np.array([left[finish], right[finish]])
    axes.set_facecolor("#dcecf5")
    axes.fill(outline.real, outline.imag, color="white", ec="#8a8f98", lw=0.6)
    axes.plot(line.real, line.imag, color="black", lw=2)


def _add_sky_and_sea(spec: mujoco.MjSpec, middle: complex) -> None:
    # A dome, lost in the fog, is drawn faster than a skybox's texture.
    ring = np.exp(2j * np.pi * np.arange(13) / 12) * np.array([[950], [750], [0]])
    dome = _points(middle + ring, np.array([[SEA_LEVEL - 10], [550], [950]]))
    _add_mesh(spec, _quads(dome), tuple(spec.visual.rgba.fog[:3]), 0.5)
    # Facets, tilted a little at random, read as swell and cost far less than a texture.
    random = np.random.default_rng(1)
    line = 26 * np.sinh(np.linspace(-4.2, 4.2, 44))
    grid = middle + line[None, :] - 1j * line[:, None]
    grid += 2 * (random.normal(size=grid.shape) + 1j * random.normal(size=grid.shape))
    sea = _quads(_points(grid, SEA_LEVEL - random.uniform(0, 1.3, grid.shape)))
    _add_mesh(spec, sea, (0.09, 0.42, 0.62))


def _rock_faces(
    rim: np.ndarray, top: float, flare: float, random: np.random.Generator
) -> list[np.ndarray]:
    """The faces below an anticlockwise rim, for each stratum and for the foam at their foot."""
    along = np.roll(rim, -1) - np.roll(rim, 1)
    outward = -1j * along / np.abs(along)
    depths = np.array([0, 0.05, 0.13, 0.24, 0.36, 0.5, 0.63, 0.76, 0.88, 0.95, 1, 1])[:, None]
    rough = random.uniform(-1, 1, (2, len(depths), len(rim))) * (depths > 0)
    reach = flare * 6 * depths + 0.55 * rough[0] - 0.3 * (depths > 0)
    reach[-1] += 2.2 + rough[0, -1]
    height = top + (SEA_LEVEL - top) * depths + 0.7 * rough[1] * (depths < 1)
    rings = _points(rim + outward * reach, height)
    rings = np.concatenate([rings, rings[:, :1]], axis=1)
    return [_quads(rings[first : first + 3]) for first in range(0, 11, 2)]


def _strip(road: Road, left: float, right: float, height: float) -> np.ndarray:
    return _quads(_points(np.stack([road.beside(left), road.beside(right)]), height))


def _points(xy: np.ndarray, z: np.ndarray | float) -> np.ndarray:
    return np.stack(np.broadcast_arrays(xy.real, xy.imag, z), axis=-1)


def _quads(grid: np.ndarray) -> np.ndarray:
    """A grid of points as `(cells, 2 triangles, 3 corners, 3)`."""
    a, b, c, d = grid[:-1, :-1], grid[1:, :-1], grid[1:, 1:], grid[:-1, 1:]
    return np.stack([a, b, c, a, c, d], axis=2).reshape(-1, 2, 3, 3)


def _add_mesh(spec: mujoco.MjSpec, quads: np.ndarray, colour: Colour, glow: float = 0) -> None:
    """Triangles share no corners, so each is shaded flat."""
    corners = quads.reshape(-1, 3)
    mesh = spec.add_mesh(
        name=f"scenery{len(spec.meshes)}",
        uservert=corners.ravel(),
        userface=np.arange(len(corners)),
        inertia=mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL,
    )
    _add_geom(spec, colour, glow, type=mujoco.mjtGeom.mjGEOM_MESH, meshname=mesh.name)


def _add_geom(spec: mujoco.MjSpec, colour: Colour, glow: float, **shape: object) -> mujoco.MjsGeom:
    name = f"scenery{len(spec.materials)}"
    spec.add_material(name=name, rgba=(*colour, 1), emission=glow, specular=0)
    return spec.worldbody.add_geom(material=name, castshadow=False, **shape)
