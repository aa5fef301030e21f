"""A straight line, in two or more dimensions."""

import copy
from typing import Any, NamedTuple

import numpy as np

from gpuransac.formula import Number, Vector, dot, leading_sign, norm, tangents, tilt, unit
from gpuransac.models.array_model import ArrayModel
from gpuransac.models.base import Columns, Frame, Model, wrong_columns
from gpuransac.models.policy import OF_SHAPES
from gpuransac.models.wide_line import wide_line

_MOST_DIMENSIONS_AS_FORMULAS = 7  # refinement's tape grows with the cube of the dimension


class LineParams(NamedTuple):
    """The points ``point + t * direction``. The direction is a unit vector."""

    point: Vector
    direction: Vector

    @property
    def slope(self) -> Any:
        """The m of ``y = m x + b``, in 2D. It is infinite for a vertical line."""
        if self.direction.shape[-1] != 2:
            raise AttributeError("only a line in 2D has a slope and an intercept")
        with np.errstate(divide="ignore"):
            return self.direction[..., 1] / (self.direction[..., 0] + 0.0)  # never by -0.0

    @property
    def intercept(self) -> Any:
        """The b of ``y = m x + b``, in 2D. It is NaN for a vertical line."""
        slope = np.where(np.isinf(self.slope), np.nan, self.slope)
        return self.point[..., 1] - slope * self.point[..., 0]


class Line(Model):
    """A line through (N, D) points, by perpendicular distance."""

    sample_size = 2
    policy = OF_SHAPES

    def solve(self, a: Vector, b: Vector) -> list[LineParams]:
        return [LineParams((a + b) / 2, unit(b - a))]

    def clearance(self, a: Vector, b: Vector) -> Number:
        return norm(b - a)

    def residual(self, line: LineParams, point: Vector) -> Number:
        if len(point) == 2:
            normal = -line.direction[1], line.direction[0]
            return dot(normal, point, start=-dot(normal, line.point))
        offset = point - line.point
        return offset - dot(offset, line.direction) * line.direction

    def update(self, line: LineParams, step: Vector) -> LineParams:
        shift, turn = np.split(step, 2)
        return LineParams(line.point + shift @ tangents(line.direction), tilt(line.direction, turn))

    def restore(self, line: LineParams, frame: Frame) -> LineParams:
        nearest_center = line.point - dot(line.point, line.direction) * line.direction
        direction = unit(line.direction) * leading_sign(line.direction)
        return LineParams(frame.center + frame.scale * nearest_center, direction)

    def for_columns(self, columns: Columns) -> Model | ArrayModel:
        dimension = columns[0] or 1
        if len(columns) != 1 or dimension < 2:
            raise wrong_columns(self, "an (N, D) array with D of 2 or more", columns)
        if dimension > _MOST_DIMENSIONS_AS_FORMULAS:
            return wide_line(LineParams, dimension)
        line = copy.copy(self)
        line.dof = 2 * (dimension - 1)
        line.noise_dimensions = dimension - 1
        return line
