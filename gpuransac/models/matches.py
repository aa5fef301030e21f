"""What the models of matched points share."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from gpuransac.backends import Array, module_of, on_its_device
from gpuransac.formula import Number, Vector, dot, inverse, norm, null_space, where
from gpuransac.models.base import Frame

Match = tuple[Vector, Vector]
Stretches = Sequence[Vector]
_UNSTRETCHED = np.eye(2), np.eye(2)


class TransformParams(NamedTuple):
    """A homogeneous matrix: ``target ~ matrix @ source``."""

    matrix: Vector

    @on_its_device
    def transform(self, points: Any) -> Array:
        """Map (N, D) sources to their targets."""
        xp = module_of(points)
        matrix = xp.asarray(self.matrix).swapaxes(-1, -2)
        points = xp.asarray(points)
        if points.shape[-1:] != (matrix.shape[-1] - 1,):
            raise ValueError(f"points must be (N, {matrix.shape[-1] - 1}), not {points.shape}")
        mapped = points @ matrix[..., :-1, :] + matrix[..., -1, :][..., None, :]
        with np.errstate(divide="ignore", invalid="ignore"):
            return mapped[..., :-1] / mapped[..., -1:]


def applied(matrix: Vector, point: Vector) -> Vector:
    """``matrix @ [*point, 1]``."""
    return np.array([dot(row[:-1], point, start=row[-1]) for row in matrix])


def homogeneous(linear: Vector, shift: Vector) -> Vector:
    return np.vstack([np.column_stack([linear, shift]), np.eye(len(shift) + 1)[-1]])


def into(frame: Frame) -> Vector:
    """The homogeneous matrix from the data's coordinates to the normalised ones."""
    return homogeneous(np.eye(len(frame.center)) / frame.scale, -frame.center / frame.scale)


def out_of(frame: Frame) -> Vector:
    return homogeneous(np.eye(len(frame.center)) * frame.scale, frame.center)


def sampson(fundamental: Vector, match: Match, stretches: Stretches = _UNSTRETCHED) -> Number:
    """The first-order distance of a match from ``x2' F x1 = 0`` (Hartley and Zisserman, 11.4.3).

    This one is signed, and for normalised coordinates. With the `stretches` of two lenses, it is in
    the real images' pixels (Terekhov and Larsson, "Tangent Sampson error", 2023).
    """
    miss, slopes = epipolar_miss(fundamental, match, stretches)
    # At both epipoles the lines vanish, and without a floor rounding would decide the distance.
    slopes = [*(1e-5 * fundamental[:2, :2]).ravel(), *slopes]
    return miss / np.sqrt(dot(slopes, slopes))


def sampson_distance(
    fundamental: Vector, match: Match, stretches: Stretches = _UNSTRETCHED
) -> Number:
    """The same in any units, where the floor can have no length of its own."""
    miss, slopes = epipolar_miss(fundamental, match, stretches)
    floor = 1e-6 * abs(miss) * norm(fundamental[:2, :2].ravel())  # a sliver of the second order
    return where(miss == 0, 0.0, abs(miss) / np.sqrt(dot(slopes, slopes, start=floor)))


def epipolar_miss(fundamental: Vector, match: Match, stretches: Stretches) -> tuple[Number, Vector]:
    """``x2' F x1``, and its derivatives by the four coordinates of the real pixels."""
    x1, x2 = match
    line2, line1 = applied(fundamental, x1), applied(fundamental.T[:2], x2)
    slopes = [line1 @ inverse(stretches[0]), line2[:2] @ inverse(stretches[1])]
    return dot(line2[:2], x2, start=line2[2]), np.concatenate(slopes)


def epipolar_basis(rays1: Vector, rays2: Vector) -> tuple[Vector, Number]:
    """The flat matrices M with ``ray2 @ M @ ray1 = 0`` for all pairs, as from `null_space`."""
    return null_space([np.outer(b, a).ravel() for a, b in zip(rays1, rays2, strict=True)])
