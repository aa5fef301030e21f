"""The directions of the cylinders through five points, of which there are up to six.

Put one point at the origin. A cylinder along d is then ``|d x p|^2 = 2 w . p``, with ``w . d = 0``.
The other four points are linear in the three unknowns of w, which leaves d on a conic, and makes
``w . d`` a cubic. Where those two meet is the root of a sextic.
"""

from typing import NamedTuple

import numpy as np

from gpuransac.formula import (
    Number,
    Polynomial,
    SturmChain,
    Vector,
    cofactors,
    combination,
    dot,
    evaluate,
    unit,
)
from gpuransac.formula.matrices import askew

# Pipes often lie along a coordinate axis, where the elimination would divide by zero.
_ASKEW = askew(3)


class Axes(NamedTuple):
    """Each direction is (x, 1, z), with x a root of the sextic and z a ratio of polynomials."""

    sextic: Vector
    chain: Vector
    top: Vector
    bottom: Vector

    @classmethod
    def through(cls, points: Vector) -> Axes:
        edges = (points[1:] - points[0]) @ _ASKEW.T
        d = combination(x=[1, 0, 0], one=[0, 1, 0], z=[0, 0, 1])
        squares = np.array([dot(d, d) * dot(p, p) - dot(d, p) * dot(d, p) for p in edges])
        duals = cofactors(edges[:3])
        w = np.array([dot(squares[:3], column) for column in duals.T])
        conic = dot(w, edges[3]) - squares[3] * dot(duals[0], edges[0])

        c, b, a = _in_powers_of_z(conic, 2)
        c, b = c * (1 / a[""]), b * (1 / a[""])
        rest = _in_powers_of_z(dot(w, d), 3)
        while len(rest) > 2:  # z^2 = -b z - c
            leader = rest.pop()
            rest[-2:] = rest[-2] - leader * c, rest[-1] - leader * b
        top, bottom = rest
        sextic = (top * top - b * top * bottom + c * bottom * bottom).coefficients()
        sextic = sextic * (1 / sextic[0])
        chain = np.array(SturmChain.of(sextic))
        return cls(sextic, chain, top.coefficients(), bottom.coefficients())

    @property
    def real_roots(self) -> Number:
        return SturmChain(*self.chain).real_roots

    def direction(self, index: Number) -> Vector:
        x = SturmChain(*self.chain).root(self.sextic, index)
        bottom = evaluate(self.bottom, x)
        return unit(np.array([x * bottom, bottom, -evaluate(self.top, x)]) @ _ASKEW)


def _in_powers_of_z(polynomial: Polynomial, degree: int) -> list[Polynomial]:
    """The coefficients of 1, z, z^2 and so on, as polynomials in x."""
    return [
        Polynomial({"x" * i: polynomial["x" * i + "z" * j] for i in range(degree + 1 - j)})
        for j in range(degree + 1)
    ]
