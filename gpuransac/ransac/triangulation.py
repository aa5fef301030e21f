"""The points that two views of known pose have in common."""

from functools import lru_cache
from typing import Any

import numpy as np

from gpuransac.arguments import checked_number
from gpuransac.backends import Array, Lanes
from gpuransac.formula import Number, Vector, cross, dot, inverse, norm, where
from gpuransac.formula.program import Formula, Table
from gpuransac.models import RelativePose
from gpuransac.models.base import as_row
from gpuransac.models.matches import epipolar_miss
from gpuransac.models.relative_pose import fundamental_of, stretches
from gpuransac.models.traced import TracedModel
from gpuransac.ransac.estimators.choosing import for_each_row

_CORRECTIONS = 2


def triangulated(
    model: Any, pose: Any, matches: Any, backend: str, threshold: float, min_parallax: Any
) -> Array:
    if not isinstance(model, RelativePose):
        raise TypeError(f"only a RelativePose can triangulate, not a {type(model).__name__}")
    if min_parallax is not None and not 0 <= checked_number("min_parallax", min_parallax) < 180:
        raise ValueError(f"min_parallax must be from 0 to 180 degrees, not {min_parallax}")

    def intersect(estimator: Any, params: Array, table: Array, lanes: Lanes, numbers: Array) -> Any:
        own, angle = estimator.backend, np.nan if min_parallax is None else np.radians(min_parallax)
        arrays = params, table, numbers, own.xp.full(1, angle)
        return own.map(_intersector(estimator.formulas.traced), lanes, *arrays)[0].T

    return for_each_row(intersect, model, pose, matches, (2, 2), backend, threshold).reshape(-1, 3)


@lru_cache(16)
def _intersector(traced: TracedModel) -> Formula:
    def point(lane: Number, params: Vector, table: Table, numbers: Vector, least: Number) -> Vector:
        model, pose = traced.bind(numbers[1:]), traced.layout.unflatten(params)
        views, match = model.views(pose), model.rectify(as_row(table[lane], traced.columns))
        moved = _corrected(fundamental_of(pose, *views), match, stretches(views, match))
        first, second = (view.ray(pixel) for view, pixel in zip(views, moved, strict=True))
        turned = pose.rotation @ first
        normal = cross(second, turned)
        found = first * (dot(cross(pose.translation, second), normal) / dot(normal, normal))

        least = where(np.isnan(least), sum(view.angle(numbers[0]) for view in views), least)
        has_parallax = np.arctan2(norm(normal), dot(second, turned)) >= least
        is_ahead = (found[2] > 0) & (dot(pose.rotation[2], found, start=pose.translation[2]) > 0)
        return where(has_parallax & is_ahead, found, np.nan)

    return point


def _corrected(fundamental: Vector, match: Any, stretch: Any) -> Any:
    """The nearest match whose rays meet (Lindstrom, "Triangulation made easy", 2010)."""
    shift, moved = np.zeros(4), match
    for _ in range(_CORRECTIONS):
        miss, slopes = epipolar_miss(fundamental, moved, stretch)
        shift = slopes * ((dot(slopes, shift) - miss) / dot(slopes, slopes))
        parts = zip(match, stretch, np.split(shift, 2), strict=True)
        moved = [pixel + inverse(own) @ offset for pixel, own, offset in parts]
    return moved
