"""A circle, in 2D or 3D."""

from typing import Any, NamedTuple

import numpy as np

from gpuransac.formula import Number, Vector, cross, dot, leading_sign, norm, tilt, unit
from gpuransac.models.base import Columns, Frame, Model, as_variant, wrong_columns
from gpuransac.models.sphere import Sphere


class CircleParams(NamedTuple):
    """Of a circle in 3D, which lies in the plane through its centre with this unit normal."""

    center: Vector
    radius: Number
    normal: Vector


class Circle(Sphere):
    """A circle through (N, 2) or (N, 3) points, by distance to the curve.

    `radius` is a ``(low, high)`` range, or one known radius. In 2D, a circle is a sphere.
    """

    sample_size = 3
    columns = None

    def for_columns(self, columns: Columns) -> Model:
        if columns not in ((2,), (3,)):
            raise wrong_columns(self, "an (N, 2) or (N, 3) array", columns)
        return self if columns == (2,) else as_variant(self, _SpatialCircle)


class _SpatialCircle(Circle):
    dof = 6
    noise_dimensions = 2

    def solve(self, *points: Vector) -> list[Any]:
        a, b, c = points
        return [CircleParams(*super().solve(*points)[0], unit(cross(b - a, c - a)))]

    def residual(self, circle: Any, point: Vector) -> Vector:
        offset = point - circle.center
        height = dot(offset, circle.normal)
        return np.array([height, norm(offset - height * circle.normal) - circle.radius])

    def update(self, circle: Any, step: Vector) -> Any:
        return CircleParams(*super().update(circle, step[:4]), tilt(circle.normal, step[4:]))

    def restore(self, circle: Any, frame: Frame) -> Any:
        normal = unit(circle.normal) * leading_sign(circle.normal)
        return CircleParams(*super().restore(circle, frame), normal)
