"""Polynomials and their real roots, without branches. Coefficients run from the highest power."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise, product
from typing import NamedTuple

import numpy as np

from gpuransac.formula.matrices import cofactors, longest
from gpuransac.formula.values import Number, Vector, repeat, where

Degrees = Sequence[Sequence[int]]

_CUBIC_STEPS = 7
_BISECTIONS = 14
_NEWTON_STEPS = 3


@dataclass(frozen=True)
class Polynomial:
    """In several unknowns. A term's key names its factors in order, such as "xxz", or "" for 1."""

    terms: dict[str, Number]

    def __add__(self, other: Polynomial | int) -> Polynomial:
        added = other.terms if isinstance(other, Polynomial) else {"": other} if other else {}
        return Polynomial(self.terms | {key: self[key] + x for key, x in added.items()})

    __radd__ = __add__

    def __sub__(self, other: Polynomial) -> Polynomial:
        return Polynomial(self.terms | {key: self[key] - x for key, x in other.terms.items()})

    def __mul__(self, other: Polynomial | float) -> Polynomial:
        factors = other.terms if isinstance(other, Polynomial) else {"": other}
        terms: dict[str, Number] = {}
        for (first, a), (second, b) in product(self.terms.items(), factors.items()):
            key = "".join(sorted(first + second))
            terms[key] = terms.get(key, 0) + a * b
        return Polynomial(terms)

    def __getitem__(self, key: str) -> Number:
        return self.terms.get(key, 0)

    def in_powers_of(self, name: str, degree: int) -> list[Polynomial]:
        """Of one in x and a later letter: the polynomials in x that multiply each of its powers."""
        return [
            Polynomial({"x" * i: self["x" * i + name * j] for i in range(degree + 1 - j)})
            for j in range(degree + 1)
        ]

    def coefficients(self) -> Vector:
        """Of a polynomial in one unknown."""
        return np.array([self[key] for key in sorted(self.terms, reverse=True)])


def combination(**matrices: Vector) -> Vector:
    """The matrix of polynomials ``x * X + y * Y + ... + one``, from ``x=X, y=Y, ..., one=...``."""
    keys = ["" if name == "one" else name for name in matrices]
    entry = np.frompyfunc(lambda *x: Polynomial(dict(zip(keys, x, strict=True))), len(keys), 1)
    return entry(*matrices.values())


def evaluate(coefficients: Vector, x: Number) -> Number:
    """A polynomial at x, with its highest power first."""
    value = coefficients[0]
    for coefficient in coefficients[1:]:
        value = value * x + coefficient
    return value


def remainder(dividend: list[Polynomial], divisor: list[Polynomial]) -> list[Polynomial]:
    """Both are `in_powers_of` one unknown. The divisor's last coefficient is a plain number."""
    *lower, leading = divisor
    lower, rest = [x * (1 / leading[""]) for x in lower], dividend.copy()
    while len(rest) > (size := len(lower)):
        top = rest.pop()
        rest[-size:] = [x - top * y for x, y in zip(rest[-size:], lower, strict=True)]
    return rest


def packed(matrix: Vector, degrees: Degrees) -> Vector:
    """The coefficients of a matrix of polynomials in x, which have those `degrees`."""
    entries = zip(np.ravel(matrix), np.ravel(degrees), strict=True)
    return np.array([x["x" * power] for x, most in entries for power in range(most, -1, -1)])


def null_vector_at(coefficients: Vector, degrees: Degrees, x: Number) -> Vector:
    """Of a `packed` 3 x 3 matrix, at a root of its determinant."""
    entries = np.split(coefficients, np.cumsum(np.ravel(degrees) + 1)[:-1])
    return longest(cofactors(np.reshape([evaluate(own, x) for own in entries], (3, 3))))


def quadratic_roots(a: Number, half_b: Number, c: Number) -> list[tuple[Number, Number]]:
    """Each root as a numerator and a denominator, so that a = 0 is no special case; else NaN."""
    larger = -half_b - np.copysign(np.sqrt(half_b * half_b - a * c), half_b)
    return [(larger, a), (c, larger)]


