"""The extent of each built-in shape."""

from functools import singledispatch
from typing import Any

import numpy as np
lazy import shapely

from gpuransac.backends import Array
from gpuransac.extents.extent import Extent, Mesh
from gpuransac.formula import tangents, unit
from gpuransac.models import (
    CatenaryParams,
    CircleParams,
    ConeParams,
    CylinderParams,
    EllipseParams,
    LineParams,
    PlaneParams,
    SphereParams,
    TorusParams,
)
from gpuransac.models.spans import span_of
lazy from gpuransac.extents.outlines import covered

_TURN = 2 * np.pi
_STEPS = 72  # in a drawn arc
_CHANCE_GAP = 5  # with ln(N), in mean gaps: the widest that N points around a whole circle leave


@singledispatch
def extent_of(params: Any, points: Array) -> Extent | None:
    """Over (N, D) points of the shape, less a few strays. None for any other model."""
    return None


@extent_of.register
def _segment(line: LineParams, points: Array) -> Extent:
    span = span_of((points - line.point) @ line.direction)
    ends = line.point + np.outer(span, line.direction)
    return Extent(ends=ends, length=span[1] - span[0], lines=[ends])


@extent_of.register
def _wire(wire: CatenaryParams, points: Array) -> Extent:
    span = np.array(wire.ends(points))
    return Extent(ends=wire.at(span), length=wire.length(span), lines=[wire.points(span)])


@extent_of.register
def _polygon(plane: PlaneParams, points: Array) -> Extent:
    mean, first = points.mean(axis=0, dtype=float), tangents(plane.normal)[0]
    origin = mean - (plane.normal @ mean + plane.offset) * plane.normal
    basis = np.array([first, np.cross(plane.normal, first)])
    flat = (points - origin) @ basis.T
    if not (pieces := covered(flat)):
        ends = origin + flat[np.lexsort(flat.T)[[0, -1]]] @ basis
        return Extent(polygon=ends, area=0.0, lines=[ends])
    rings = [origin + shapely.get_coordinates(x) @ basis for x in shapely.get_rings(pieces)]
    triangles = shapely.get_coordinates(shapely.constrained_delaunay_triangles(pieces))
    corners, faces = np.unique(triangles, axis=0, return_inverse=True)
    mesh = Mesh(origin + corners @ basis, faces.reshape(-1, 4)[:, 2::-1])
    area = float(shapely.area(pieces).sum())
    return Extent(polygon=rings[0][:-1], area=area, lines=rings, mesh=mesh)


@extent_of.register
def _circle(circle: CircleParams, points: Array) -> Extent:
    return _round(circle.center, circle.radius * tangents(circle.normal), points)


@extent_of.register
def _ellipse(ellipse: EllipseParams, points: Array) -> Extent:
    cos, sin = np.cos(np.radians(ellipse.angle)), np.sin(np.radians(ellipse.angle))
    return _round(ellipse.center, ellipse.semi_axes[:, None] * [[cos, sin], [-sin, cos]], points)


@extent_of.register
def _cap(sphere: SphereParams, points: Array) -> Extent:
    if len(sphere.center) == 2:
        return _round(sphere.center, sphere.radius * np.eye(2), points)
    spokes = (points - sphere.center) / np.linalg.norm(points - sphere.center, axis=1)[:, None]
    pole = unit(spokes.mean(axis=0) + 1e-12)
    widest = float(np.arccos(span_of((spokes @ pole).clip(-1, 1))[0]))  # cosines are spread evenly
    if (1 + np.cos(widest)) / 2 < _chance_gap(len(points)):
        widest = np.pi
    down = np.linspace(0, widest, _STEPS // 2 + 1)
    profile = sphere.radius * np.c_[np.sin(down), np.cos(down)]
    lines, mesh = _revolved(sphere.center, pole, profile, np.linspace(0, _TURN, _STEPS + 1))
    return Extent(arc=float(np.degrees(2 * widest)), lines=lines, mesh=mesh)


@extent_of.register
def _tube(cylinder: CylinderParams, points: Array) -> Extent:
    heights = np.array(span_of((points - cylinder.point) @ cylinder.direction))
    return _frustum(cylinder.point, cylinder.direction, [cylinder.radius] * 2, heights, points)


@extent_of.register
def _funnel(cone: ConeParams, points: Array) -> Extent:
    heights = np.sqrt(span_of(((points - cone.apex) @ cone.direction).clip(0) ** 2))  # as its area
    radii = heights * np.tan(np.radians(cone.half_angle))
    return _frustum(cone.apex, cone.direction, radii, heights, points)


@extent_of.register
def _elbow(torus: TorusParams, points: Array) -> Extent:
    flat = (points - torus.center) @ tangents(torus.direction).T
    heights = (points - torus.center) @ torus.direction
    around, about_tube = _arc(flat), _arc(np.c_[np.hypot(*flat.T) - torus.radius, heights])
    profile = [torus.radius, 0] + torus.tube_radius * _on_circle(about_tube[::2])
    lines, mesh = _revolved(torus.center, torus.direction, profile, around)
    return Extent(arc=_degrees(around), lines=lines, mesh=mesh)


def _round(center: Array, axes: Array, points: Array) -> Extent:
    angles = _arc((points - center) @ np.linalg.pinv(axes))
    return Extent(arc=_degrees(angles), lines=[center + _on_circle(angles) @ axes])


def _frustum(origin: Array, direction: Array, radii: Any, heights: Array, points: Array) -> Extent:
    around = _arc((points - origin) @ tangents(direction).T)
    lines, mesh = _revolved(origin, direction, np.c_[radii, heights], around)
    ends, length = origin + np.outer(heights, direction), float(np.ptp(heights))
    return Extent(ends=ends, length=length, arc=_degrees(around), lines=lines, mesh=mesh)


def _revolved(
    origin: Array, direction: Array, profile: Array, angles: Array
) -> tuple[list[Array], Mesh]:
    """A profile of radii and heights, turned about an axis: a few lines each way, and a mesh."""
    spokes = _on_circle(angles) @ tangents(direction)
    grid = origin + profile[:, :1, None] * spokes + profile[:, 1:, None] * direction
    rings = grid[:: max((len(grid) - 1) // 4, 1)]
    return [*rings, *grid.swapaxes(0, 1)[:: _STEPS // 4]], Mesh.of_grid(grid)


def _arc(flat: Array) -> Array:
    """Even steps through the angles that (N, 2) points cover, about the origin."""
    rising = np.sort(np.arctan2(flat[:, 1], flat[:, 0]))
    gaps = np.diff(rising, prepend=rising[-1] - _TURN)
    # A scanner's lines leave many gaps of one size, none of which is where the shape ends.
    if gaps.max() < max(_TURN * _chance_gap(len(rising)), 2 * np.sort(gaps)[-8:][0]) < np.pi / 2:
        return np.linspace(0, _TURN, _STEPS + 1)
    start = rising[gaps.argmax()]
    return start + np.linspace(*span_of((rising - start) % _TURN), _STEPS + 1)


def _chance_gap(count: int) -> float:
    return float(np.log(count) + _CHANCE_GAP) / count


def _on_circle(angles: Array) -> Array:
    return np.c_[np.cos(angles), np.sin(angles)]


def _degrees(angles: Array) -> float:
    return float(np.degrees(angles[-1] - angles[0]))
