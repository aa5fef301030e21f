"""An ellipse in 2D."""

from typing import NamedTuple

import numpy as np

from gpuransac.formula import (
    Number,
    Vector,
    dot,
    inverse,
    least_gap,
    least_height,
    maximum,
    norm,
    null_space,
    repeat,
    unit,
    where,
)
from gpuransac.models.base import Frame
from gpuransac.models.constraints import Shape

_FOOT_STEPS = 6
_LEAST_OVALITY = 1e-3  # of the mean axis; a rounder ellipse turns as if it had this much


class EllipseParams(NamedTuple):
    """The longer semi-axis is first. It makes `angle` degrees with x, from 0 to 180, towards y."""

    center: Vector
    semi_axes: Vector
    angle: Number


class Ellipse(Shape):
    """An ellipse through (N, 2) points, by distance to the curve."""

    sample_size = 5
    columns = (2,)
    policy = Shape.policy._replace(samples_nearby=True, passes=8)

    def solve(self, *points: Vector) -> list[EllipseParams]:
        """From the conic through the points. Any other than an ellipse has a NaN axis."""
        middle = sum(points) / 5
        size = np.sqrt(sum(dot(x - middle, x - middle) for x in points) / 5)
        local = (np.array(points) - middle) * (1 / size)
        [conic], _ = null_space([[x * x, 2 * x * y, y * y, 2 * x, 2 * y, 1.0] for x, y in local])
        a, b, c, d, e, f = conic
        center = -inverse(np.array([[a, b], [b, c]])) @ [d, e]
        a, b, c = np.array([a, b, c]) * (-1 / dot([d, e], center, start=f))
        mean, half = (a + c) / 2, np.hypot((a - c) / 2, b)
        semi_axes = size / np.sqrt(np.array([mean - half, mean + half]))
        angle = np.degrees(np.arctan2(-2 * b, c - a) / 2)
        return [EllipseParams(middle + size * center, semi_axes, angle)]

    def clearance(self, *points: Vector) -> Number:
        return np.fmin(least_gap(points), least_height(points))

    def allows(self, ellipse: EllipseParams) -> Number:
        return (ellipse.semi_axes[1] > 0) & self._resolves(ellipse.semi_axes[0])

    def residual(self, ellipse: EllipseParams, point: Vector) -> Number:
        """Exact for a circle, and otherwise to first order."""
        scaled = _along_axes(ellipse, point) * (1 / ellipse.semi_axes)
        level, slope = norm(scaled), norm(scaled * (1 / ellipse.semi_axes))
        return (level - 1) * level / slope

    def distance(self, ellipse: EllipseParams, point: Vector) -> Number:
        """Each step takes the foot to where the circle of curvature comes nearest to the point."""
        (a, b), target = ellipse.semi_axes, abs(_along_axes(ellipse, point))
        focal = (a * a - b * b) * np.array([1 / a, -1 / b])

        def nearer(turn: Vector) -> Vector:
            center = focal * turn * turn * turn
            spoke = norm(ellipse.semi_axes * turn - center) * unit(target - center)
            moved = unit(maximum((center + spoke) * (1 / ellipse.semi_axes), 0.0))
            return where(np.isfinite(moved[0]), moved, turn)

        foot = repeat(_FOOT_STEPS, nearer, np.array([a / a, a / a]) * np.sqrt(0.5))
        return norm(ellipse.semi_axes * foot - target)

    def update(self, ellipse: EllipseParams, step: Vector) -> EllipseParams:
        (a, b), (shift, (growth, stretch, turn)) = ellipse.semi_axes, np.split(step, [2])
        mean, half = (a + b) / 2 + growth, (a - b) / 2 + stretch
        # Half the axes' difference and twice the angle are polar coordinates of the ovality.
        turned = np.arctan2(turn, np.fmax(abs(half), _LEAST_OVALITY * mean))
        angle = ellipse.angle + np.degrees(turned / 2) * np.copysign(1.0, half)
        angle = angle + where(half < 0, 90.0, 0.0)
        return EllipseParams(ellipse.center + shift, mean + abs(half) * np.array([1, -1]), angle)

    def restore(self, ellipse: EllipseParams, frame: Frame) -> EllipseParams:
        center = frame.center + frame.scale * ellipse.center
        return EllipseParams(center, frame.scale * ellipse.semi_axes, ellipse.angle % 180 % 180)


def _along_axes(ellipse: EllipseParams, point: Vector) -> Vector:
    cos, sin = np.cos(np.radians(ellipse.angle)), np.sin(np.radians(ellipse.angle))
    axes = (cos, sin), (-sin, cos)
    return np.array([dot(x, point, start=-dot(x, ellipse.center)) for x in axes])
