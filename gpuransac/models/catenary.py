"""A hanging wire."""

from typing import Any, NamedTuple

import numpy as np

from gpuransac.arguments import checked_count, checked_numbers
from gpuransac.backends import Array
from gpuransac.formula import (
    Number,
    Vector,
    cross,
    dot,
    leading_sign,
    least_height,
    longest,
    unit,
    where,
)
from gpuransac.models import hanging
from gpuransac.models.base import Frame, Leeway
from gpuransac.models.constraints import Shape, checked_range, clamped
from gpuransac.models.policy import OF_SHAPES
from gpuransac.models.spans import span_of

_MOST_LEAN = 60.0  # degrees; beyond it, any flat ground would hold wires
_LEAST_A = 4  # thresholds; a tighter bend is no curve at that resolution
_FARTHEST_PIVOT = 1.5  # from the vertex, in units of `a`


class CatenaryParams(NamedTuple):
    """The points ``vertex + s * direction + a * (cosh(s / a) - 1) * up``.

    `direction` is a horizontal unit vector. `up` is z, turned `lean` degrees to the left of it.
    """

    vertex: Vector
    direction: Vector
    a: Number
    lean: Number

    def at(self, s: Any) -> Array:
        """The (..., 3) points at these distances from the vertex, along `direction`."""
        self._check_is_one()
        s = np.asarray(s, np.float64)[..., None]
        along, _, up = axes_of(self)
        return self.vertex + s * along + 2 * self.a * np.sinh(s / (2 * self.a)) ** 2 * up

    def points(self, span: Any, count: int = 100) -> Array:
        """Points along the wire from one end of a span to the other. See `ends`."""
        return self.at(np.linspace(*self.ends(span), checked_count("count", count, least=2)))

    def sag(self, span: Any) -> float:
        """How far the wire hangs below a span's chord, at most, in its own plane. See `ends`."""
        start, stop = np.array(self.ends(span)) / self.a
        middle, half = (start + stop) / 2, (stop - start) / 2
        lowest = np.arcsinh(slope := np.sinh(middle) * hanging.sinhc(half * half))
        drop = 2 * np.sinh((start + lowest) / 2) * np.sinh((start - lowest) / 2)
        return float(self.a * (drop + slope * (lowest - start)))

    def length(self, span: Any) -> float:
        """Along the wire, from one end of a span to the other. See `ends`."""
        return float(self.a * np.ptp(np.sinh(np.array(self.ends(span)) / self.a)))

    def ends(self, span: Any) -> tuple[float, float]:
        """Where a span starts and stops, as distances from the vertex.

        A span is (N, 3) points, such as the wire's own or its two towers, and reaches as far as
        they do, but for a few strays beyond a gap. It may also be those two distances, or the
        length of a level span.
        """
        self._check_is_one()
        span = checked_numbers("span", span)
        if span.ndim == 2 and span.shape[1] == 3:
            span = (span - self.vertex) @ self.direction
        elif span.shape not in ((), (2,)):
            raise ValueError(f"span must be (N, 3) points, two ends or a length, not {span.shape}")
        along = span[np.isfinite(span)] if span.ndim else span * [-0.5, 0.5]
        if not len(along):
            raise ValueError("span must hold a point that is finite")
        return span_of(along)

    def _check_is_one(self) -> None:
        if np.ndim(self.a):
            raise TypeError("these are the parameters of many wires: use fits[i].params for one")


