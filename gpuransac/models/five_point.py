"""The essential matrices through five pairs of rays.

Nistér, "An efficient solution to the five-point relative pose problem", 2004.
"""

from typing import NamedTuple

import numpy as np

from gpuransac.formula import (
    Number,
    Polynomial,
    Vector,
    checkpoint,
    combination,
    determinant,
    eliminate,
)
from gpuransac.formula.polynomials import chained, null_vector_at, real_root
from gpuransac.models.matches import epipolar_basis

_ELIMINATED = ("xxx", "yyy", "xxy", "xyy", "xxz", "xx", "yyz", "yy", "xyz", "xy")
_KEPT = ("xzz", "xz", "x", "yzz", "yz", "y", "zzz", "zz", "z", "")


class Essentials(NamedTuple):
    """``E = x X + y Y + z Z + W``, where z is a root and ``equations(z) @ [x, y, 1] = 0``."""

    basis: Vector
    """X, Y, Z and W."""
    equations: Vector
    """For each of three: the coefficients of x's cubic in z, of y's cubic, and of a quartic."""
    polynomial: Vector

    @classmethod
    def through(cls, rays1: Vector, rays2: Vector) -> Essentials:
        basis = checkpoint(epipolar_basis(rays1, rays2)[0].reshape(4, 3, 3))
        e = combination(x=basis[0], y=basis[1], z=basis[2], one=basis[3])
        # Two equal singular values and a zero one: ten cubics in x, y and z.
        square = e @ e.T
        square[np.diag_indices(3)] = [x - np.trace(square) * 0.5 for x in square.diagonal()]
        cubics = [*(square @ e).ravel(), determinant(e)]
        rows = np.array([[x[term] for term in _ELIMINATED + _KEPT] for x in cubics])
        rows = checkpoint(eliminate(checkpoint(rows))[4:])

        # The row of xxz less z times that of xx is linear in x and y; likewise for yy and xy.
        equations = [
            [
                np.append(0, a) - np.append(b, 0)
                for a, b in zip(_parts(rows[at]), _parts(rows[at + 1]), strict=True)
            ]
            for at in (0, 2, 4)
        ]
        polynomial = determinant([[_in_z(x) for x in row] for row in equations]).coefficients()
        flat = np.concatenate([part for row in equations for part in row])
        return cls(basis, flat, chained(polynomial))

    def matrix(self, index: Number) -> Vector:
        z = real_root(self.polynomial, index)
        x, y, w = null_vector_at(self.equations, [[3, 3, 4]] * 3, z)
        return sum(
            matrix * factor for matrix, factor in zip(self.basis, (x, y, z * w, w), strict=True)
        )


def _parts(row: Vector) -> list[Vector]:
    return np.split(row, [3, 6])


def _in_z(coefficients: Vector) -> Polynomial:
    return Polynomial({"z" * power: x for power, x in enumerate(coefficients[::-1])})
