"""A cone without a base."""

from typing import Any, NamedTuple

import numpy as np

from gpuransac.formula import (
    Number,
    Vector,
    cross,
    dot,
    inverse,
    least_height,
    norm,
    tangents,
    unit,
    where,
)
from gpuransac.models.base import Frame, Leeway
from gpuransac.models.constraints import checked_range, clamped, leeway_within
from gpuransac.models.revolved import OF_NOISY_SOLVERS, FromNormals, Revolved, polar


class ConeParams(NamedTuple):
    """The rays from `apex` that make `half_angle` degrees with the unit `direction`."""

    apex: Vector
    direction: Vector
    half_angle: Number


class Cone(Revolved, FromNormals):
    """A cone through (N, 3) points, or ``(points, normals)``, by distance to its surface.

    `half_angle` is a ``(low, high)`` range in degrees, or one known angle. `axis`, `angle` and
    `tolerance` limit the direction, as for a `Cylinder`.
    """

    sample_size = 3
    policy = OF_NOISY_SOLVERS
    dof = 6
    half_angle: Vector = None

    def __init__(
        self,
        *,
        half_angle: Any = None,
        axis: Any = None,
        angle: float | None = None,
        tolerance: float | None = None,
    ) -> None:
        self._limit_direction(axis, angle, tolerance)
        if half_angle is not None:
            self.half_angle = checked_range("half_angle", half_angle, below=90)

    def solve(self, *sample: tuple[Vector, Vector]) -> list[ConeParams]:
        """The tangent planes meet in the apex, and the rays from there end on a circle."""
        points, normals = map(np.array, zip(*sample, strict=True))
        apex = points[0] + inverse(normals) @ [dot(n, p - points[0]) for p, n in sample]
        a, b, c = rays = np.array([unit(point - apex) for point in points])
        direction = self._confined(unit(cross(b - a, c - a)))
        direction = direction * np.copysign(1.0, dot(direction, sum(rays)))
        aside = sum(norm(cross(ray, direction)) for ray in rays)
        half_angle = np.degrees(np.arctan2(aside, dot(direction, sum(rays))))
        half_angle = clamped(half_angle, self.half_angle)
        if self.half_angle is not None:  # the apex slides along the axis, so that the points stay
            radius, height = np.array([polar(apex, direction, x) for x in points]).mean(axis=0)
            apex = apex + direction * (height - radius / np.tan(np.radians(half_angle)))
        return [ConeParams(apex, direction, half_angle)]

    def clearance(self, *sample: tuple[Vector, Vector]) -> Number:
        return least_height([point for point, _ in sample])

    def allows(self, cone: ConeParams) -> Number:
        return (cone.half_angle > 0) & (cone.half_angle < 90) & self._resolves(sum(abs(cone.apex)))

    def residual(self, cone: ConeParams, row: Any) -> Number:
        radius, height = polar(cone.apex, cone.direction, row)
        cos, sin = np.cos(np.radians(cone.half_angle)), np.sin(np.radians(cone.half_angle))
        is_behind_apex = height * cos + radius * sin < 0
        return where(is_behind_apex, np.hypot(radius, height), radius * cos - height * sin)

    def update(self, cone: ConeParams, step: Vector) -> ConeParams:
        """It turns and opens about its axis' point nearest the origin: the apex may be far away."""
        half_angle, height = clamped(cone.half_angle, self.half_angle), -dot(*cone[:2])
        pivot = cone.apex + height * cone.direction + step[4:] @ tangents(cone.direction)
        depth = height * np.sin(np.radians(half_angle)) + step[3]  # of the pivot, inside the cone
        direction, half_angle = self._tilted(cone.direction, step[:2]), half_angle + step[2]
        apex = pivot - direction * (depth / np.sin(np.radians(half_angle)))
        sign = np.copysign(1.0, half_angle)  # beyond a cylinder, it opens the other way
        return ConeParams(apex, sign * direction, sign * half_angle)

    def leeway(self, cone: ConeParams) -> Leeway:
        return self._tilt_leeway(cone.direction) | leeway_within(2, cone[2], self.half_angle)

    def restore(self, cone: ConeParams, points: Frame, *_: Frame) -> ConeParams:
        return ConeParams(
            points.center + points.scale * cone.apex,
            self._confined(unit(cone.direction)),
            clamped(cone.half_angle, self.half_angle),
        )
