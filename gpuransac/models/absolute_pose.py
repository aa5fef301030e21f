"""The pose of a calibrated camera among known points."""

from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from gpuransac.formula import (
    Number,
    Vector,
    axes,
    cofactors,
    combination,
    cubic_roots,
    determinant,
    dot,
    every,
    inverse,
    least_gap,
    least_height,
    longest,
    norm,
    quadratic_roots,
    skew,
    tangents,
    turn,
    unit,
    where,
)
from gpuransac.models.base import Columns, Frame, Model, as_variant
from gpuransac.models.cameras import View, check_one_given, checked_camera, of_unknown_focal
from gpuransac.models.matches import Match, applied, homogeneous, into
from gpuransac.models.policy import OF_MATCHES
lazy from gpuransac.models import focal_pose


class AbsolutePoseParams(NamedTuple):
    """``pixel ~ K @ (rotation @ X + translation)``."""

    rotation: Vector
    translation: Vector

    @property
    def center(self) -> Any:
        """Where the camera is, in the world."""
        return -(self.rotation * self.translation[..., None]).sum(axis=-2)


class AbsolutePose(Model):
    """A camera's pose from ``(pixels, world)``, by reprojection distance in pixels.

    `K` is a 3 x 3 matrix or a `Camera`, or one for each problem. With a `principal_point` in its
    place, the focal length is estimated too. A point behind the camera is infinitely far off.
    """

    sample_size = 3
    dof = 6
    noise_dimensions = 2
    columns = (2, 3)
    measured_in = (0,)
    policy = OF_MATCHES._replace(solves_in_float64=True)
    has_twins = True  # a small flat target looks the same when it is flipped
    per_problem = ("K", "lens")
    lens: Vector = None
    finds_focal = False

    def __init__(self, K: Any = None, *, principal_point: Any = None) -> None:
        check_one_given("K", K, principal_point)
        if K is None:
            self.K, self.finds_focal, self.sample_size = of_unknown_focal(principal_point), True, 4
            return
        self.K, lens = checked_camera("K", K)
        if lens is not None:
            self.lens = lens

    def for_columns(self, columns: Columns) -> Model:
        super().for_columns(columns)
        return as_variant(self, focal_pose.FocalPose) if self.finds_focal else self

    def view(self, pose: Any) -> View:
        return View(self.K, self.lens)

    def rectify(self, match: Match) -> Match:
        return View(self.K, self.lens).ideal(match[0]), match[1]

    def reframe(self, threshold: Number, image: Frame, world: Frame) -> None:
        self.K = into(image) @ self.K

    def solve(self, *matches: Match) -> list[Any]:
        pixels, points = map(np.array, zip(*matches, strict=True))
        rays = np.array([unit(applied(inverse(self.K), pixel)) for pixel in pixels])
        poses = []
        for depths in _depths(rays, points):
            seen = rays * depths[:, None]
            rotation = axes(*(seen[1:] - seen[0])).T @ axes(*(points[1:] - points[0]))
            shift = where(every(x > 0 for x in depths), seen[0] - rotation @ points[0], np.nan)
            poses.append(AbsolutePoseParams(rotation, shift))
        return poses

    def clearance(self, *matches: Match) -> Number:
        pixels, points = zip(*matches, strict=True)
        return np.fmin(least_gap(pixels), least_height(points))

    def residual(self, pose: Any, match: Match) -> Vector:
        (pixel, point), view = match, self.view(pose)
        *projected, depth = applied(view.K @ np.column_stack(pose[:2]), point)
        offset = np.array(projected) * (1 / depth) - pixel
        return where(depth > 0, view.stretch(pixel) @ offset, np.inf)

    def distance(self, pose: AbsolutePoseParams, match: Match) -> Number:
        """The same exactly, and in an order that keeps the digits of map coordinates."""
        (pixel, point), view = match, self.view(pose)
        *seen, depth = applied(np.column_stack(pose[:2]), point)
        centered = view._replace(K=homogeneous(view.K[:2, :2], [0, 0]))
        offset = centered.real(view.K[:2, :2] @ seen / depth) - (pixel - view.K[:2, 2])
        return where(depth > 0, norm(offset), np.inf)

    def update(self, pose: Any, step: Vector) -> Any:
        rotation = turn(pose.rotation, step[:3])
        return pose._replace(rotation=rotation, translation=pose.translation + step[3:6])

    def restore(self, pose: Any, image: Frame, world: Frame) -> Any:
        rotation = axes(*pose.rotation)
        translation = pose.translation * world.scale - rotation @ world.center
        return pose._replace(rotation=rotation, translation=translation)


def _depths(rays: Vector, points: Vector) -> list[Vector]:
    """The depths along three unit rays that set points as far apart as the given ones: up to four.

    The ratios of the three distances are two conics in the depths. A singular member of their
    pencil is a pair of lines through all common points (Persson and Nordberg, ECCV 2018).
    """
    forms, squares = [], []
    for i, j in combinations(range(3), 2):
        form = np.zeros((3, 3), object)
        form[i, i] = form[j, j] = 1
        form[i, j] = form[j, i] = -dot(rays[i], rays[j])
        forms.append(form)
        squares.append(dot(points[i] - points[j], points[i] - points[j]))
    # Mixed unevenly, or a symmetric triangle would make both conics singular.
    p, q = (forms[at] * squares[2] - forms[2] * squares[at] for at in (0, 1))
    a, b = p + 0.37 * q, q - 0.61 * p
    root = cubic_roots(determinant(combination(x=a, one=b)).coefficients())[0]
    conic = where(abs(root) < 1, a, b)  # the one that is less like the pair of lines

    solutions = []
    for line in _split(a * root + b):
        u, v = tangents(unit(line))
        for s, t in quadratic_roots(u @ conic @ u, u @ conic @ v, v @ conic @ v):
            ratios = u * s + v * t
            size = np.sqrt(sum(squares) / (ratios @ sum(forms) @ ratios))
            solutions.append(ratios * np.copysign(size, ratios[0]))
    return solutions


def _split(conic: Vector) -> tuple[Vector, Vector]:
    """The two lines of a singular conic. Its cofactors are minus the square of where they cross."""
    square = -cofactors(conic)
    crossing = unit(longest(square)) * np.sqrt(np.trace(square))
    product = conic + skew(crossing)
    return longest(product), longest(product.T)
