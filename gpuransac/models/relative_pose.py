"""The motion between two calibrated cameras."""

from collections.abc import Sequence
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
from gpuransac.formula.polynomials import roots_exist
from gpuransac.models.base import Columns, Frame, Model, StagedModel, as_variant
from gpuransac.models.cameras import View, check_one_given, checked_camera, of_unknown_focal
from gpuransac.models.five_point import Essentials
from gpuransac.models.matches import (
    Match,
    Stretches,
    applied,
    epipolar_basis,
    homogeneous,
    into,
    sampson,
    sampson_distance,
)
from gpuransac.models.policy import OF_MATCHES
lazy from gpuransac.models import shared_focal


class RelativePoseParams(NamedTuple):
    """``X2 = rotation @ X1 + translation``. The translation is a unit vector, or else zero."""

    rotation: Vector
    translation: Vector

    @property
    def essential(self) -> Any:
        return np.cross(self.translation[..., None], self.rotation, axis=-2)


class RelativePose(StagedModel):
    """The pose of camera 2 from pixel matches ``(x1, x2)``, by Sampson distance in pixels.

    Each camera is a 3 x 3 matrix or a `Camera`, or one for each problem. `K2` is `K1` unless it is
    given. With a `principal_point` in their place, one camera took both views, and its focal length
    is estimated too.
    """

    sample_size = 5
    dof = 5
    noise_dimensions = 1
    columns = (2, 2)
    measured_in = (0, 1)
    # A distant background fits any translation.
    policy = OF_MATCHES._replace(solves_in_float64=True, rows_that_decide=2)
    has_twins = True
    per_problem = ("K1", "K2", "lens1", "lens2")
    framed_options = ("_threshold",)
    lens1: Vector = None
    lens2: Vector = None
    finds_focal = False
    _threshold: Number = 0.0

    def __init__(self, K1: Any = None, K2: Any = None, *, principal_point: Any = None) -> None:
        check_one_given("K1", K1, principal_point)
        if K1 is None:
            check_one_given("K2", K2, principal_point)
            self.K1 = self.K2 = of_unknown_focal(principal_point)
            self.finds_focal, self.sample_size = True, 6
            return
        first = checked_camera("K1", K1)
        self.K1, lens1 = first
        self.K2, lens2 = first if K2 is None else checked_camera("K2", K2)
        if lens1 is not None or lens2 is not None:
            self.lens1, self.lens2 = lens1, lens2

    def for_columns(self, columns: Columns) -> Model:
        super().for_columns(columns)
        return as_variant(self, shared_focal.SharedFocal) if self.finds_focal else self

    def views(self, pose: Any) -> tuple[View, View]:
        return View(self.K1, self.lens1), View(self.K2, self.lens2)

    def rectify(self, match: Match) -> Match:
        return View(self.K1, self.lens1).ideal(match[0]), View(self.K2, self.lens2).ideal(match[1])

    def reframe(self, threshold: Number, first: Frame, second: Frame) -> None:
        self.K1, self.K2, self._threshold = into(first) @ self.K1, into(second) @ self.K2, threshold

    def prepare(self, *matches: Match) -> tuple[Any, list[Number]]:
        """Up to ten essential matrices, and a rotation alone if the rays keep their angles."""
        rays1, rays2 = self._rays(None, matches)
        essentials, slack = Essentials.through(rays1, rays2), self._slack(None)
        edges = combinations(zip(map(unit, rays1), map(unit, rays2), strict=True), 2)
        is_rotation = every(abs(norm(a - b) - norm(p - q)) < slack for (a, p), (b, q) in edges)
        return essentials, [*roots_exist(essentials.polynomial), is_rotation]

    def solution(self, essentials: Any, index: Number, *matches: Match) -> Any:
        rays1, rays2 = self._rays(None, matches)
        rotation, translation = decomposed(essentials.matrix(index), rays1[0], rays2[0])
        # Without a baseline the equations are singular, and any direction will do.
        rotation = where(index < 10, rotation, axes(*rays2).T @ axes(*rays1))
        translation = where(index < 10, translation, [1.0, 0.0, 0.0])
        return RelativePoseParams(rotation, facing(rotation, translation, rays1, rays2))

    def clearance(self, *matches: Match) -> Number:
        independence = epipolar_basis(*self._rays(None, matches))[1] * abs(self.K1[0, 0])
        return np.fmin(independence, largest(map(_width, zip(*matches, strict=True))))

    def accepts(self, pose: RelativePoseParams, *matches: Match) -> Number:
        """Each point is in front of both cameras, or too far away to tell."""
        rays = zip(*self._rays(pose, matches), strict=True)
        agree = [_same_side(pose.translation, pose.rotation @ a, b) > 0 for a, b in rays]
        return every([*agree, *[self.admits(pose, match) for match in matches]])

    def admits(self, pose: RelativePoseParams, match: Match) -> Number:
        """Depth alone tells a translation from its opposite, and a plane's two poses apart."""
        [ray1], [ray2] = self._rays(pose, (match,))
        parallax = _parallax(pose.translation, pose.rotation @ ray1, ray2)
        return parallax >= -0.75 * self._slack(pose) * norm(cross(pose.translation, ray2))

    def residual(self, pose: RelativePoseParams, match: Match) -> Number:
        views = self.views(pose)
        return sampson(fundamental_of(pose, *views), match, stretches(views, match))

    def distance(self, pose: RelativePoseParams, match: Match) -> Number:
        """The same about the principal points, which keeps the digits of large coordinates."""
        views = [x._replace(K=homogeneous(x.K[:2, :2], [0, 0])) for x in self.views(pose)]
        real = match[0] - self.K1[:2, 2], match[1] - self.K2[:2, 2]
        ideal = views[0].ideal(real[0]), views[1].ideal(real[1])
        epipolar = sampson_distance(fundamental_of(pose, *views), ideal, stretches(views, ideal))
        mapped, is_ahead = _turned(pose, views, ideal[0])
        transfer = where(is_ahead, norm(views[1].real(mapped) - real[1]), np.inf)
        return where(dot(pose.translation, pose.translation) > 0, epipolar, transfer)

    def update(self, pose: Any, step: Vector) -> Any:
        rotation, translation = turn(pose.rotation, step[:3]), tilt(pose.translation, step[3:5])
        return pose._replace(rotation=rotation, translation=translation)

    def restore(self, pose: Any, first: Frame, second: Frame) -> Any:
        return pose._replace(rotation=axes(*pose.rotation), translation=unit(pose.translation))

    def simpler(self) -> Model | None:
        return as_variant(self, PureRotation)

    def _slack(self, pose: Any) -> Number:
        """An angle that noise can explain."""
        return sum(view.angle(self._threshold) for view in self.views(pose))

    def _rays(self, pose: Any, matches: tuple[Match, ...]) -> list[Vector]:
        """Those through a lens may be nearly sideways, and so are given one length."""
        return [
            [view.ray(x) if view.lens is None else unit(view.ray(x)) for x in pixels]
            for view, pixels in zip(self.views(pose), zip(*matches, strict=True), strict=True)
        ]


