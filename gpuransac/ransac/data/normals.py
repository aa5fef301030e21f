"""Normals for the rows of a surface: estimated, or checked if they are given.

The search carries each as three further fields of its row. A normal that is known has the length
``1 / cos(max_angle)``, so it agrees with a surface if its part along the surface's normal is at
least 1. A mere guess, which a solver may use but nothing is judged by, has the length 0.5.
"""

from math import cos, radians
from typing import Any

import numpy as np

from gpuransac import backends
from gpuransac.arguments import checked_number, checked_numbers
from gpuransac.backends import Array, Backend, device_for, module_of
from gpuransac.ransac.data.conversion import as_numbers
from gpuransac.ransac.data.problems import FIRST, Listed, Problems, Stacked, one_cloud
from gpuransac.ransac.estimators.choosing import like_input
lazy from gpuransac.spatial.normals import Normals, local_normals
lazy from gpuransac.spatial.tree import kd_order

DEFAULT_MAX_ANGLE = 25
_WIDEST_ANGLE = 89.0  # degrees; beyond it every normal agrees


def estimate_normals(points: Any, *, viewpoint: Any = None, backend: str | None = None) -> Array:
    """Each point's unit normal, from its neighbours; NaN where they form no surface.

    That is so along a wire or a lone scan line, within foliage, and at some edges. A neighbourhood
    has about 50 points, or as many more as the noise or the gaps between scan lines call for.

    Args:
        points: An (N, 3) or (H, W, 3) array-like. The result has its shape, on its device.
        viewpoint: Turn each normal towards this point, such as the scanner. Without it, their
            signs mean nothing.
        backend: As for `fit`.

    >>> import gpuransac as gr
    >>> floor = [(x, y, 0) for x in range(9) for y in range(9)]
    >>> gr.estimate_normals(floor, viewpoint=(0, 0, 2))[40].round(3) + 0
    array([0., 0., 1.])
    """
    problems = one_cloud(points)
    if viewpoint is not None:
        viewpoint = checked_numbers("viewpoint", viewpoint)
        if viewpoint.shape != (3,) or not np.isfinite(viewpoint).all():
            raise ValueError(f"viewpoint must be three finite numbers, not {viewpoint}")
    with device_for(backend, problems.device):
        rows = problems.counts.item()
        chosen = backends.choose(backend, rows=rows, on_device=problems.device is not None)
        xp = chosen.xp
        own = problems.stack(FIRST, xp).reshape(rows, 3)
        vectors, on_surface = _estimated(chosen, own, 0.0)
        found = xp.where(on_surface[:, None], vectors, np.nan).astype(np.float64)
        found /= xp.sqrt((found * found).sum(axis=1, keepdims=True))
        if viewpoint is not None:
            found *= xp.copysign(1, ((xp.asarray(viewpoint) - own) * found).sum(1, keepdims=True))
        return like_input(found, problems).reshape(*problems.grids.get(0, (rows,)), 3)


def checked_angle(max_angle: Any) -> float:
    if not 0 < checked_number("max_angle", max_angle) <= 90:
        raise ValueError(f"max_angle must be above 0 and at most 90 degrees, not {max_angle}")
    return float(max_angle)


def are_given(normals: Any) -> bool:
    if isinstance(normals, str) and normals != "auto":
        raise ValueError(f'normals must be "auto", None or an (N, 3) array, not {normals!r}')
    return not (normals is None or isinstance(normals, str))


def given_normals(normals: Any, rows: int, xp: Any) -> Normals:
    """Of any length. One that is zero or not finite is unknown."""
    given = as_numbers(normals, "normals")
    if given.shape[-1:] != (3,) or given.size != 3 * rows:
        raise ValueError(f"normals must have the shape ({rows}, 3), not {given.shape}")
    given = xp.asarray(backends.on_host(given) if xp is np else given).reshape(rows, 3)
    given = given.astype(np.result_type(given.dtype, np.float32), copy=False)
    with np.errstate(all="ignore"):
        vectors = (given / abs(given).max(axis=1, keepdims=True)).astype(np.float32, copy=False)
        vectors /= xp.sqrt((vectors * vectors).sum(axis=1, keepdims=True))
    is_known = xp.isfinite(vectors).all(axis=1)
    vectors[~is_known] = 0
    return Normals(vectors, is_known)


def encoded(normals: Normals, max_angle: float) -> Array:
    """In place."""
    vectors, length = normals.vectors, 1 / cos(radians(min(max_angle, _WIDEST_ANGLE)))
    is_known = normals.on_surface & (max_angle <= _WIDEST_ANGLE)
    vectors *= module_of(vectors).where(is_known, np.float32(length), np.float32(0.5))[:, None]
    return vectors


def with_normals(
    problems: Problems, normals: Any, max_angle: float, thresholds: Any, backend: Backend
) -> Problems:
    """The same problems, each with its `encoded` normals as a second array."""
    count, xp, joined = len(problems.counts), backend.xp, []
    each = [normals] if count == 1 else normals
    if are_given(normals) and not (hasattr(each, "__len__") and len(each) == count):
        raise ValueError(f"normals must have an array for each of the {count} problems")
    bumps = np.nan_to_num(np.broadcast_to(thresholds, count))
    for at, rows in enumerate(problems.counts.tolist()):
        points = problems.stack(np.array([at]), xp)[0] if rows else xp.empty((0, 3))
        if are_given(normals):
            found = given_normals(each[at], rows, xp)
        else:
            found = _estimated(backend, points, bumps[at])
        own = encoded(found, 90 if normals is None else max_angle)
        joined.append([like_input(x, problems) for x in (points, own)])
    if not isinstance(problems, Stacked):
        return Listed(joined, problems.grids)
    parts = [module_of(x[0]).stack(x) for x in zip(*joined, strict=True)]
    return Stacked(parts, problems.grids.get(0))


def _estimated(backend: Backend, points: Array, roughness: float) -> Normals:
    xp = backend.xp
    found = Normals(xp.zeros(points.shape, np.float32), xp.zeros(len(points), bool))
    if len(finite := xp.isfinite(points).all(axis=1).nonzero()[0]):
        order = finite[kd_order(backend, points.take(finite, axis=0))]
        in_order = local_normals(backend, points.take(order, axis=0), roughness)
        found.vectors[order], found.on_surface[order] = in_order
    return found
