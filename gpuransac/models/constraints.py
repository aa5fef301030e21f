"""Limits on a shape's direction and radius.

A solution outside them is moved to the nearest limit, and kept if it still fits its sample. So
limits of no width work too, which no noisy sample would ever meet by itself.
"""

from typing import Any

import numpy as np

from gpuransac.arguments import checked_number, checked_numbers
from gpuransac.formula import (
    Number,
    Vector,
    cross,
    dot,
    every,
    leading_sign,
    norm,
    tangents,
    tilt,
    unit,
    where,
)
from gpuransac.models.base import Frame, Leeway, Model
from gpuransac.models.policy import OF_SHAPES

_ROUNDING_MARGIN = 1 - 1e-9  # so that an angle computed from the result is within the tolerance


class Shape(Model):
    """A curve or a surface among points."""

    noise_dimensions = 1
    framed_options = ("_threshold", "_scale")
    policy = OF_SHAPES
    _threshold: Number = np.inf
    _scale: Number = 1.0
    axis: Vector = None
    radius: Vector = None

    def reframe(self, threshold: Number, points: Frame, *_: Frame) -> None:
        self._threshold, self._scale = threshold, points.scale

    def accepts(self, params: Any, *sample: Any) -> Number:
        return True if self.axis is None and self.radius is None else self._fits(params, sample)

    def _fits(self, params: Any, sample: tuple[Any, ...]) -> Number:
        gaps = [np.ravel(self.residual(params, row)) for row in sample]
        return every(dot(gap, gap) <= (2 * self._threshold) ** 2 for gap in gaps)

    def _resolves(self, length: Number) -> Number:
        """Whether the kernel's floats hold this length finely enough. Rounding fits any point."""
        return length + self._threshold / 4 > length


class Oriented(Shape):
    """A shape whose unit vector makes `angle` degrees with `axis`, within `tolerance` degrees."""

    angle: Number = 0.0
    tolerance: Number = 5.0

    def _limit_direction(self, axis: Any, angle: float | None, tolerance: float | None) -> None:
        if axis is None:
            if angle is not None or tolerance is not None:
                raise ValueError("angle and tolerance need an axis, such as axis=(0, 0, 1)")
            return
        self.axis = checked_numbers("axis", axis)
        if self.axis.shape != (3,) or not 0 < abs(self.axis).max() < np.inf:
            raise ValueError(f"axis must be three finite numbers, not all 0, not {axis!r}")
        self.axis = unit(self.axis / abs(self.axis).max())
        self.angle = _degrees("angle", self.angle if angle is None else angle)
        self.tolerance = _degrees("tolerance", self.tolerance if tolerance is None else tolerance)

    def _sign(self, direction: Vector) -> Number:
        """What makes a direction canonical."""
        if self.axis is None:
            return leading_sign(direction)
        along = dot(direction, self.axis)
        return where(abs(along) > 1e-12, np.copysign(1.0, along), leading_sign(direction))

    def _confined(self, direction: Vector) -> Vector:
        """The nearest unit vector that is within the limits."""
        if self.axis is None:
            return direction
        pole, outward, polar = self._bearing(direction)
        return np.cos(polar) * pole + np.sin(polar) * outward

    def _tilted(self, direction: Vector, step: Vector) -> Vector:
        """With an axis, the step is away from it and then around it."""
        if self.axis is None:
            return tilt(direction, step)
        pole, outward, polar = self._bearing(direction)
        away = np.cos(polar) * outward - np.sin(polar) * pole
        return unit(self._confined(direction) + step @ np.array([away, cross(pole, outward)]))

    def _tilt_leeway(self, direction: Vector) -> Leeway:
        """For the first two entries of a step."""
        if self.axis is None:
            return {}
        (low, high), polar = self._polar_range(), self._bearing(direction)[2]
        return {0: (low - polar, high - polar), 1: (-high / 2, high / 2)}

    def _bearing(self, direction: Vector) -> tuple[Vector, Vector, Number]:
        """The nearer end of the axis, the way from there, and the nearest angle that is allowed."""
        pole = unit(self.axis) * np.copysign(1.0, dot(direction, self.axis))
        basis = tangents(pole)
        aside = basis @ direction
        low, high = self._polar_range()
        polar = np.arctan2(norm(aside), dot(direction, pole))
        outward = where(norm(aside) > 0, unit(aside), [1.0, 0.0]) @ basis
        return pole, outward, np.fmin(np.fmax(polar, low), high)

    def _polar_range(self) -> tuple[Number, Number]:
        """In radians. A range that reaches the pole or the equator goes on beyond it."""
        width = self.tolerance * _ROUNDING_MARGIN
        low, high = self.angle - width, self.angle + width
        high = where(high >= 90, 180 - low, high)
        return np.radians(where(low <= 0, -high, low)), np.radians(high)


class Round(Shape):
    """A shape whose radius is within a ``(low, high)`` range."""

    def allows(self, params: Any) -> Number:
        return (params.radius > 0) & self._resolves(params.radius)

    def _limit_radius(self, radius: Any) -> None:
        if radius is not None:
            self.radius = checked_range("radius", radius)

    def _clamped(self, radius: Number, scale: Number) -> Number:
        return clamped(radius, self.radius, scale)

    def _resized(self, center: Vector, points: Vector) -> tuple[Vector, Number]:
        """The centre and an allowed radius, moving the centre so that the points stay near."""
        squares = sum(dot(x, x) for x in points - center) / len(points)
        radius = self._clamped(np.sqrt(squares), self._scale)
        if self.radius is None:
            return center, radius
        inward = center - points.mean(axis=0)
        stretch = np.fmax(1 + (radius * radius - squares) / dot(inward, inward), 0.0)
        return center + inward * (np.sqrt(stretch) - 1), radius

    def _grown(self, radius: Number, step: Number) -> Number:
        # Clamping would cut the step's derivative at a limit, so it comes first.
        return self._clamped(radius, self._scale) + step

    def _radius_leeway(self, radius: Number, entry: int) -> Leeway:
        return leeway_within(entry, radius, self.radius, self._scale)


def checked_range(name: str, given: Any, below: float = np.inf) -> Vector:
    """``(low, high)``, from those or from one known value."""
    ends = checked_numbers(name, given)
    ends = ends.repeat(2) if ends.ndim == 0 else ends
    low, high = ends if ends.shape == (2,) else (np.nan, np.nan)
    if not (0 <= low <= high <= below and low < below and high > 0):
        limit = "" if below == np.inf else f" <= {below}"
        raise ValueError(
            f"{name} must be a positive number, or (low, high) with 0 <= low <= high{limit}, not "
            f"{given!r}"
        )
    return ends


def clamped(value: Number, ends: Vector | None, scale: Number = 1.0) -> Number:
    """The nearest value that is allowed, in units of `scale`."""
    if ends is None:
        return value
    low, high = ends / scale
    return where(value < low, low, where(value > high, high, value))


def leeway_within(entry: int, value: Number, ends: Vector | None, scale: Number = 1.0) -> Leeway:
    if ends is None:
        return {}
    low, high = ends / scale - clamped(value, ends, scale)
    return {entry: (low, high)}


def _degrees(name: str, value: Any) -> float:
    if not 0 <= checked_number(name, value) <= 90:
        raise ValueError(f"{name} must be from 0 to 90 degrees, not {value}")
    return float(value)
