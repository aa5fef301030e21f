"""The region that 2D points cover: their alpha shape (Edelsbrunner et al., 1983)."""

from typing import Any

import numpy as np
import shapely
from scipy.spatial import Delaunay, QhullError

from gpuransac.backends import Array

_FIRST_POINTS, _MOST_POINTS, _MOST_ADDED = 2000, 100_000, 2000
_USUAL, _LONGEST = 0.8, 2.0  # a triangle's side may be so many times this quantile of theirs
_SMALLEST_HOLE = 2.0  # in squares of that side
_SMALLEST_PIECE = 0.01  # of the largest piece
_TOLERANCE = 0.1  # of that side


def covered(points: Array) -> list[Any]:
    """Shapely's polygons, largest first. There are none if the points are on one line."""
    shuffled = np.random.default_rng(0).permutation(points[:: len(points) // _MOST_POINTS + 1])
    first, rest = shuffled[:_FIRST_POINTS], shuffled[_FIRST_POINTS:]
    try:
        region, side = _alpha_shape(first)
        # A sample's shape is a little too small, which the points just outside it make good.
        outside = rest[~shapely.contains_xy(region, rest)]
        if len(outside):
            region, _ = _alpha_shape(np.vstack([first, outside[:_MOST_ADDED]]), side)
    except QhullError:
        return []
    filled = [
        shapely.Polygon(
            piece.exterior,
            [x for x in piece.interiors if shapely.Polygon(x).area > _SMALLEST_HOLE * side * side],
        )
        for piece in shapely.get_parts(region)
    ]
    region = shapely.union_all(filled).simplify(_TOLERANCE * side)
    pieces = sorted(shapely.get_parts(shapely.orient_polygons(region)), key=lambda x: -x.area)
    return [x for x in pieces if x.area > _SMALLEST_PIECE * pieces[0].area]


def _alpha_shape(points: Array, side: float | None = None) -> tuple[Any, float]:
    """The Delaunay triangles with no longer side. By default, all but those that are unusual."""
    triangles = Delaunay(points)
    corners = points[triangles.simplices]
    sides = np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2).max(axis=1)
    side = side or _LONGEST * float(np.quantile(sides, _USUAL))
    is_kept = np.append(sides <= side, False)  # a neighbour of -1 is none
    own, opposite = np.nonzero(is_kept[:-1, None] & ~is_kept[triangles.neighbors])
    edges = shapely.linestrings(corners[own[:, None], (opposite[:, None] + [1, 2]) % 3])
    region = shapely.build_area(shapely.multilinestrings(edges))
    shapely.prepare(region)
    return region, side
