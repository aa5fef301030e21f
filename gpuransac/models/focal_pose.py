"""The pose of a camera whose focal length is unknown, among known points."""

from typing import Any, NamedTuple

import numpy as np

from gpuransac.formula import (
    Number,
    Vector,
    axes,
    checkpoint,
    combination,
    determinant,
    dot,
    every,
    least_gap,
    norm,
    null_space,
    unit,
)
from gpuransac.formula.polynomials import roots_exist
from gpuransac.formula.quadrics import Intersection
from gpuransac.models.absolute_pose import AbsolutePose, AbsolutePoseParams
from gpuransac.models.base import Frame, StagedModel
from gpuransac.models.cameras import View
from gpuransac.models.matches import Match, applied
from gpuransac.models.unknown_focal import (
    LOOSEST_FOCAL,
    SHORTEST_FOCAL,
    reframed,
    with_focal,
    zoomed,
)

_SPARE_EQUATION = 0.1  # of the sample's size in the image, by which its points may miss


class FocalPoseParams(NamedTuple):
    """As `AbsolutePoseParams`, with the focal length in pixels."""

    rotation: Vector
    translation: Vector
    focal: Number

    @property
    def center(self) -> Any:
        return AbsolutePoseParams(*self[:2]).center


class _Projections(NamedTuple):
    """The matrices that project four points exactly, and those among them that are cameras."""

    basis: Vector
    equations: Vector
    polynomial: Vector


class FocalPose(AbsolutePose, StagedModel):
    """P4Pf by three quadrics (Kukelova, Heller and Fitzgibbon, CVPR 2016).

    They are taken over the null space of the whole matrix, so that the points may be on a plane.
    """

    dof = 7
    loosest_focal = LOOSEST_FOCAL

    def view(self, pose: Any) -> View:
        return with_focal(self.K, pose.focal)

    def reframe(self, threshold: Number, image: Frame, world: Frame) -> None:
        self.K = reframed(self.K, image)

    def prepare(self, *matches: Match) -> tuple[_Projections, list[Number]]:
        basis = checkpoint(self._projections(matches)[0].reshape(4, 3, 4))
        a, b, c = combination(x=basis[0], y=basis[1], z=basis[2], one=basis[3])[:, :3]
        # The first two rows are at right angles and equally long. One mixture of those conditions
        # is enough, and one that changes with the sample fails for no view in particular.
        x, y = unit(matches[0][0] - self.K[:2, 2])
        found = Intersection.of([a @ c, b @ c, (a @ b) * (2 * x) + (a @ a - b @ b) * y])
        return _Projections(basis, *found), roots_exist(found.polynomial)

    def solution(self, shared: _Projections, index: Number, *matches: Match) -> FocalPoseParams:
        weights = Intersection(*shared[1:]).point(index)
        matrix = np.tensordot(weights, shared.basis, 1)
        matrix = matrix * np.copysign(1 / norm(matrix[2, :3]), determinant(matrix[:, :3]))
        focal = np.sqrt(norm(matrix[0, :3]) * norm(matrix[1, :3]))
        ahead, right, down = axes(matrix[2, :3], unit(matrix[0, :3]))
        rotation = np.array([right, down, ahead])
        middle = np.array([x for _, x in matches]).mean(axis=0)
        seen = applied(matrix, middle) * np.array([1 / focal, 1 / focal, 1])
        return FocalPoseParams(rotation, seen - rotation @ middle, focal)

    def clearance(self, *matches: Match) -> Number:
        return np.fmin(least_gap([x for x, _ in matches]), self._projections(matches)[1])

    def accepts(self, pose: FocalPoseParams, *matches: Match) -> Number:
        """Four matches have one equation to spare, which few wrong samples meet."""
        first, *others = (pixel for pixel, _ in matches)
        size = sum(dot(x - first, x - first) for x in others) / 3
        misses = (self.residual(pose, match) for match in matches)
        return every(dot(x, x) < _SPARE_EQUATION**2 * size for x in misses)

    def allows(self, pose: FocalPoseParams) -> Number:
        return pose.focal > SHORTEST_FOCAL

    def update(self, pose: Any, step: Vector) -> Any:
        """A longer lens also steps back, so that the middle of the scene keeps its size."""
        moved, focal = super().update(pose, step), zoomed(pose.focal, step)
        backed = moved.translation * np.array([1, 1, focal / pose.focal])
        return FocalPoseParams(moved.rotation, backed, focal)

    def restore(self, pose: Any, image: Frame, world: Frame) -> Any:
        return super().restore(pose, image, world)._replace(focal=pose.focal * image.scale)

    def _projections(self, matches: tuple[Match, ...]) -> tuple[Vector, Number]:
        rows = []
        for pixel, point in matches:
            x, y = pixel - self.K[:2, 2]
            rows += [np.outer(own, [*point, 1]).ravel() for own in ([1, 0, -x], [0, 1, -y])]
        return null_space(rows)
