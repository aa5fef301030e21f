"""The directions of the cylinders through five points, of which there are up to six.

Put one point at the origin. A cylinder along d is then ``|d x p|^2 = 2 w . p``, with ``w . d = 0``.
The other four points are linear in the three unknowns of w, which leaves d on a conic, and makes
``w . d`` a cubic. Where those two meet is the root of a sextic.
"""

from typing import NamedTuple

import numpy as np

from gpuransac.formula import (
    Number,
    Vector,
    cofactors,
    combination,
    dot,
    evaluate,
    unit,
)
from gpuransac.formula.matrices import askew
from gpuransac.formula.polynomials import chained, real_root, remainder

# Pipes often lie along a coordinate axis, where the elimination would divide by zero.
_ASKEW = askew(3)


class Axes(NamedTuple):
    """Each direction is (x, 1, z), with x a root of the sextic and z a ratio of polynomials."""

    sextic: Vector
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

        c, b, a = conic.in_powers_of("z", 2)
        top, bottom = remainder(dot(w, d).in_powers_of("z", 3), [c, b, a])
        c, b = c * (1 / a[""]), b * (1 / a[""])
        sextic = (top * top - b * top * bottom + c * bottom * bottom).coefficients()
        return cls(chained(sextic * (1 / sextic[0])), top.coefficients(), bottom.coefficients())

    def direction(self, index: Number) -> Vector:
        x = real_root(self.sextic, index)
        bottom = evaluate(self.bottom, x)
        return unit(np.array([x * bottom, bottom, -evaluate(self.top, x)]) @ _ASKEW)
