"""Affine maps in 2D and 3D, and the similarities, rigid motions and translations among them."""

import copy
from itertools import combinations
from typing import Any

import numpy as np

from gpuransac.formula import (
    Number,
    Vector,
    every,
    inverse,
    norm,
    similarity_between,
    smallest,
    thickness,
    turn,
)
from gpuransac.models.base import Columns, Frame, Model, wrong_columns
from gpuransac.models.matches import Match, TransformParams, applied, homogeneous, into, out_of
from gpuransac.models.transform import Transform


class SimilarityParams(TransformParams):
    """``target = scale * rotation @ source + translation``."""

    __slots__ = ()

    @property
    def scale(self) -> Any:
        return np.linalg.norm(self.matrix[..., 0, :-1], axis=-1)

    @property
    def rotation(self) -> Any:
        return self.matrix[..., :-1, :-1] / self.scale[..., None, None]

    @property
    def translation(self) -> Any:
        return self.matrix[..., :-1, -1]

    @property
    def angle(self) -> Any:
        """In 2D: the degrees by which x turns towards y."""
        if self.matrix.shape[-1] != 3:
            return None
        return np.degrees(np.arctan2(self.matrix[..., 1, 0], self.matrix[..., 0, 0]))


class Affine(Transform):
    """``dst = A @ src + t`` from ``(src, dst)`` in 2D or 3D, by distance in `dst`."""

    sample_size = 3
    _params = TransformParams

    def solve(self, *matches: Match) -> list[TransformParams]:
        sources, targets = map(np.array, zip(*matches, strict=True))
        linear = self._linear_part(sources, targets)
        shift = targets.mean(axis=0) - linear @ sources.mean(axis=0)
        return [self._params(homogeneous(linear, shift))]

    def clearance(self, *matches: Match) -> Number:
        return smallest(thickness(np.array(points)) for points in zip(*matches, strict=True))

    def residual(self, params: TransformParams, match: Match) -> Vector:
        source, target = match
        return applied(params.matrix[:-1], source) - target

    def update(self, params: TransformParams, step: Vector) -> TransformParams:
        linear, shift = params.matrix[:-1, :-1], params.matrix[:-1, -1]
        size = len(shift)
        return TransformParams(homogeneous(self._moved(linear, step[size:]), shift + step[:size]))

    def restore(self, params: TransformParams, source: Frame, target: Frame) -> TransformParams:
        exact = self.update(params, np.zeros(self.dof or 0))  # drops the search's rounding
        return TransformParams(out_of(target) @ exact.matrix @ into(source))

    def for_columns(self, columns: Columns) -> Model:
        if columns not in ((2, 2), (3, 3)):
            raise wrong_columns(self, "a tuple of two (N, 2) or two (N, 3) arrays", columns)
        model = copy.copy(self)
        model.sample_size, model.dof = self._sizes(columns[0] or 0)
        model.noise_dimensions = columns[0]
        return model

    def _sizes(self, dimension: int) -> tuple[int, int]:
        """The rows in a sample, and the degrees of freedom."""
        return dimension + 1, dimension * (dimension + 1)

    def _linear_part(self, sources: Vector, targets: Vector) -> Vector:
        return (inverse(sources[1:] - sources[0]) @ (targets[1:] - targets[0])).T

    def _moved(self, linear: Vector, step: Vector) -> Vector:
        return linear + step.reshape(linear.shape)


class Similarity(Affine):
    """``dst = s R @ src + t``, with s positive and R a rotation, never a reflection."""

    sample_size = 2
    _params = SimilarityParams

    def _sizes(self, dimension: int) -> tuple[int, int]:
        return dimension, dimension * (dimension + 1) // 2 + 1

    def _linear_part(self, sources: Vector, targets: Vector) -> Vector:
        return similarity_between(sources, targets)

    def _moved(self, linear: Vector, step: Vector) -> Vector:
        growth = step[0] + np.sqrt(1 + step[0] ** 2)  # always positive
        return turn(linear, step[1:]) * (norm(linear[0]) * growth)


class Rigid(Affine):
    """``dst = R @ src + t``, with R a rotation, never a reflection."""

    sample_size = 2
    _params = SimilarityParams
    measured_in = (0, 1)
    framed_options = ("_slack",)
    _slack: Number = np.inf

    def reframe(self, threshold: Number, source: Frame, target: Frame) -> None:
        self._slack = 2 * threshold

    def accepts(self, params: TransformParams, *matches: Match) -> Number:
        """Between two inliers, the lengths differ by at most twice the threshold."""
        edges = combinations(matches, 2)
        return every(abs(norm(a - b) - norm(p - q)) <= self._slack for (a, p), (b, q) in edges)

    def allows(self, params: TransformParams) -> Number:
        return True

    def _sizes(self, dimension: int) -> tuple[int, int]:
        return dimension, dimension * (dimension + 1) // 2

    def _linear_part(self, sources: Vector, targets: Vector) -> Vector:
        scaled = similarity_between(sources, targets)
        return scaled * (1 / norm(scaled[0]))

    def _moved(self, linear: Vector, step: Vector) -> Vector:
        return turn(linear, step)


class Translation(Affine):
    """``dst = src + t``."""

    sample_size = 1
    _params = SimilarityParams
    measured_in = (0, 1)

    def clearance(self, *matches: Match) -> Number:
        return np.inf

    def allows(self, params: TransformParams) -> Number:
        return True

    def residual(self, params: TransformParams, match: Match) -> Vector:
        source, target = match
        return source - target + params.matrix[:-1, -1]

    def _sizes(self, dimension: int) -> tuple[int, int]:
        return 1, dimension

    def _linear_part(self, sources: Vector, targets: Vector) -> Vector:
        return np.eye(sources.shape[1])

    def _moved(self, linear: Vector, step: Vector) -> Vector:
        return np.eye(len(linear))
