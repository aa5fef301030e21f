"""Finding the curves that hang freely in the air, each once."""

from typing import Any, NamedTuple

import numpy as np
from scipy.spatial import KDTree

from gpuransac.backends import Array
from gpuransac.detection import detect
from gpuransac.models import Catenary
from gpuransac.powerline.curves import THRESHOLD, Curve
from gpuransac.powerline.voxels import Voxels
from gpuransac.ransac import fit
from gpuransac.spatial.patches import thinned

WIRE = Catenary(a=(30, 20_000), lean=25)

_FEWEST_ROWS = 9
_WIDEST_GAP, _WIDEST_BRIDGED_GAP = 15.0, 100.0  # metres without a return
_LEAST_RUN, _STEEPEST = 8.0, 1.0
_DOUBT = 8.0  # metres beyond a curve's end, for each of which it may be a metre off
_SAME_WIRE = 0.9  # of each piece's rows, which a curve through both must hold
_SHELL = 0.8, 1.8  # metres from a wire, where there is only air
_STRETCH, _FREE_SHARE = 2.0, 0.5  # metres; and of those stretches


class Piece(NamedTuple):
    curve: Curve
    rows: Array


def hanging_curves(voxels: Voxels, rows: Array, **keywords: Any) -> list[Piece]:
    """Among some rows. The keywords are for `detect`."""
    firsts, cubes = thinned(voxels.points[rows], 2 * THRESHOLD)
    found = detect(
        WIRE,
        voxels.points[rows[firsts]],
        THRESHOLD,
        min_inliers=_FEWEST_ROWS,
        max_gap=_WIDEST_GAP,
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
    is_wire = np.zeros(len(voxels.points), bool)
    pieces = [x for x in pieces if _is_plausible(x.curve)]
    for piece in pieces:
        is_wire[piece.rows] = True
    pieces = [x for x in pieces if _hangs_freely(voxels, x, is_wire)]
    return _joined(voxels.points, pieces, keywords["backend"])


def _is_plausible(curve: Curve) -> bool:
    return curve.run >= _LEAST_RUN and np.ptp(curve.ends[:, 2]) <= _STEEPEST * curve.run


def _hangs_freely(voxels: Voxels, piece: Piece, is_wire: Array) -> bool:
    """Along most of it, nothing but other wires is near: it is no roof's edge, jib or crossarm."""
    curve = piece.curve
    rows, distances = curve.rows_within(voxels, _SHELL[1])
    others = rows[(distances > _SHELL[0]) & ~is_wire[rows]]
    own, crowded = (
        np.unique(curve.places(voxels.points[x]) // _STRETCH) for x in (piece.rows, others)
    )
    return bool(np.mean(~np.isin(own, crowded)) >= _FREE_SHARE)


def _joined(points: Array, pieces: list[Piece], backend: str | None) -> list[Piece]:
    """Pieces of one wire come apart at trees and gaps, and those of a wide bundle side by side."""
    if not pieces:
        return []
    tree = KDTree(np.concatenate([x.curve.ends for x in pieces]))
    is_left, wires = np.ones(len(pieces), bool), []
    for at in np.argsort([-x.curve.run for x in pieces], kind="stable"):
        if not is_left[at]:
            continue
        wire, is_left[at], tried = pieces[at], False, set[int]()
        while (other := _next_in_line(tree, wire.curve, is_left, tried)) is not None:
            if both := _as_one(points, wire, pieces[other], backend):
                wire, is_left[other], tried = both, False, set()
            else:
                tried.add(other)
        wires.append(wire)
    return wires


def _next_in_line(tree: Any, curve: Curve, is_left: Array, tried: set[int]) -> int | None:
    """The piece whose two ends are nearest to where the curve goes on."""
    around = tree.query_ball_point(curve.ends.mean(axis=0), curve.run / 2 + _WIDEST_BRIDGED_GAP)
    others = np.array([x for x in {end // 2 for end in around} - tried if is_left[x]], int)
    ends = tree.data.reshape(-1, 2, 3)[others].reshape(-1, 3)
    beyond = curve.distances(ends)
    # The farther a curve is carried on, the less sure it is.
    misses = (curve.longer(1000).distances(ends) / (1 + beyond / _DOUBT)).reshape(-1, 2).max(axis=1)
    return int(others[misses.argmin()]) if len(others) and misses.min() < 2 * THRESHOLD else None


def _as_one(points: Array, first: Piece, second: Piece, backend: str | None) -> Piece | None:
    rows = np.concatenate([first.rows, second.rows])
    both = fit(WIRE, points[rows], 2 * THRESHOLD, max_false_alarms=None, backend=backend)
    if not both:
        return None
    is_held = np.split(both.residuals <= THRESHOLD, [len(first.rows)])
    if min(x.mean() for x in is_held) < _SAME_WIRE:
        return None
    return Piece(Curve.over(both.params, points[rows]), rows)
