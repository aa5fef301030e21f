"""A ring torus, such as a pipe's elbow."""

from typing import Any, NamedTuple

import numpy as np

from gpuransac.formula import (
    Number,
    Vector,
    cross,
    dot,
    least_height,
    norm,
    null_space,
    quadratic_roots,
    unit,
)
from gpuransac.formula.matrices import circle_center
from gpuransac.models.base import Frame, Leeway
from gpuransac.models.constraints import checked_range, clamped, leeway_within
from gpuransac.models.revolved import OF_NOISY_SOLVERS, FromNormals, Revolved, polar


class TorusParams(NamedTuple):
    """The points at `tube_radius` from the circle of `radius` about the unit `direction`."""

    center: Vector
    direction: Vector
    radius: Number
    tube_radius: Number


class Torus(Revolved, FromNormals):
    """A torus through (N, 3) points, or ``(points, normals)``, by distance to its surface.

    `radius` and `tube_radius` are each a ``(low, high)`` range, or one known radius. `axis`,
    `angle` and `tolerance` limit the direction, as for a `Cylinder`.
    """

    sample_size = 4
    policy = OF_NOISY_SOLVERS
    dof = 7
    tube_radius: Vector = None

    def __init__(
        self,
        *,
        radius: Any = None,
        tube_radius: Any = None,
        axis: Any = None,
        angle: float | None = None,
        tolerance: float | None = None,
    ) -> None:
        self._limit_direction(axis, angle, tolerance)
        if radius is not None:
            self.radius = checked_range("radius", radius)
        if tube_radius is not None:
            self.tube_radius = checked_range("tube_radius", tube_radius)
        if radius is not None and tube_radius is not None and self.tube_radius[0] > self.radius[1]:
            raise ValueError("tube_radius must be at most radius, or the torus has no hole")

    def solve(self, *sample: tuple[Vector, Vector]) -> list[TorusParams]:
        """The axis meets every normal, and two lines meet any four (Lukacs et al., 1998)."""
        middle = sum(point for point, _ in sample) / 4
        points = np.array([point - middle for point, _ in sample])
        size = np.sqrt(sum(dot(x, x) for x in points))
        normals = [unit(normal) for _, normal in sample]
        # In Pluecker coordinates: a direction and then a moment, which must be orthogonal.
        meets = [[*cross(p * (1 / size), n), *n] for p, n in zip(points, normals, strict=True)]
        (a, b), _ = null_space(meets)
        mixed = (dot(a[:3], b[3:]) + dot(b[:3], a[3:])) / 2
        roots = quadratic_roots(dot(a[:3], a[3:]), mixed, dot(b[:3], b[3:]))
        axes = [np.split(top * a + bottom * b, 2) for top, bottom in roots]
        return [
            self._around(middle + cross(d, m) * (size / dot(d, d)), unit(d), sample)
            for d, m in axes
        ]

    def clearance(self, *sample: tuple[Vector, Vector]) -> Number:
        return least_height([point for point, _ in sample])

    def allows(self, torus: TorusParams) -> Number:
        is_ring = (torus.tube_radius > 0) & (torus.tube_radius <= torus.radius)
        return is_ring & self._resolves(torus.radius)

    def residual(self, torus: TorusParams, row: Any) -> Number:
        radius, height = polar(torus.center, torus.direction, row)
        return np.hypot(radius - torus.radius, height) - torus.tube_radius

    def update(self, torus: TorusParams, step: Vector) -> TorusParams:
        radii = self._allowed(torus.radius, torus.tube_radius, self._scale) + step[2:4]
        return TorusParams(torus.center + step[4:], self._tilted(torus.direction, step[:2]), *radii)

    def leeway(self, torus: TorusParams) -> Leeway:
        ring = leeway_within(2, torus.radius, self.radius, self._scale)
        tube = leeway_within(3, torus.tube_radius, self.tube_radius, self._scale)
        return self._tilt_leeway(torus.direction) | ring | tube

    def restore(self, torus: TorusParams, points: Frame, *_: Frame) -> TorusParams:
        direction = self._confined(unit(torus.direction))
        return TorusParams(
            points.center + points.scale * torus.center,
            direction * self._sign(direction),
            *self._allowed(points.scale * torus.radius, points.scale * torus.tube_radius, 1.0),
        )

    def _around(self, origin: Vector, direction: Vector, sample: Any) -> TorusParams:
        direction = self._confined(direction)
        profile = np.array([polar(origin, direction, row) for row in sample])
        center = circle_center(profile)
        tube_radius = sum(norm(x - center) for x in profile) / len(profile)
        radii = self._allowed(center[0], tube_radius, self._scale)
        return TorusParams(origin + center[1] * direction, direction, *radii)

    def _allowed(self, radius: Number, tube_radius: Number, scale: Number) -> Vector:
        return np.array(
            [clamped(radius, self.radius, scale), clamped(tube_radius, self.tube_radius, scale)]
        )
