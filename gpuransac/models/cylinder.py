"""A cylinder without ends, from points alone or from points with normals."""

from typing import Any, NamedTuple

import numpy as np

from gpuransac.formula import (
    Number,
    Vector,
    cross,
    dot,
    every,
    least_gap,
    norm,
    tangents,
    thickness,
    unit,
)
from gpuransac.formula.matrices import circle_center
from gpuransac.formula.polynomials import roots_exist
from gpuransac.models.base import (
    Columns,
    Frame,
    Leeway,
    Model,
    StagedModel,
    as_variant,
)
from gpuransac.models.constraints import Round
from gpuransac.models.cylinder_axes import Axes
from gpuransac.models.policy import OF_SHAPES
from gpuransac.models.revolved import FromNormals, Revolved, polar

_LEAST_AGREEMENT = np.cos(np.radians(25))  # of a sample's normals with the surface's


class CylinderParams(NamedTuple):
    """The points at `radius` from the line ``point + t * direction``."""

    point: Vector
    direction: Vector
    radius: Number


class Cylinder(Revolved, Round):
    """A cylinder through (N, 3) points, or ``(points, normals)``, by distance to its surface.

    Given an `axis`, the direction makes `angle` degrees (0 by default) with it, within `tolerance`
    degrees (5). `radius` is a ``(low, high)`` range, or one known radius. Normals, of any sign and
    length, only speed the search.
    """

    sample_size = 2
    dof = 5

    def __init__(
        self,
        *,
        axis: Any = None,
        angle: float | None = None,
        tolerance: float | None = None,
        radius: Any = None,
    ) -> None:
        self._limit_direction(axis, angle, tolerance)
        self._limit_radius(radius)

    def residual(self, cylinder: CylinderParams, row: Any) -> Number:
        return polar(cylinder.point, cylinder.direction, row)[0] - cylinder.radius

    def update(self, cylinder: CylinderParams, step: Vector) -> CylinderParams:
        point = cylinder.point + step[3:] @ tangents(cylinder.direction)
        direction = self._tilted(cylinder.direction, step[:2])
        return CylinderParams(point, direction, self._grown(cylinder.radius, step[2]))

    def leeway(self, cylinder: CylinderParams) -> Leeway:
        return self._tilt_leeway(cylinder.direction) | self._radius_leeway(cylinder.radius, 2)

    def restore(self, cylinder: CylinderParams, points: Frame, *_: Frame) -> CylinderParams:
        direction = self._confined(unit(cylinder.direction))
        nearest_center = cylinder.point - dot(cylinder.point, direction) * direction
        return CylinderParams(
            points.center + points.scale * nearest_center,
            direction * self._sign(direction),
            self._clamped(points.scale * cylinder.radius, 1.0),
        )

    def for_columns(self, columns: Columns) -> Model:
        super().for_columns(columns)
        return as_variant(self, _FromPoints if columns == (3,) else _FromNormals)

    def with_normals(self) -> Model | None:
        """A user's own checks would not expect the normals."""
        return as_variant(self, _FromNormals) if type(self) is Cylinder else None

    def _around(self, direction: Vector, center: Vector, points: Vector) -> CylinderParams:
        """From its centre across the direction. It is anchored, and will turn, among the points."""
        across = tangents(direction)
        center, radius = self._resized(center, points @ across.T)
        level = dot(direction, points.mean(axis=0))
        return CylinderParams(center @ across + level * direction, direction, radius)


class _FromPoints(Cylinder, StagedModel):
    sample_size = 5
    policy = OF_SHAPES._replace(solves_in_float64=True, samples_nearby=True)

    def prepare(self, *points: Vector) -> tuple[Axes, list[Number]]:
        axes = Axes.through(np.array(points))
        return axes, roots_exist(axes.sextic)

    def solution(self, axes: Axes, index: Number, *sample: Vector) -> CylinderParams:
        direction, points = self._confined(axes.direction(index)), np.array(sample)
        return self._around(direction, circle_center(points @ tangents(direction).T), points)

    def clearance(self, *points: Vector) -> Number:
        return np.fmin(thickness(np.array(points[:4])), least_gap(points))


class _FromNormals(Cylinder, FromNormals):
    def solve(self, *sample: tuple[Vector, Vector]) -> list[CylinderParams]:
        points, normals = map(np.array, zip(*sample, strict=True))
        direction = self._confined(unit(cross(*map(unit, normals))))
        (p, q), (m, n) = (x @ tangents(direction).T for x in (points, normals))
        # The normals meet near the centre. Moving that onto the bisector makes both points fit.
        meeting, chord = p + m * (cross(q - p, n) / cross(m, n)), unit(q - p)
        return [
            self._around(direction, meeting - chord * dot(chord, meeting - (p + q) / 2), points)
        ]

    def clearance(self, *sample: tuple[Vector, Vector]) -> Number:
        (p, m), (q, n) = sample
        return norm(cross(q - p, cross(unit(m), unit(n))))

    def accepts(self, cylinder: CylinderParams, *sample: tuple[Vector, Vector]) -> Number:
        spokes = [point - cylinder.point for point, _ in sample]
        spokes = [x - dot(x, cylinder.direction) * cylinder.direction for x in spokes]
        return super().accepts(cylinder, *sample) & every(
            abs(dot(unit(spoke), unit(normal))) > _LEAST_AGREEMENT
            for spoke, (_, normal) in zip(spokes, sample, strict=True)
        )
