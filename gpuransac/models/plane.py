"""A plane in 3D."""

from typing import NamedTuple

from gpuransac.formula import Number, Vector, cross, dot, leading_sign, least_height, tilt, unit
from gpuransac.models.base import Frame, Model


class PlaneParams(NamedTuple):
    """The points with ``normal @ x + offset == 0``. The normal is a unit vector."""

    normal: Vector
    offset: Number


class Plane(Model):
    """A plane through (N, 3) points, by perpendicular distance."""

    sample_size = 3
    dof = 3
    columns = (3,)

    def solve(self, a: Vector, b: Vector, c: Vector) -> list[PlaneParams]:
        normal = unit(cross(b - a, c - a))
        return [PlaneParams(normal, -dot(normal, a))]

    def clearance(self, a: Vector, b: Vector, c: Vector) -> Number:
        return least_height([a, b, c])

    def residual(self, plane: PlaneParams, point: Vector) -> Number:
        return dot(plane.normal, point, start=plane.offset)

    def update(self, plane: PlaneParams, step: Vector) -> PlaneParams:
        return PlaneParams(tilt(plane.normal, step[:2]), plane.offset + step[2])

    def restore(self, plane: PlaneParams, frame: Frame) -> PlaneParams:
        sign = leading_sign(plane.normal)
        normal = sign * unit(plane.normal)
        return PlaneParams(normal, sign * plane.offset * frame.scale - dot(normal, frame.center))
