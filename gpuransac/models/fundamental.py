"""The epipolar geometry of two uncalibrated images."""

from typing import NamedTuple

import numpy as np

from gpuransac.formula import (
    Number,
    Vector,
    cofactors,
    combination,
    cross,
    cubic_roots,
    determinant,
    dot,
    every,
    leading_sign,
    longest,
    tangents,
    tilt,
    unit,
    where,
)
from gpuransac.models.base import Frame, Model
from gpuransac.models.matches import Match, applied, epipolar_basis, into, sampson, sampson_distance
from gpuransac.models.policy import OF_MATCHES


class FundamentalParams(NamedTuple):
    """``x2' @ matrix @ x1 == 0``. The matrix has rank 2 and unit norm."""

    matrix: Vector


class Fundamental(Model):
    """A fundamental matrix from matches ``(x1, x2)``, by Sampson distance in pixels."""

    sample_size = 7
    dof = 7
    noise_dimensions = 1
    columns = (2, 2)
    measured_in = (0, 1)
    # Matches on one plane fit a whole family of matrices, and two off it tell which is right
    # (Chum, Werner and Matas, "Two-view geometry estimation unaffected by a dominant plane", 2005).
    policy = OF_MATCHES._replace(rows_that_decide=2)

    def solve(self, *matches: Match) -> list[FundamentalParams]:
        """Seven matches leave a pencil of matrices, of which up to three are singular.

        Hartley and Zisserman, "Multiple View Geometry in Computer Vision", 11.1.2.
        """
        a, b = _pencil(matches)[0].reshape(2, 3, 3)
        in_order = abs(determinant(a)) > abs(determinant(b))  # keeps the roots from infinity
        a, b = where(in_order, a, b), where(in_order, b, a)
        roots = cubic_roots(determinant(combination(x=a, one=b)).coefficients())
        return [FundamentalParams((a * x + b) * (1 / np.sqrt(1 + x * x))) for x in roots]

    def clearance(self, *matches: Match) -> Number:
        return _pencil(matches)[1]

    def accepts(self, params: FundamentalParams, *matches: Match) -> Number:
        """Points in front of both cameras all lie on the same half of their epipolar lines.

        Chum, Werner and Matas, "Epipolar geometry estimation via RANSAC benefits from the oriented
        epipolar constraint", 2004.
        """
        epipole = longest(cofactors(params.matrix.T))
        first, *others = (
            dot(cross(epipole, [*x2, 1])[:2], applied(params.matrix[:2], x1)) for x1, x2 in matches
        )
        return every(first * other > 0 for other in others)

    def residual(self, params: FundamentalParams, match: Match) -> Number:
        return sampson(params.matrix, match)

    def distance(self, params: FundamentalParams, match: Match) -> Number:
        return sampson_distance(params.matrix, match)

    def update(self, params: FundamentalParams, step: Vector) -> FundamentalParams:
        """The matrix is a 2 x 2 core between the planes across its epipoles: its rank stays 2."""
        first, second = (unit(longest(cofactors(x))) for x in (params.matrix, params.matrix.T))
        right, left = tangents(first), tangents(second)
        core = tilt(unit((left @ params.matrix @ right.T).ravel()), step[:3]).reshape(2, 2)
        right, left = right + np.outer(step[3:5], first), left + np.outer(step[5:], second)
        return FundamentalParams(left.T @ core @ right)

    def restore(self, params: FundamentalParams, first: Frame, second: Frame) -> FundamentalParams:
        exact = self.update(params, np.zeros(7)).matrix  # drops the search's rounding
        entries = (into(second).T @ exact @ into(first)).ravel()
        return FundamentalParams((unit(entries) * leading_sign(entries)).reshape(3, 3))


def _pencil(matches: tuple[Match, ...]) -> tuple[Vector, Number]:
    return epipolar_basis(*[[[*x, 1] for x in image] for image in zip(*matches, strict=True)])
