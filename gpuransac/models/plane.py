"""A plane in 3D."""

from typing import Any, NamedTuple

from gpuransac.formula import Number, Vector, cross, dot, least_height, unit
from gpuransac.models.base import Frame, Leeway
from gpuransac.models.constraints import Oriented


class PlaneParams(NamedTuple):
    """The points with ``normal @ x + offset == 0``. The normal is a unit vector."""

    normal: Vector
    offset: Number


class Plane(Oriented):
    """A plane through (N, 3) points, by perpendicular distance.

    Given an `axis`, the normal makes `angle` degrees (0 by default) with it, within `tolerance`
    degrees (5). So floors are ``Plane(axis=(0, 0, 1))``, and walls have ``angle=90``.
    """

    sample_size = 3
    dof = 3
    columns = (3,)

    def __init__(
        self, *, axis: Any = None, angle: float | None = None, tolerance: float | None = None
    ) -> None:
        self._limit_direction(axis, angle, tolerance)

    def solve(self, a: Vector, b: Vector, c: Vector) -> list[PlaneParams]:
        normal = self._confined(unit(cross(b - a, c - a)))
        return [PlaneParams(normal, -dot(normal, a + b + c) / 3)]

    def clearance(self, a: Vector, b: Vector, c: Vector) -> Number:
        return least_height([a, b, c])

    def residual(self, plane: PlaneParams, point: Vector) -> Number:
        return dot(plane.normal, point, start=plane.offset)

    def update(self, plane: PlaneParams, step: Vector) -> PlaneParams:
        return PlaneParams(self._tilted(plane.normal, step[:2]), plane.offset + step[2])

    def leeway(self, plane: PlaneParams) -> Leeway:
        return self._tilt_leeway(plane.normal)

    def restore(self, plane: PlaneParams, frame: Frame) -> PlaneParams:
        normal = self._confined(unit(plane.normal))
        offset = plane.offset * frame.scale - dot(normal, frame.center)
        return PlaneParams(self._sign(normal) * normal, self._sign(normal) * offset)
