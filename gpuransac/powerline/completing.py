"""Carrying each piece of wire on as far as its returns go."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from gpuransac.backends import Array
from gpuransac.powerline import measuring
from gpuransac.powerline.curves import THRESHOLD, WIDEST_GAP, Curve, Piece
from gpuransac.powerline.joining import joined
from gpuransac.powerline.measuring import FittedPiece
from gpuransac.powerline.supports import Surroundings
from gpuransac.powerline.voxels import Voxels
from gpuransac.ransac import Fit

_SPACINGS = 8  # times its returns' usual spacing, which a gap in a sparse wire may be
_MUCH_LONGER, _ROUNDS = 1.3, 3
NEAR_AN_END = 3.0  # metres, where rows may be fittings or the next wire's


def completed(pieces: Sequence[Piece], voxels: Voxels, backend: str) -> list[FittedPiece]:
    """Refitted and carried on. One that gets much longer so is fitted again, to all its rows."""
    points, is_taken = voxels.points, np.zeros(len(voxels.points), bool)
    for piece in pieces:
        is_taken[piece.rows] = True
    found = []
    for rounds_left in reversed(range(_ROUNDS)):
        fits = measuring.refitted([points[_away_from_ends(x, points)] for x in pieces], backend)
        longer = []
        for piece, fit in compress(zip(pieces, fits, strict=True), fits):
            curve = _as_far_as_it_goes(piece, fit, voxels, is_taken)
            if rounds_left and curve.run > _MUCH_LONGER * piece.curve.run:
                longer.append(Piece(curve, curve.rows_within(voxels, THRESHOLD)[0]))
            else:
                found.append(FittedPiece(curve, piece.rows, fit, measuring.has_constant(fit)))
        pieces = longer
    return found


def each_once(wires: list[FittedPiece], around: Surroundings, backend: str) -> list[FittedPiece]:
    """Pieces that have grown may now turn out to be one wire, unless a pylon is between them."""

    def are_apart(ours: Curve, theirs: Curve) -> bool:
        places = ours.places(theirs.ends)
        pylon = around.pylon_near(ours, places[ours.distances(theirs.ends).argmin()])
        return pylon is not None and (places.mean() > pylon) == (sum(ours[1:]) / 2 < pylon)

    whole = joined(around.voxels.points, wires, backend, are_apart)
    merged = [x for x in whole if isinstance(x, Piece)]
    kept = [x for x in whole if isinstance(x, FittedPiece)]
    return kept + completed(merged, around.voxels, backend)


def _away_from_ends(piece: Piece, points: Array) -> Array:
    curve, places = piece.curve, piece.curve.places(points[piece.rows])
    margin = min(NEAR_AN_END, curve.run / 20)
    return piece.rows[(places >= curve.start + margin) & (places <= curve.stop - margin)]


def _as_far_as_it_goes(found: Piece, fit: Fit, voxels: Voxels, is_taken: Array) -> Curve:
    """Its last returns may be too sparse, or too near a tree, to have been searched."""
    curve = Curve.over(fit.params, found.curve.ends)
    gap = max(WIDEST_GAP, _SPACINGS * curve.run / len(found.rows))
    rows, _ = curve.longer(curve.run / 2).rows_within(voxels, measuring.reach_of(fit))
    places, limits = curve.places(voxels.points[rows[~is_taken[rows]]]), []
    for sign, end in (-1, curve.start), (1, curve.stop):
        beyond = np.sort(np.append(0, (sign * (places - end)).clip(0)))
        last = np.flatnonzero(np.diff(beyond, append=np.inf) > gap)[0]
        limits.append(end + sign * beyond[last])
    return Curve(curve.params, *limits)
