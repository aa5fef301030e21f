"""The points that three quadrics in x, y and z have in common.

Kukelova, Heller and Fitzgibbon, "Efficient intersection of three quadrics and applications in
computer vision", 2016.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpuransac.formula.matrices import determinant, inverse
from gpuransac.formula.polynomials import Polynomial, chained, null_vector_at, packed, real_root
from gpuransac.formula.values import Number, Vector

_DEGREES = [[2, 2, 3], [2, 2, 3], [3, 3, 4]]


class Intersection(NamedTuple):
    """Each x is a root, and ``equations(x) @ [y, z, 1] = 0``."""

    equations: Vector
    polynomial: Vector

    @classmethod
    def of(cls, quadrics: Sequence[Polynomial]) -> Intersection:
        leading = [[own[term] for term in ("yy", "zz", "yz")] for own in quadrics]
        rest = [[_in_x(own, "y", 1), _in_x(own, "z", 1), _in_x(own, "", 2)] for own in quadrics]
        # Each of these gives a product in terms of y, z and 1.
        yy, zz, yz = (np.array(rest).T @ -inverse(np.array(leading)).T).T

        def times(unknown: int, form: Vector) -> Vector:
            product = [[yy, yz], [yz, zz]][unknown]
            found = product[0] * form[0] + product[1] * form[1]
            found[unknown] += form[2]
            return found

        first, second = times(1, yy) - times(0, yz), times(0, zz) - times(1, yz)
        rows = np.array([first, second, times(1, times(1, yy)) - times(0, times(1, yz))])
        polynomial = determinant(rows).coefficients()
        return cls(packed(rows, _DEGREES), chained(polynomial))

    def point(self, index: Number) -> Vector:
        """In homogeneous coordinates."""
        x = real_root(self.polynomial, index)
        y, z, one = null_vector_at(self.equations, _DEGREES, x)
        return np.array([x * one, y, z, one])


def _in_x(quadric: Polynomial, factor: str, degree: int) -> Polynomial:
    return Polynomial({"x" * power: quadric["x" * power + factor] for power in range(degree + 1)})
