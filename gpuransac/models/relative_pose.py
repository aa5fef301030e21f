"""The motion between two calibrated cameras."""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from gpuransac.formula import (
    Number,
    Vector,
    axes,
    cofactors,
    cross,
    determinant,
    dot,
    every,
    inverse,
    largest,
    longest,
    norm,
    skew,
    tilt,
    turn,
    unit,
    where,
)
from gpuransac.models.base import Frame, Model, StagedModel, as_variant
from gpuransac.models.five_point import Essentials
from gpuransac.models.matches import (
    Match,
    applied,
    checked_camera,
    epipolar_basis,
    homogeneous,
    into,
    sampson,
    sampson_distance,
)
from gpuransac.models.policy import OF_MATCHES


class RelativePoseParams(NamedTuple):
    """``X2 = rotation @ X1 + translation``. The translation is a unit vector, or else zero."""

    rotation: Vector
    translation: Vector

    @property
    def essential(self) -> Any:
        return np.cross(self.translation[..., None], self.rotation, axis=-2)


class RelativePose(StagedModel):
    """The pose of camera 2 from pixel matches ``(x1, x2)``, by Sampson distance in pixels.

    Each camera is a 3 x 3 matrix, or one for each problem. `K2` is `K1` unless it is given.
    """

    sample_size = 5
    dof = 5
    noise_dimensions = 1
    columns = (2, 2)
    measured_in = (0, 1)
    # A distant background fits any translation.
    policy = OF_MATCHES._replace(solves_in_float64=True, rows_that_decide=2)
    has_twins = True
    per_problem = ("K1", "K2")
    framed_options = ("_slack",)
    _slack: Number = 0.0
    """An angle that noise can explain."""

    def __init__(self, K1: Any, K2: Any = None) -> None:
        self.K1 = checked_camera("K1", K1)
        self.K2 = self.K1 if K2 is None else checked_camera("K2", K2)

    def reframe(self, threshold: Number, first: Frame, second: Frame) -> None:
        self.K1, self.K2 = into(first) @ self.K1, into(second) @ self.K2
        self._slack = threshold / abs(self.K1[0, 0]) + threshold / abs(self.K2[0, 0])

    def prepare(self, *matches: Match) -> tuple[Essentials, list[Number]]:
        """Up to ten essential matrices, and a rotation alone if the rays keep their angles."""
        rays1, rays2 = self._rays(matches)
        essentials = Essentials.through(rays1, rays2)
        edges = combinations(zip(map(unit, rays1), map(unit, rays2), strict=True), 2)
        is_rotation = every(
            abs(norm(a - b) - norm(p - q)) < self._slack for (a, p), (b, q) in edges
        )
        return essentials, [*[essentials.real_roots > index for index in range(10)], is_rotation]

    def solution(
        self, essentials: Essentials, index: Number, *matches: Match
    ) -> RelativePoseParams:
        rays1, rays2 = self._rays(matches)
        rotation, translation = _decomposed(essentials.matrix(index), rays1[0], rays2[0])
        # Without a baseline the equations are singular, and any direction will do.
        rotation = where(index < 10, rotation, axes(*rays2).T @ axes(*rays1))
        translation = where(index < 10, translation, [1.0, 0.0, 0.0])
        depths = [
            _parallax(translation, rotation @ a, b) for a, b in zip(rays1, rays2, strict=True)
        ]
        return RelativePoseParams(rotation, translation * np.copysign(1.0, sum(depths)))

    def clearance(self, *matches: Match) -> Number:
        independence = epipolar_basis(*self._rays(matches))[1] * abs(self.K1[0, 0])
        return np.fmin(independence, largest(map(_width, zip(*matches, strict=True))))

    def accepts(self, pose: RelativePoseParams, *matches: Match) -> Number:
        """Each point is in front of both cameras, or too far away to tell."""
        rays = zip(*self._rays(matches), strict=True)
        agree = [_same_side(pose.translation, pose.rotation @ a, b) > 0 for a, b in rays]
        return every([*agree, *[self.admits(pose, match) for match in matches]])

    def admits(self, pose: RelativePoseParams, match: Match) -> Number:
        """Depth alone tells a translation from its opposite, and a plane's two poses apart."""
        [ray1], [ray2] = self._rays((match,))
        parallax = _parallax(pose.translation, pose.rotation @ ray1, ray2)
        return parallax >= -0.75 * self._slack * norm(cross(pose.translation, ray2))

    def residual(self, pose: RelativePoseParams, match: Match) -> Number:
        essential = skew(pose.translation) @ pose.rotation
        return sampson(inverse(self.K2).T @ essential @ inverse(self.K1), match)

    def distance(self, pose: RelativePoseParams, match: Match) -> Number:
        """The same about the principal points, which keeps the digits of large coordinates."""
        first, second = (homogeneous(K[:2, :2], [0, 0]) for K in (self.K1, self.K2))
        matrix = inverse(second).T @ skew(pose.translation) @ pose.rotation @ inverse(first)
        centered = match[0] - self.K1[:2, 2], match[1] - self.K2[:2, 2]
        has_moved = dot(pose.translation, pose.translation) > 0
        transfer = _transfer(second @ pose.rotation @ inverse(first), centered)
        return where(has_moved, sampson_distance(matrix, centered), norm(transfer))

    def update(self, pose: RelativePoseParams, step: Vector) -> RelativePoseParams:
        return RelativePoseParams(turn(pose.rotation, step[:3]), tilt(pose.translation, step[3:]))

    def restore(self, pose: RelativePoseParams, first: Frame, second: Frame) -> RelativePoseParams:
        return RelativePoseParams(axes(*pose.rotation), unit(pose.translation))

    def simpler(self) -> Model | None:
        return as_variant(self, _PureRotation)

    def _rays(self, matches: tuple[Match, ...]) -> list[Vector]:
        return [
            [np.append(applied(inverse(camera)[:2], pixel), 1) for pixel in pixels]
            for camera, pixels in zip((self.K1, self.K2), zip(*matches, strict=True), strict=True)
        ]