class Catenary(Shape):
    """A wire through (N, 3) points with z up, by distance to it. Its plane may lean in the wind.

    `a` is a ``(low, high)`` range for the catenary constant, or one known value. `lean` is the
    most degrees to either side, and 0 keeps it upright.
    """

    sample_size = 3
    dof = 6
    noise_dimensions = 2
    columns = (3,)
    policy = OF_SHAPES._replace(solves_in_float64=True)
    may_be_undetermined = False  # a taut wire has no lean to speak of, but is where it is
    a: Vector = None
    lean: Vector = None

    def __init__(self, *, a: Any = None, lean: Any = None) -> None:
        if a is not None:
            self.a = checked_range("a", a)
        if lean is not None:
            self.lean = _checked_lean(lean)

    def solve(self, a: Vector, b: Vector, c: Vector) -> list[CatenaryParams]:
        """In the points' own plane; and upright, since noise decides that plane for a taut wire."""
        x, y, z = cross(b - a, c - a)
        chord = longest([(b - a)[:2], (c - a)[:2], (c - b)[:2]])
        planes = ([y, -x], np.degrees(np.arctan(-z / np.hypot(x, y)))), (chord, 0.0)
        points = np.array([a, b, c])
        return [self._hung(points, np.append(unit(way), 0.0), lean) for way, lean in planes]

    def clearance(self, a: Vector, b: Vector, c: Vector) -> Number:
        return least_height([a, b, c])

    def accepts(self, wire: CatenaryParams, *points: Vector) -> Number:
        return self._fits(wire, points)

    def allows(self, wire: CatenaryParams) -> Number:
        is_curve = (wire.a > _LEAST_A * self._threshold) & self._resolves(sum(abs(wire.vertex)))
        return is_curve & (abs(wire.lean) <= _MOST_LEAN)

    def residual(self, wire: CatenaryParams, point: Vector) -> Vector:
        """Across the wire's plane, and to first order within it."""
        along, aside, height = _local(wire, point)
        rise = hanging.rise(along * (1 / wire.a))
        return np.array([aside, (height - wire.a * rise) / (1 + rise)])

    def distance(self, wire: CatenaryParams, point: Vector) -> Number:
        along, aside, height = _local(wire, point)
        return np.hypot(aside, wire.a * hanging.distance(along / wire.a, height / wire.a))

    def update(self, wire: CatenaryParams, step: Vector) -> CatenaryParams:
        # The vertex may be far from the data, so the wire moves and bends about a point amid it.
        along, left, up = axes_of(wire)
        x = np.fmin(np.fmax(-dot(wire.vertex, along) / wire.a, -_FARTHEST_PIVOT), _FARTHEST_PIVOT)
        pivot = wire.vertex + _from_vertex(wire, x) + step[0] * left + step[1] * up
        direction = np.append(unit(along[:2] + step[2] * np.array([-along[1], along[0]])), 0.0)
        a, lean = self._allowed(wire.a, wire.lean, self._scale)
        a, lean = a / (1 + a * step[3]), lean + np.degrees(step[4])
        moved = CatenaryParams(pivot, direction, a, lean)
        return moved._replace(vertex=pivot - _from_vertex(moved, x + step[5]))

    def leeway(self, wire: CatenaryParams) -> Leeway:
        (a, lean), bounds = self._allowed(wire.a, wire.lean, self._scale), {}
        if self.a is not None:  # the step is in curvature
            bounds[3] = tuple(self._scale / self.a[::-1] - 1 / a)
        if self.lean is not None:
            bounds[4] = tuple(np.radians(self.lean - lean))
        return bounds

    def restore(self, wire: CatenaryParams, frame: Frame) -> CatenaryParams:
        sign = leading_sign(wire.direction[:2])
        vertex = frame.center + frame.scale * wire.vertex
        direction = np.append(sign * unit(wire.direction[:2]), 0.0)
        a, lean = self._allowed(frame.scale * wire.a, wire.lean, 1.0)
        return CatenaryParams(vertex, direction, a, sign * lean)

    def _allowed(self, a: Number, lean: Number, scale: Number) -> tuple[Number, Number]:
        return clamped(a, self.a, scale), clamped(lean, self.lean)

    def _hung(self, points: Vector, direction: Vector, lean: Number) -> CatenaryParams:
        lean = clamped(lean, self.lean)
        axes = axes_of(CatenaryParams(None, direction, None, lean))
        along, aside, heights = axes @ points.T
        x, y, a = hanging.through(along, heights)
        if self.a is not None:  # noise may even bend a stub upwards
            allowed = clamped(where(a > 0, a, np.inf), self.a, self._scale)
            x, y = where(allowed == a, [x, y], hanging.vertex_near(along, heights, allowed))
            a = allowed
        return CatenaryParams(np.array([x, sum(aside) / 3, y]) @ axes, direction, a, lean)


def _checked_lean(lean: Any) -> Vector:
    """Which way is left depends on the direction, so the limits are the same on both sides."""
    most = checked_numbers("lean", lean)
    if most.shape == (2,) and most[0] in (0, -most[1]):
        most = most[1]
    if most.shape or not 0 <= most <= _MOST_LEAN:
        raise ValueError(
            f"lean must be the most degrees to either side, from 0 to 60, not {lean!r}"
        )
    return np.array([-most, most])


def axes_of(wire: CatenaryParams) -> Vector:
    """Along the wire's plane, across it, and up within it."""
    x, y, _ = wire.direction
    lean = np.radians(wire.lean)
    sin = lean * hanging.sinhc(-lean * lean)
    cos = np.sqrt(1 - sin * sin)
    return np.array([[x, y, 0.0], [-y * cos, x * cos, -sin], [-y * sin, x * sin, cos]])


def _local(wire: CatenaryParams, point: Vector) -> list[Number]:
    return [dot(axis, point, start=-dot(axis, wire.vertex)) for axis in axes_of(wire)]


def _from_vertex(wire: CatenaryParams, x: Number) -> Vector:
    along, _, up = axes_of(wire)
    return wire.a * (x * along + hanging.rise(x) * up)
