"""Small vectors, for traced values and plain numbers alike."""

import operator
from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import combinations

import numpy as np

from gpuransac.formula.values import Number, Vector, where


def dot(a: Vector, b: Vector, start: Number = 0) -> Number:
    """``a @ b + start``. Beginning with `start` makes every step one fused multiply-add."""
    return sum((x * y for x, y in zip(a, b, strict=True)), start)


def cross(a: Vector, b: Vector) -> Number:
    """The cross product: a vector in 3D, and the signed area of the parallelogram in 2D."""
    if len(a) == 2:
        return a[0] * b[1] - a[1] * b[0]
    return np.array([a[i] * b[j] - a[j] * b[i] for i, j in ((1, 2), (2, 0), (0, 1))])


def norm(vector: Vector) -> Number:
    """The length of a vector."""
    return abs(vector[0]) if len(vector) == 1 else np.sqrt(dot(vector, vector))


def unit(vector: Vector) -> Vector:
    """The vector at length 1, or NaN if it has no direction."""
    length = norm(vector)
    # An overflowed length would give the zero vector, and a zero normal claims every point.
    return np.asarray(vector) * where((length > 0) & (length < np.inf), 1 / length, np.nan)


def largest(numbers: Iterable[Number]) -> Number:
    """The greatest of the numbers that are not NaN."""
    return reduce(np.fmax, numbers)


def smallest(numbers: Iterable[Number]) -> Number:
    """The least of the numbers that are not NaN."""
    return reduce(np.fmin, numbers)


def every(conditions: Iterable[Number]) -> Number:
    """A formula's ``all``."""
    return reduce(operator.and_, conditions)


def some(conditions: Iterable[Number]) -> Number:
    """A formula's ``any``."""
    return reduce(operator.or_, conditions)


def all_finite(numbers: Iterable[Number]) -> Number:
    """Whether none is NaN or infinite."""
    return every(np.isfinite(number) for number in numbers)


def leading_sign(vector: Vector) -> Number:
    """The sign of the entry of largest magnitude, which tells a vector from its opposite."""
    leader = vector[0]
    for entry in vector[1:]:
        leader = where(abs(entry) > abs(leader), entry, leader)
    return np.copysign(1.0, leader)


def tangents(direction: Vector) -> Vector:
    """Rows that complete a unit vector to an orthonormal basis, by a Householder reflection."""
    *others, last = direction
    mirror = np.array([*others, last + np.copysign(1.0, last)]) * (1 / (1 + abs(last)))
    return np.eye(len(others), len(direction)) - np.outer(others, mirror)


def tilt(direction: Vector, step: Vector) -> Vector:
    """Turn a unit vector by a step that has one entry fewer, in radians while it is small."""
    return unit(direction + step @ tangents(direction))


def least_height(points: Sequence[Vector]) -> Number:
    """The least height of any triangle of the 2D or 3D points: how far three are from collinear."""
    squares = []
    for a, b, c in combinations(points, 3):
        area, sides = np.atleast_1d(cross(b - a, c - a)), (b - a, c - a, c - b)
        longest = largest(dot(side, side) for side in sides)
        squares.append(where(longest > 0, dot(area, area) / longest, 0.0))
    return np.sqrt(smallest(squares))


def least_gap(points: Sequence[Vector]) -> Number:
    """The distance between the nearest two of the points."""
    return np.sqrt(smallest(dot(a - b, a - b) for a, b in combinations(points, 2)))
