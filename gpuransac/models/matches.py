"""What the models of matched points share."""

from typing import Any, NamedTuple

import numpy as np

from gpuransac.arguments import checked_numbers
from gpuransac.backends import Array, module_of, on_its_device
from gpuransac.formula import Number, Vector, dot, norm, null_space, where
from gpuransac.models.base import Frame

Match = tuple[Vector, Vector]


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


def sampson(fundamental: Vector, match: Match) -> Number:
    """The first-order distance of a match from ``x2' F x1 = 0`` (Hartley and Zisserman, 11.4.3).

    This one is signed, and for normalised coordinates.
    """
    x1, x2 = match
    line2, line1 = applied(fundamental, x1), applied(fundamental.T[:2], x2)
    # At both epipoles the lines vanish, and without a floor rounding would decide the distance.
    slopes = [*(1e-5 * fundamental[:2, :2]).ravel(), *line1, *line2[:2]]
    return dot(line2[:2], x2, start=line2[2]) / np.sqrt(dot(slopes, slopes))


def sampson_distance(fundamental: Vector, match: Match) -> Number:
    """The same in any units, where the floor can have no length of its own."""
    x1, x2 = match
    line2, line1 = applied(fundamental, x1), applied(fundamental.T[:2], x2)
    miss, slopes = abs(dot(line2[:2], x2, start=line2[2])), [*line1, *line2[:2]]
    floor = 1e-6 * miss * norm(fundamental[:2, :2].ravel())  # a sliver of the second-order term
    return where(miss == 0, 0.0, miss / np.sqrt(dot(slopes, slopes, start=floor)))


def epipolar_basis(rays1: Vector, rays2: Vector) -> tuple[Vector, Number]:
    """The flat matrices M with ``ray2 @ M @ ray1 = 0`` for all pairs, as from `null_space`."""
    return null_space([np.outer(b, a).ravel() for a, b in zip(rays1, rays2, strict=True)])


def checked_camera(name: str, camera: Any) -> Array:
    """One 3 x 3 matrix of intrinsics, or a stack with one for each problem."""
    matrix = checked_numbers(name, camera, "a 3 x 3 camera matrix, or one for each problem")
    if matrix.shape[-2:] != (3, 3) or matrix.ndim > 3:
        raise ValueError(f"{name} must be (3, 3) or (problems, 3, 3), not of shape {matrix.shape}")
    stack = matrix.reshape(-1, 3, 3)
    is_valid = np.isfinite(stack).all(axis=(1, 2)) & ~np.tril(stack, -1).any(axis=(1, 2))
    is_valid &= stack.diagonal(0, 1, 2).all(axis=1) & (stack[:, 2, 2] == 1)
    if not is_valid.all():
        which = f"{name}[{is_valid.argmin()}]" if matrix.ndim == 3 else name
        raise ValueError(
            f"{which} must be [[fx, s, cx], [0, fy, cy], [0, 0, 1]], with fx, fy not 0"
        )
    return matrix