class PureRotation(RelativePose):
    """A camera that only turned, which maps each pixel to a pixel rather than to a line."""

    dof = 3
    noise_dimensions = 2

    def simpler(self) -> None:
        return None

    def admits(self, pose: RelativePoseParams, match: Match) -> Number:
        return True

    def residual(self, pose: RelativePoseParams, match: Match) -> Vector:
        mapped, is_ahead = _turned(pose, views := self.views(pose), match[0])
        return where(is_ahead, views[1].stretch(match[1]) @ (mapped - match[1]), np.inf)

    def update(self, pose: Any, step: Vector) -> Any:
        return pose._replace(rotation=turn(pose.rotation, step[:3]), translation=np.zeros(3))

    def restore(self, pose: Any, first: Frame, second: Frame) -> Any:
        return pose._replace(rotation=axes(*pose.rotation), translation=np.zeros(3))


def fundamental_of(pose: Any, first: View, second: View) -> Vector:
    return inverse(second.K).T @ (skew(pose.translation) @ pose.rotation) @ inverse(first.K)


def stretches(views: Sequence[View], match: Match) -> Stretches:
    return [view.stretch(pixel) for view, pixel in zip(views, match, strict=True)]


def facing(rotation: Vector, translation: Vector, rays1: Vector, rays2: Vector) -> Vector:
    """The translation, with the sign that puts the points in front."""
    depths = [_parallax(translation, rotation @ a, b) for a, b in zip(rays1, rays2, strict=True)]
    return translation * np.copysign(1.0, sum(depths))


def _turned(pose: Any, views: Sequence[View], pixel: Vector) -> tuple[Vector, Number]:
    """Where the rotation alone takes it, and whether that is in front of the second camera."""
    *mapped, depth = applied(views[1].K @ pose.rotation @ inverse(views[0].K), pixel)
    return np.array(mapped) * (1 / depth), depth > 0


def _width(points: tuple[Vector, ...]) -> Number:
    """About how far 2D points are from one line."""
    edges = np.array(points[1:]) - points[0]
    scatter = edges.T @ edges
    return np.sqrt(abs(determinant(scatter)) / np.trace(scatter))


def decomposed(essential: Vector, ray1: Vector, ray2: Vector) -> tuple[Vector, Vector]:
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
