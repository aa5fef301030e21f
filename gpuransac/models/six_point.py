"""The fundamental matrices through six matches of one camera whose focal length is unknown.

Pixels are about the principal point. Eliminating the focal length leaves a cubic and a quintic in
the entries of F (Kukelova, Kileel, Sturmfels and Pajdla, "A clever elimination strategy for
efficient minimal solvers", 2017).
"""

from typing import NamedTuple

import numpy as np

from gpuransac.formula import (
    Number,
    Polynomial,
    Vector,
    checkpoint,
    cofactors,
    combination,
    determinant,
    dot,
    quadratic_roots,
    where,
)
from gpuransac.formula.polynomials import chained, null_vector_at, packed, real_root, remainder
from gpuransac.models.matches import epipolar_basis

_DEGREES = [[5 + row - column for column in range(3)] for row in range(3)]


class Fundamentals(NamedTuple):
    """``F = x X + y Y + W``, where x is a root and ``equations(x) @ [1, y, y * y] = 0``."""

    basis: Vector
    equations: Vector
    polynomial: Vector

    @classmethod
    def through(cls, rays1: Vector, rays2: Vector) -> Fundamentals:
        basis = checkpoint(epipolar_basis(rays1, rays2)[0].reshape(3, 3, 3))
        matrix = combination(x=basis[0], y=basis[1], one=basis[2])
        a, b, c, d = _blocks(matrix)
        quintic = (b @ a @ c) * (b @ b - c @ c) + d * ((a @ c) @ (a @ c) - (b @ a) @ (b @ a))
        # The remainders of the quintic times 1, y and y * y, on division by the cubic.
        cubic = determinant(matrix).in_powers_of("y", 3)
        rows = [remainder(quintic.in_powers_of("y", 5), cubic)]
        for _ in range(2):
            rows.append(remainder([Polynomial({}), *rows[-1]], cubic))
        polynomial = determinant(np.array(rows)).coefficients()
        return cls(basis, packed(rows, _DEGREES), chained(polynomial))

    def matrix(self, index: Number) -> Vector:
        x = real_root(self.polynomial, index)
        one, y, _ = null_vector_at(self.equations, _DEGREES, x)
        return self.basis[0] * (x * one) + self.basis[1] * y + self.basis[2] * one


def focal_of(fundamental: Vector) -> Number:
    """What makes it an essential matrix, or NaN.

    Its square solves a quadratic, which holds even where the cameras' axes meet (Sturm, 2001).
    """
    a, b, c, d = _blocks(fundamental)
    bb, cc, across = dot(b, b), dot(c, c), dot(a @ c, a @ c) + dot(b @ a, b @ a)
    leading = 2 * across - (bb + cc) * dot(a.ravel(), a.ravel())
    roots = quadratic_roots(leading, 2 * d * (b @ a @ c) + (bb - cc) ** 2 / 2, (bb + cc) * d * d)
    first, second = (np.sqrt(top / bottom) for top, bottom in roots)
    evenness = [_evenness(essential_of(fundamental, x)) for x in (first, second)]
    return where((evenness[0] > evenness[1]) | np.isnan(second), first, second)


def essential_of(fundamental: Vector, focal: Number) -> Vector:
    return fundamental * np.outer([focal, focal, 1], [focal, focal, 1])


def _evenness(matrix: Vector) -> Number:
    """At its greatest if the two singular values are equal."""
    entries, minors = matrix.ravel(), cofactors(matrix).ravel()
    return dot(minors, minors) / dot(entries, entries) ** 2


def _blocks(matrix: Vector) -> tuple[Vector, Vector, Vector, Number]:
    return matrix[:2, :2], matrix[:2, 2], matrix[2, :2], matrix[2, 2]
