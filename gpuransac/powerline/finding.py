"""Finding the curves that hang freely in the air, each once."""

from typing import Any

import numpy as np

from gpuransac.backends import Array
from gpuransac.detection import detect
from gpuransac.powerline.curves import THRESHOLD, WIDEST_GAP, WIRE, Curve, Piece
from gpuransac.powerline.joining import joined
from gpuransac.powerline.voxels import Voxels
from gpuransac.spatial.patches import thinned

_FEWEST_ROWS = 9
_LEAST_RUN = 8.0  # metres
_STEEPEST = 1.0  # as a slope
_SHELL = 0.8, 1.8  # metres from a wire, where there is only air
_STRETCH = 2.0  # metres
_FREE_SHARE = 0.5  # of a wire's stretches, which must have only air around them


def hanging_curves(voxels: Voxels, rows: Array, **keywords: Any) -> list[Piece]:
    """Among some rows. The keywords are for `detect`."""
    firsts, cubes = thinned(voxels.points[rows], 2 * THRESHOLD)
    found = detect(
        WIRE,
        voxels.points[rows[firsts]],
        THRESHOLD,
        min_inliers=_FEWEST_ROWS,
        max_gap=WIDEST_GAP,
        max_iterations=500,
        max_false_alarms=None,
        **keywords,
    )
    labels = found.labels[cubes]
    order = labels.argsort(kind="stable")
    by_label = np.split(rows[order], labels[order].searchsorted(range(len(found))))
    pieces = [
        Piece(Curve.over(x.params, voxels.points[own]), own)
        for x, own in zip(found, by_label[1:], strict=True)
    ]
    pieces = [x for x in pieces if _is_plausible(x.curve)]
    nearby = [x.curve.rows_within(voxels, _SHELL[1]) for x in pieces]
    is_wire = np.zeros(len(voxels.points), bool)
    for near, distances in nearby:
        is_wire[near[distances <= THRESHOLD]] = True
    pieces = [
        piece
        for piece, (near, distances) in zip(pieces, nearby, strict=True)
        if _hangs_freely(voxels.points, piece, near[(distances > _SHELL[0]) & ~is_wire[near]])
    ]
    return joined(voxels.points, pieces, keywords["backend"])


def _is_plausible(curve: Curve) -> bool:
    return curve.run >= _LEAST_RUN and np.ptp(curve.ends[:, 2]) <= _STEEPEST * curve.run


def _hangs_freely(points: Array, piece: Piece, beside: Array) -> bool:
    """Along most of it, nothing but other wires is near: it is no roof's edge, jib or crossarm."""
    own, crowded = (
        np.unique(piece.curve.places(points[x]) // _STRETCH) for x in (piece.rows, beside)
    )
    return bool(np.mean(~np.isin(own, crowded)) >= _FREE_SHARE)
