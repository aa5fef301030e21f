"""Lines that show a shape, as far as its points reach."""

from functools import singledispatch
from typing import Any

import numpy as np

from gpuransac.backends import Array
from gpuransac.formula import tangents
from gpuransac.models import (
    CatenaryParams,
    CircleParams,
    CylinderParams,
    LineParams,
    PlaneParams,
    SphereParams,
)

_TURN = np.linspace(0, 2 * np.pi, 121)
_RING = np.column_stack([np.cos(_TURN), np.sin(_TURN)])
_LARGEST_RING = 3  # in sizes of the points; a larger one would shrink them to a speck


@singledispatch
def outline(params: Any, points: Array) -> list[Array]:
    """Each line's (n, D) points. There are none for a model that is no shape."""
    return []


@outline.register
def _segment(line: LineParams, points: Array) -> list[Array]:
    return [_ends(line.point, line.direction, points)]


@outline.register
def _rectangle(plane: PlaneParams, points: Array) -> list[Array]:
    mean = points.mean(axis=0)
    center, basis = (
        mean - (plane.normal @ mean + plane.offset) * plane.normal,
        tangents(plane.normal),
    )
    flat = (points - center) @ basis.T
    axes = np.linalg.eigh(flat.T @ flat)[1]
    (left, low), (right, high) = (flat @ axes).min(axis=0), (flat @ axes).max(axis=0)
    corners = np.array([(left, low), (right, low), (right, high), (left, high), (left, low)])
    return [center + corners @ axes.T @ basis]


@outline.register
def _great_circles(sphere: SphereParams, points: Array) -> list[Array]:
    planes = [np.eye(2)] if len(sphere.center) == 2 else map(tangents, np.eye(3))
    return [_ring(*sphere, basis, points) for basis in planes]


@outline.register
def _circle(circle: CircleParams, points: Array) -> list[Array]:
    return [_ring(circle.center, circle.radius, tangents(circle.normal), points)]


@outline.register
def _tube(cylinder: CylinderParams, points: Array) -> list[Array]:
    ends, basis = _ends(cylinder.point, cylinder.direction, points), tangents(cylinder.direction)
    rings = [_ring(end, cylinder.radius, basis, points) for end in ends]
    return [*rings, *np.stack(rings, axis=1)[:-1:30]]


@outline.register
def _wire(wire: CatenaryParams, points: Array) -> list[Array]:
    return [wire.points(points)]


def _ends(point: Array, direction: Array, points: Array) -> Array:
    along = (points - point) @ direction
    return point + np.outer([along.min(), along.max()], direction)


def _ring(center: Array, radius: float, basis: Array, points: Array) -> Array:
    size = np.ptp(points, axis=0).max()
    if radius <= _LARGEST_RING * size:
        return center + radius * _RING @ basis
    x, y = basis @ (points.mean(axis=0) - center)
    angles = np.arctan2(y, x) + (_TURN / np.pi - 1) * 0.7 * size / radius
    return center + radius * np.column_stack([np.cos(angles), np.sin(angles)]) @ basis