def cubic_roots(coefficients: Vector) -> list[Number]:
    """The root that lies farthest from the others, which is always real; then those, or NaN."""
    b, c, d = coefficients[1:] * (1 / coefficients[0])
    shift = b / 3
    p, q = c - b * shift, d + shift * (2 * shift * shift - c)  # of t^3 + p t + q, t = x + shift
    # Newton's method closes in from beyond the outermost root. |q|^(5/16) is near its cube root.
    fourth_root = np.sqrt(np.sqrt(abs(q)))
    beyond = 1.3 * np.fmax(np.sqrt(abs(p)), fourth_root * np.sqrt(np.sqrt(fourth_root)))
    t = np.copysign(beyond, -q)
    for _ in range(_CUBIC_STEPS):
        t = (2 * t * t * t - q) / (3 * t * t + p)
    first = _newton([1, b, c, d], t - shift)
    # Dividing a root out is stable from the constant end if it is large, and from the top if not.
    is_large = abs(first) > abs(shift)
    constant = where(is_large, -d / first, c + first * (b + first))
    linear = where(is_large, (constant - c) / first, b + first)
    return [first, *[top / bottom for top, bottom in quadratic_roots(1, linear / 2, constant)]]


class SturmChain(NamedTuple):
    """Counts a polynomial's real roots below any point, which lets bisection pick out each one.

    Each member of the chain is ``(slope * x + offset) * next - weight * next but one``.
    """

    slopes: Vector
    offsets: Vector
    weights: Vector

    @classmethod
    def of(cls, coefficients: Vector) -> SturmChain:
        upper, lower, links = coefficients, _derivative(coefficients), []
        while len(lower):
            slope = upper[0] / lower[0]
            rest = upper[1:] - slope * np.append(lower[1:], 0)
            offset = rest[0] / lower[0]
            remainder = rest[1:] - offset * lower[1:]
            weight = abs(remainder[0]) if len(remainder) else 0.0
            links.append((slope, offset, weight))
            upper, lower = lower, remainder * (-1 / weight) if len(remainder) else remainder
        return cls(*np.array(links).T)

    @property
    def real_roots(self) -> Number:
        """How many there are. Far out, each member's ratio to the next is that of its slope."""
        return sum(np.sign(slope) for slope in self.slopes)

    def root(self, coefficients: Vector, index: Number) -> Number:
        """The real root that has `index` others below it."""
        changes_above_root = sum(slope > 0 for slope in self.slopes) - index

        def halve(state: Vector) -> Vector:
            middle, step = state
            is_above = self._sign_changes(_unfolded(middle)) < changes_above_root
            return np.array([where(is_above, middle - step, middle + step), step / 2])

        x = _unfolded(repeat(_BISECTIONS - 1, halve, halve(np.array([0.0, 0.5])))[0])
        for _ in range(_NEWTON_STEPS):
            x = _newton(coefficients, x)
        return x

    def _sign_changes(self, x: Number) -> Number:
        values = [0.0, 1.0]
        for slope, offset, weight in reversed(list(zip(*self, strict=True))):
            values.append((slope * x + offset) * values[-1] - weight * values[-2])
        return sum(a * b < 0 for a, b in pairwise(values[1:]))


def chained(coefficients: Vector) -> Vector:
    """A polynomial and its `SturmChain` as one vector, which a solver's solutions can share."""
    return np.append(coefficients, np.array(SturmChain.of(coefficients)))


def roots_exist(polynomial: Vector) -> list[Number]:
    """Of a `chained` polynomial: whether there is a first real root, a second, and so on."""
    coefficients, chain = _unchained(polynomial)
    return [chain.real_roots > index for index in range(len(coefficients) - 1)]


def real_root(polynomial: Vector, index: Number) -> Number:
    """Of a `chained` polynomial."""
    coefficients, chain = _unchained(polynomial)
    return chain.root(coefficients, index)


def _unchained(polynomial: Vector) -> tuple[Vector, SturmChain]:
    coefficients, links = np.split(polynomial, [len(polynomial) // 4 + 1])
    return coefficients, SturmChain(*links.reshape(3, -1))


def _unfolded(within_one: Number) -> Number:
    """Maps (-1, 1) onto all numbers, so that bisection needs no bound on the roots."""
    return within_one / (1 - within_one * within_one)


def _derivative(coefficients: Vector) -> Vector:
    return coefficients[:-1] * np.arange(len(coefficients) - 1.0, 0, -1)


def _newton(coefficients: Vector, x: Number) -> Number:
    return x - evaluate(coefficients, x) / evaluate(_derivative(np.array(coefficients)), x)
