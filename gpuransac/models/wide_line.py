"""A line in too many dimensions for formulas, as matrix products."""

import numpy as np

from gpuransac.backends import Array, module_of
from gpuransac.models.array_model import ArrayModel
from gpuransac.models.layout import Layout
from gpuransac.slices import pieces

_CANCELLED = 1e-9  # of the terms' size: a square below this has lost too many digits
_NUMBERS_AT_ONCE = 1 << 20
_MOST_TURNS = 30
_SETTLED = 1e-13


class WideLine(ArrayModel):
    broadcasts = False


def wide_line(record: type, dimension: int) -> ArrayModel:
    return WideLine(
        sample_size=2,
        fit=_join,
        distance=_distances,
        refit=_principal_axis,
        layout=Layout(record, ((dimension,), (dimension,))),
        noise_dimensions=dimension - 1,
    )


def _lines(points: Array, directions: Array) -> Array:
    xp = module_of(points)
    leaders = xp.take_along_axis(directions, abs(directions).argmax(axis=1)[:, None], axis=1)
    directions = directions / leaders
    return xp.hstack([points, directions / xp.linalg.norm(directions, axis=1, keepdims=True)])


def _join(pairs: Array) -> Array:
    # Anchored at the end nearer the origin, which keeps its precision if the other is at 1e30.
    a, b = pairs[:, 0], pairs[:, 1]
    a_is_nearer = abs(a).max(axis=1, keepdims=True) <= abs(b).max(axis=1, keepdims=True)
    return _lines(module_of(pairs).where(a_is_nearer, a, b), b - a)


def _distances(lines: Array, points: Array) -> Array:
    xp = module_of(points)
    anchors, directions = xp.split(lines, 2, axis=1)
    if len(lines) == 1:
        offsets = points - anchors
        offsets -= (offsets @ directions.T) * directions
        return xp.sqrt(_dots(offsets, offsets))[None]
    center = anchors[_dots(anchors, anchors).argsort()[len(anchors) // 2]]
    moved, shifts = points - center, _across(anchors - center, directions)
    sizes, along = _dots(moved, moved), directions @ moved.T
    squares = (-2 * shifts) @ moved.T
    squares += sizes
    squares += _dots(shifts, shifts)[:, None]
    squares -= xp.square(along, out=along)

    which, rows = divmod(xp.flatnonzero(squares < _CANCELLED * sizes), len(points))
    at_once = max(_NUMBERS_AT_ONCE // points.shape[1], 1)
    for some in pieces(len(rows), at_once):
        line, row = which[some], rows[some]
        offsets = _across(points[row] - anchors[line], directions[line])
        squares[line, row] = _dots(offsets, offsets)
    return xp.sqrt(squares, out=squares)


def _principal_axis(points: Array) -> Array:
    """By power iteration, which needs only a few turns for points along a line."""
    xp, mean = module_of(points), points.mean(axis=0, keepdims=True)
    points -= mean
    points /= abs(points).max()
    direction = points[_dots(points, points).argmax()]
    for _ in range(_MOST_TURNS):
        before, direction = direction, (points @ direction) @ points
        direction /= xp.linalg.norm(direction)
        if not abs(direction - before).max() > _SETTLED:
            break
    else:
        direction = xp.linalg.svd(points, full_matrices=False)[2][0]
    return _lines(mean, direction[None])[0]


def _across(offsets: Array, directions: Array) -> Array:
    """Each offset without its part along its own direction."""
    return offsets - _dots(offsets, directions)[:, None] * directions


def _dots(a: Array, b: Array) -> Array:
    return np.einsum("ij,ij->i", a, b) if module_of(a) is np else (a * b).sum(axis=1)
