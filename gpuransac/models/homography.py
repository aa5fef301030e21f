"""A projective map between two images."""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from gpuransac.backends import Array, module_of
from gpuransac.formula import (
    Number,
    Vector,
    cross,
    dot,
    every,
    leading_sign,
    smallest,
    triangle_height,
    unit,
    where,
)
from gpuransac.models.base import Frame, Model

Match = tuple[Vector, Vector]

_NEAR_ZERO = 1e-8  # for the last entry, against the same denominator at the centre of the data


class HomographyParams(NamedTuple):
    """``x2 ~ matrix @ x1``. The last entry is 1; if it is near 0, the matrix has unit norm."""

    matrix: Vector

    def transform(self, points: Any) -> Array:
        """Map (N, 2) points of the first image into the second."""
        xp = module_of(points)
        matrix = xp.asarray(self.matrix).swapaxes(-1, -2)
        mapped = xp.asarray(points) @ matrix[..., :2, :] + matrix[..., 2, :][..., None, :]
        with np.errstate(divide="ignore", invalid="ignore"):
            return mapped[..., :2] / mapped[..., 2:]


class Homography(Model):
    """A homography from matches ``(x1, x2)``, by transfer distance in the second image."""

    sample_size = 4
    dof = 8
    columns = (2, 2)

    def solve(self, *matches: Match) -> list[HomographyParams]:
        """Map the first three points to their matches, each weighted so that the fourth follows."""
        sources, targets = zip(*matches, strict=True)
        a, b, c = (_areas(targets) / _areas(sources))[:3]
        weighted = np.array([[*targets[0], 1], [*targets[1], 1], [*targets[2], 1]]).T * [a, b, c]
        opposite_sides = [_line(sources[i], sources[j]) for i, j in ((1, 2), (2, 0), (0, 1))]
        return [HomographyParams(unit((weighted @ opposite_sides).ravel()).reshape(3, 3))]

    def clearance(self, *matches: Match) -> Number:
        images = zip(*matches, strict=True)
        return smallest(triangle_height(*x) for image in images for x in combinations(image, 3))

    def accepts(self, params: HomographyParams, *matches: Match) -> Number:
        """A view of a plane keeps the orientation of all its triangles, or mirrors them all."""
        sources, targets = zip(*matches, strict=True)
        first, *others = _areas(sources) * _areas(targets)
        return every(first * other > 0 for other in others)

    def residual(self, params: HomographyParams, match: Match) -> Vector:
        source, target = match
        x, y, w = (dot(row[:2], source, start=row[2]) for row in params.matrix)
        return np.array([x, y]) * (1 / w) - target

    def update(self, params: HomographyParams, step: Vector) -> HomographyParams:
        # A small homography of the second image, which fixes no entry, as any may be zero.
        return HomographyParams((np.eye(3) + np.append(step, 0).reshape(3, 3)) @ params.matrix)

    def restore(self, params: HomographyParams, first: Frame, second: Frame) -> HomographyParams:
        (x1, y1), (x2, y2), s1, s2 = first.center, second.center, first.scale, second.scale
        into_first = np.array([[1, 0, -x1], [0, 1, -y1], [0, 0, s1]])
        out_of_second = np.array([[s2, 0, x2], [0, s2, y2], [0, 0, 1]])
        entries = (out_of_second @ params.matrix @ into_first).ravel()
        can_end_in_one = abs(entries[8]) > _NEAR_ZERO * abs(params.matrix[2, 2]) * s1
        entries = where(can_end_in_one, entries / entries[8], unit(entries) * leading_sign(entries))
        return HomographyParams(entries.reshape(3, 3))


def _areas(points: tuple[Vector, ...]) -> Vector:
    """For each of four points, twice the signed area of the triangle of the other three."""
    a, b, c, d = points
    corners = (b, c, d), (c, a, d), (a, b, d), (a, b, c)
    return np.array([cross(q - p, r - p) for p, q, r in corners])


def _line(p: Vector, q: Vector) -> Vector:
    return np.array([p[1] - q[1], q[0] - p[0], cross(p, q)])
