"""A sphere, and its like in 2D."""

from typing import Any, NamedTuple

import numpy as np

from gpuransac.formula import Number, Vector, circumcenter, norm, thickness
from gpuransac.models.base import Columns, Frame, Leeway
from gpuransac.models.constraints import Round


class SphereParams(NamedTuple):
    """Of a sphere, or of a circle in 2D."""

    center: Vector
    radius: Number


class Sphere(Round):
    """A sphere through (N, 3) points. `radius` is a ``(low, high)`` range, or one known radius."""

    sample_size = 4
    columns: Columns | None = (3,)

    def __init__(self, *, radius: Any = None) -> None:
        self._limit_radius(radius)

    def solve(self, *points: Vector) -> list[SphereParams]:
        return [SphereParams(*self._resized(circumcenter(points), np.array(points)))]

    def clearance(self, *points: Vector) -> Number:
        return thickness(np.array(points))

    def residual(self, sphere: SphereParams, point: Vector) -> Number:
        return norm(point - sphere.center) - sphere.radius

    def update(self, sphere: SphereParams, step: Vector) -> SphereParams:
        return SphereParams(sphere.center + step[1:], self._grown(sphere.radius, step[0]))

    def leeway(self, sphere: SphereParams) -> Leeway:
        return self._radius_leeway(sphere.radius, 0)

    def restore(self, sphere: SphereParams, frame: Frame) -> SphereParams:
        radius = self._clamped(frame.scale * sphere.radius, 1.0)
        return SphereParams(frame.center + frame.scale * sphere.center, radius)
