"""A projective map between two images."""

import numpy as np

from gpuransac.formula import (
    Number,
    Vector,
    cross,
    every,
    leading_sign,
    smallest,
    unit,
    where,
)
from gpuransac.models.base import Frame
from gpuransac.models.matches import Match, TransformParams, applied, into, out_of
from gpuransac.models.transform import Transform

_NEAR_ZERO = 1e-5  # for the last entry, against the same denominator at the centre of the data


class Homography(Transform):
    """``x2 ~ matrix @ x1`` from matches ``(x1, x2)``, by transfer distance in the second image.

    The matrix ends in 1. If that entry is near 0, it has unit norm.
    """

    sample_size = 4
    dof = 8
    noise_dimensions = 2
    columns = (2, 2)

    def solve(self, *matches: Match) -> list[TransformParams]:
        """Map the first three points to their matches, each weighted so that the fourth follows."""
        sources, targets = zip(*matches, strict=True)
        a, b, c = (_areas(targets) / _areas(sources))[:3]
        weighted = np.array([[*targets[0], 1], [*targets[1], 1], [*targets[2], 1]]).T * [a, b, c]
        opposite_sides = [_line(sources[i], sources[j]) for i, j in ((1, 2), (2, 0), (0, 1))]
        return [TransformParams(unit((weighted @ opposite_sides).ravel()).reshape(3, 3))]

    def clearance(self, *matches: Match) -> Number:
        return smallest(map(_least_height, zip(*matches, strict=True)))

    def accepts(self, params: TransformParams, *matches: Match) -> Number:
        """A view of a plane keeps the orientation of all its triangles, or mirrors them all."""
        sources, targets = zip(*matches, strict=True)
        first, *others = _areas(sources) * _areas(targets)
        return every(first * other > 0 for other in others)

    def residual(self, params: TransformParams, match: Match) -> Vector:
        source, target = match
        x, y, w = applied(params.matrix, source)
        return np.array([x, y]) * (1 / w) - target

    def update(self, params: TransformParams, step: Vector) -> TransformParams:
        # A small homography of the second image, which fixes no entry, as any may be zero.
        return TransformParams((np.eye(3) + np.append(step, 0).reshape(3, 3)) @ params.matrix)

    def restore(self, params: TransformParams, first: Frame, second: Frame) -> TransformParams:
        entries = (out_of(second) @ params.matrix @ into(first)).ravel()
        can_end_in_one = abs(entries[8]) > _NEAR_ZERO * abs(params.matrix[2, 2])
        entries = where(can_end_in_one, entries / entries[8], unit(entries) * leading_sign(entries))
        return TransformParams(entries.reshape(3, 3))


def _areas(points: tuple[Vector, ...]) -> Vector:
    """For each of four points, twice the signed area of the triangle of the other three."""
    a, b, c, d = points
    corners = (b, c, d), (c, a, d), (a, b, d), (a, b, c)
    return np.array([cross(q - p, r - p) for p, q, r in corners])


def _least_height(points: tuple[Vector, ...]) -> Number:
    """At most that of any triangle of the points, from areas that the solver needs anyway."""
    first, *others = points
    size = abs(np.array(others) - first).sum()
    return where(size > 0, smallest(abs(_areas(points))) / size, 0.0)


def _line(p: Vector, q: Vector) -> Vector:
    return np.array([p[1] - q[1], q[0] - p[0], cross(p, q)])
