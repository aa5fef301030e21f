"""Rotation matrices in 2D and 3D."""

import numpy as np

from gpuransac.formula.matrices import skew
from gpuransac.formula.values import Vector
from gpuransac.formula.vectors import cross, dot, unit


def axes(*directions: Vector) -> Vector:
    """The rotation with its first row along a direction and, in 3D, its second toward the next."""
    first = unit(directions[0])
    if len(first) == 2:
        return np.array([first, [-first[1], first[0]]])
    third = unit(cross(first, directions[1]))
    return np.array([first, cross(third, first), third])


def turn(rotation: Vector, step: Vector) -> Vector:
    """A rotation, freed of rounding and of any scale, then turned by a step.

    The step is one angle in 2D and a rotation vector in 3D, in radians while it is small. Cayley's
    formula needs no trigonometry.
    """
    half = step / 2
    spin = skew(half) if len(half) == 3 else skew([0, 0, half[0]])[:2, :2]
    small = np.eye(len(spin)) + (spin + spin @ spin) * (2 / dot(half, half, start=1))
    return small @ axes(*rotation)


def similarity_between(sources: Vector, targets: Vector) -> Vector:
    """The scale times rotation that best maps two 2D or three 3D points about their mean."""
    source_axes, target_axes = (axes(*(x[1:] - x[0])) for x in (sources, targets))
    # In their own planes the points are complex numbers, and the map is one complex factor.
    a, b = (
        (points - points.mean(axis=0)) @ own[:2].T
        for points, own in ((sources, source_axes), (targets, target_axes))
    )
    sums = [sum(map(product, a, b, strict=True)) for product in (dot, cross)]
    real, imaginary = np.array(sums) / sum(dot(x, x) for x in a)
    within = np.array(
        [[real, -imaginary, 0], [imaginary, real, 0], [0, 0, np.hypot(real, imaginary)]]
    )
    return target_axes.T @ within[: len(sources), : len(sources)] @ source_axes