class _PureRotation(RelativePose):
    """A camera that only turned, which maps each pixel to a pixel rather than to a line."""

    dof = 3
    noise_dimensions = 2

    def simpler(self) -> None:
        return None

    def admits(self, pose: RelativePoseParams, match: Match) -> Number:
        return True

    def residual(self, pose: RelativePoseParams, match: Match) -> Vector:
        return _transfer(self.K2 @ pose.rotation @ inverse(self.K1), match)

    def update(self, pose: RelativePoseParams, step: Vector) -> RelativePoseParams:
        return RelativePoseParams(turn(pose.rotation, step), np.zeros(3))

    def restore(self, pose: RelativePoseParams, first: Frame, second: Frame) -> RelativePoseParams:
        return RelativePoseParams(axes(*pose.rotation), np.zeros(3))


def _transfer(homography: Vector, match: Match) -> Vector:
    *mapped, depth = applied(homography, match[0])
    return where(depth > 0, np.array(mapped) * (1 / depth) - match[1], np.inf)


def _width(points: tuple[Vector, ...]) -> Number:
    """About how far 2D points are from one line."""
    edges = np.array(points[1:]) - points[0]
    scatter = edges.T @ edges
    return np.sqrt(abs(determinant(scatter)) / np.trace(scatter))


def _decomposed(essential: Vector, ray1: Vector, ray2: Vector) -> tuple[Vector, Vector]:
    """A rotation, and a translation up to its sign.

    For ``E = [t]x R`` with a unit t, ``R = cof(E) - [t]x E``; the opposite sign gives the twisted
    rotation (Horn, "Recovering baseline and orientation from essential matrix", 1990).
    """
    essential = essential * (np.sqrt(2) / norm(essential.ravel()))
    along = cofactors(essential)
    translation = unit(longest(along.T))
    across = skew(translation) @ essential
    sign = np.copysign(1.0, _same_side(translation, (along - across) @ ray1, ray2))
    return axes(*(along - across * sign)), translation


def _same_side(translation: Vector, turned: Vector, ray2: Vector) -> Number:
    """Positive if the point's depths in the two cameras have the same sign."""
    return dot(cross(translation, turned), cross(translation, ray2))


def _parallax(translation: Vector, turned: Vector, ray2: Vector) -> Number:
    """The rays' angle times that of ray 2 to the baseline; negative if they meet behind."""
    return dot(cross(ray2, turned), cross(translation, ray2))
