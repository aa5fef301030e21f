"""Pieces of one wire come apart at trees and gaps, and those of a wide bundle side by side."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from gpuransac.backends import Array
from gpuransac.powerline.curves import THRESHOLD, Curve, Piece
from gpuransac.powerline.measuring import FittedPiece, through

type AnyPiece = Piece | FittedPiece

_WIDEST_BRIDGED_GAP = 100.0  # metres without a return
_DOUBT = 8.0  # metres beyond a curve's end, for each of which it may be a metre off
_SAME_WIRE = 0.9  # of each piece's rows, which a curve through both must hold


def joined(
    points: Array,
    pieces: Sequence[AnyPiece],
    backend: str,
    are_apart: Callable[[Curve, Curve], bool] = lambda *_: False,
) -> list[Any]:
    """One that joins no other is given back as it is."""
    if not pieces:
        return []
    tree = KDTree(np.concatenate([x.curve.ends for x in pieces]))
    is_left, wires = np.ones(len(pieces), bool), []
    for at in np.argsort([-x.curve.run for x in pieces], kind="stable").tolist():
        if not is_left[at]:
            continue
        wire, is_left[at], tried = pieces[at], False, set[int]()
        while (other := _next_in_line(tree, wire.curve, is_left, tried)) is not None:
            if not are_apart(wire.curve, pieces[other].curve) and (
                both := _as_one(points, wire, pieces[other], backend)
            ):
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


def _as_one(points: Array, first: AnyPiece, second: AnyPiece, backend: str) -> Piece | None:
    rows = np.concatenate([first.rows, second.rows])
    both = through(points[rows], backend)
    if not both:
        return None
    is_held = np.split(both.residuals <= THRESHOLD, [len(first.rows)])
    if min(x.mean() for x in is_held) < _SAME_WIRE:
        return None
    return Piece(Curve.over(both.params, points[rows]), rows)
