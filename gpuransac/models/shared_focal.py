"""The motion of one camera whose focal length is unknown."""

from typing import Any, NamedTuple

from gpuransac.formula import Number, Vector
from gpuransac.formula.polynomials import roots_exist
from gpuransac.models import six_point
from gpuransac.models.base import Frame, Model, as_variant
from gpuransac.models.cameras import View
from gpuransac.models.matches import Match, epipolar_basis
from gpuransac.models.relative_pose import (
    PureRotation,
    RelativePose,
    RelativePoseParams,
    decomposed,
    facing,
)
from gpuransac.models.unknown_focal import (
    LOOSEST_FOCAL,
    SHORTEST_FOCAL,
    reframed,
    with_focal,
    zoomed,
)


class SharedFocalParams(NamedTuple):
    """As `RelativePoseParams`, with the focal length of both views in pixels."""

    rotation: Vector
    translation: Vector
    focal: Number

    @property
    def essential(self) -> Any:
        return RelativePoseParams(*self[:2]).essential


class SharedFocal(RelativePose):
    dof = 6
    loosest_focal = LOOSEST_FOCAL

    def views(self, pose: Any) -> tuple[View, View]:
        focal = 1.0 if pose is None else pose.focal
        return with_focal(self.K1, focal), with_focal(self.K2, focal)

    def reframe(self, threshold: Number, first: Frame, second: Frame) -> None:
        self.K1, self.K2 = reframed(self.K1, first), reframed(self.K2, second)
        self._threshold = threshold

    def prepare(self, *matches: Match) -> tuple[six_point.Fundamentals, list[Number]]:
        found = six_point.Fundamentals.through(*self._rays(None, matches))
        return found, roots_exist(found.polynomial)

    def solution(self, found: six_point.Fundamentals, index: Number, *matches: Match) -> Any:
        matrix = found.matrix(index)
        pose = SharedFocalParams(None, None, six_point.focal_of(matrix))
        rays1, rays2 = self._rays(pose, matches)
        essential = six_point.essential_of(matrix, pose.focal)
        rotation, translation = decomposed(essential, rays1[0], rays2[0])
        return SharedFocalParams(rotation, facing(rotation, translation, rays1, rays2), pose.focal)

    def clearance(self, *matches: Match) -> Number:
        return epipolar_basis(*self._rays(None, matches))[1]

    def allows(self, pose: SharedFocalParams) -> Number:
        return pose.focal > SHORTEST_FOCAL

    def update(self, pose: Any, step: Vector) -> Any:
        return super().update(pose, step)._replace(focal=zoomed(pose.focal, step))

    def restore(self, pose: Any, first: Frame, second: Frame) -> Any:
        return super().restore(pose, first, second)._replace(focal=pose.focal * first.scale)

    def simpler(self) -> Model | None:
        return as_variant(self, _TurnedWithFocal)


class _TurnedWithFocal(SharedFocal, PureRotation):
    dof = 4

    def simpler(self) -> None:
        return None
