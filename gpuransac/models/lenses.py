"""OpenCV's two models of a lens, as formulas that also work on arrays.

An *ideal* pixel is where a pinhole camera with the same matrix would have seen a point.
"""

from typing import NamedTuple

import numpy as np

from gpuransac.formula import Number, Vector, cofactors, determinant, dot, evaluate, inverse, repeat

FISHEYE_COEFFICIENTS, PINHOLE_COEFFICIENTS = 4, 8

_NEWTON_STEPS = 12
_CONVERGED = 1e-8  # in focal lengths
_WIDEST_ANGLE = np.radians(89.5)


class Lens(NamedTuple):
    K: Vector
    coefficients: Vector
    """A fisheye's k1 to k4; or else k1, k2, p1, p2 and k3 to k6."""

    def distorted(self, ideal: Vector) -> tuple[Vector, Number]:
        """The real pixel, and whether the model holds so far out: a polynomial folds back."""
        moved, slopes = self._moved(self._normalised(ideal))
        return self._pixel(moved), _is_unfolded(slopes)

    def undistorted(self, pixel: Vector) -> tuple[Vector, Number]:
        """The ideal pixel, by Newton's method, and whether there is one."""
        target = self._normalised(pixel)
        point = self._from_fisheye(target) if self._is_fisheye else self._from_pinhole(target)
        moved, slopes = self._moved(point)
        is_found = dot(moved - target, moved - target) < _CONVERGED**2
        return self._pixel(point), is_found & _is_unfolded(slopes)

    def stretch(self, ideal: Vector) -> Vector:
        """The derivative of the real pixel by the ideal one."""
        return self.K[:2, :2] @ self._moved(self._normalised(ideal))[1] @ inverse(self.K[:2, :2])

    @property
    def _is_fisheye(self) -> bool:
        return len(self.coefficients) == FISHEYE_COEFFICIENTS

    def _normalised(self, pixel: Vector) -> Vector:
        return _times(inverse(self.K[:2, :2]), [pixel[0] - self.K[0, 2], pixel[1] - self.K[1, 2]])

    def _pixel(self, point: Vector) -> Vector:
        return np.array([dot(row[:2], point, start=row[2]) for row in self.K[:2]])

    def _moved(self, point: Vector) -> tuple[Vector, Vector]:
        """Where the lens takes a normalised point, and the symmetric derivative of that."""
        x, y = point
        square = x * x + y * y + 1e-14
        if self._is_fisheye:
            angle, rate = self._bent(np.arctan(radius := np.sqrt(square)))
            factor, p1, p2 = angle / radius, 0.0, 0.0
            growth = (rate / (1 + square) - factor) / square
        else:
            k1, k2, p1, p2, k3, k4, k5, k6 = self.coefficients
            below = 1 / evaluate([k6, k5, k4, 1], square)
            factor = evaluate([k3, k2, k1, 1], square) * below
            rising, falling = (
                evaluate([3 * c, 2 * b, a], square) for a, b, c in ((k1, k2, k3), (k4, k5, k6))
            )
            growth = 2 * (rising - factor * falling) * below
        shear = 2 * (p1 * y + p2 * x)
        moved = [x * (factor + shear) + p2 * square, y * (factor + shear) + p1 * square]
        mixed = growth * x * y + 2 * (p1 * x + p2 * y)
        along_x = factor + growth * x * x + shear + 4 * p2 * x
        along_y = factor + growth * y * y + shear + 4 * p1 * y
        return np.array(moved), np.array([[along_x, mixed], [mixed, along_y]])

    def _bent(self, angle: Number) -> tuple[Number, Number]:
        """A fisheye's radius for a ray at this angle from its axis, and the derivative of that."""
        k1, k2, k3, k4 = self.coefficients
        rate = evaluate([9 * k4, 7 * k3, 5 * k2, 3 * k1, 1], angle * angle)
        return angle * evaluate([k4, k3, k2, k1, 1], angle * angle), rate

    def _from_pinhole(self, target: Vector) -> Vector:
        def improved(point: Vector) -> Vector:
            moved, slopes = self._moved(point)
            return point - _times(cofactors(slopes), moved - target) * (1 / determinant(slopes))

        return repeat(_NEWTON_STEPS, improved, 0.7 * target)  # the target may be beyond a fold

    def _from_fisheye(self, target: Vector) -> Vector:
        radius = np.sqrt(dot(target, target, start=1e-14))

        def improved(state: Vector) -> Vector:
            bent, rate = self._bent(state[0])
            return np.array([np.fmin(state[0] - (bent - radius) / rate, _WIDEST_ANGLE)])

        [angle] = repeat(_NEWTON_STEPS, improved, [np.fmin(radius, _WIDEST_ANGLE)])
        return target * (np.tan(angle) / radius)


def _times(matrix: Vector, point: Vector) -> Vector:
    return np.array([dot(row, point) for row in matrix])


def _is_unfolded(slopes: Vector) -> Number:
    return (determinant(slopes) > 0) & (slopes[0, 0] > 0)
