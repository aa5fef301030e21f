"""From curves that hang in the air to wires in their spans, between their pylons."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from gpuransac.backends import Array
from gpuransac.powerline import measuring
from gpuransac.powerline.curves import THRESHOLD, Curve
from gpuransac.powerline.finding import Piece
from gpuransac.powerline.spans import joints, span_numbers
from gpuransac.powerline.supports import Surroundings, pylon_rows, with_supported_ends
from gpuransac.powerline.voxels import Voxels
from gpuransac.ransac import Fit

_WIDEST_GAP = 15.0  # metres
_NEAR_AN_END = 3.0  # metres, where rows may be fittings or the next wire's
_CARRIES_ON = np.cos(np.radians(50))
_SLACKEST = 8000.0  # as a constant; a straighter cable is a stay or a crane's pendant


class Layout(NamedTuple):
    """Each list and array has an entry for each wire, unless it says otherwise."""

    curves: list[Curve]
    fits: list[Fit]
    has_constant: Array
    spans: Array
    is_supported: Array
    """(wires, 2)."""
    joined: list[tuple[int, int]]
    """Pairs of ends, numbered as in a `Joint`."""
    labels: Array
    is_pylon: Array
    """Those two are for each row."""


def laid_out(voxels: Voxels, is_low: Array, pieces: Sequence[Piece], backend: str) -> Layout:
    points, is_wire = voxels.points, np.zeros(len(voxels.points), bool)
    fits = measuring.refitted([points[_away_from_ends(x, points)] for x in pieces], backend)
    pieces = [
        Piece(_as_far_as_it_goes(x.curve, fit, voxels), x.rows)
        for x, fit in zip(pieces, fits, strict=True)
        if fit
    ]
    fits = [fit for fit in fits if fit]
    for piece in pieces:
        is_wire[piece.curve.longer(_NEAR_AN_END).rows_within(voxels, 2 * THRESHOLD)[0]] = True
    around = Surroundings(voxels, is_low, is_wire)
    has_constant = np.array([*map(measuring.has_constant, fits)], bool)
    kept = _real(pieces, fits, has_constant, around)
    if not len(kept):
        nothing = np.empty(0, int)
        return Layout([], [], nothing, nothing, nothing, [], np.full(len(points), -1), is_wire)

    curves = [pieces[at].curve for at in kept]
    spans = span_numbers(curves, joints(curves))
    order = np.lexsort([[-np.round(x.ends[:, 2].mean()) for x in curves], spans])
    kept, spans = kept[order], spans[order]
    curves, fits = [pieces[at].curve for at in kept], [fits[at] for at in kept]
    has_constant = has_constant[kept]
    for at in np.flatnonzero(~has_constant):
        nearby = [
            fits[x].params.a for x in np.flatnonzero(has_constant & (abs(spans - spans[at]) < 2))
        ]
        a = float(np.median(nearby)) if nearby else None
        fits[at] = measuring.with_constant(points[pieces[kept[at]].rows], a, backend) or fits[at]
        curves[at] = Curve.over(fits[at].params, curves[at].ends)

    links, limits = joints(curves), np.array([x[1:] for x in curves])
    is_supported = np.zeros(limits.shape, bool)
    for first, second, places in links:
        limits.flat[[first, second]], is_supported.flat[[first, second]] = places, True
    curves = [Curve(x.params, *own) for x, own in zip(curves, limits.tolist(), strict=True)]
    is_pylon = np.zeros(len(points), bool)
    for first, stop in zip(
        *[spans.searchsorted(range(spans[-1] + 1), x) for x in ("left", "right")], strict=True
    ):
        own = slice(first, stop)
        curves[own], is_supported[own] = with_supported_ends(curves[own], is_supported[own], around)
        is_pylon[_pylons(curves[own], is_supported[own], around)] = True

    labels = measuring.labels_of(voxels, curves, [*map(measuring.reach_of, fits)])
    joined = [(x.first, x.second) for x in links]
    return Layout(curves, fits, has_constant, spans, is_supported, joined, labels, is_pylon)


def _away_from_ends(piece: Piece, points: Array) -> Array:
    curve, places = piece.curve, piece.curve.places(points[piece.rows])
    margin = min(_NEAR_AN_END, curve.run / 20)
    return piece.rows[(places >= curve.start + margin) & (places <= curve.stop - margin)]


def _as_far_as_it_goes(found: Curve, fit: Fit, voxels: Voxels) -> Curve:
    """Its last returns may be too sparse, or too near a tree, to have been searched."""
    curve = Curve.over(fit.params, found.ends)
    rows, _ = curve.longer(curve.run / 2).rows_within(voxels, measuring.reach_of(fit))
    places, limits = np.sort(curve.places(voxels.points[rows])), []
    for sign, end in (-1, curve.start), (1, curve.stop):
        beyond = np.sort(np.append(0, (sign * (places - end)).clip(0)))
        last = np.flatnonzero(np.diff(beyond, append=np.inf) > _WIDEST_GAP)[0]
        limits.append(end + sign * beyond[last])
    return Curve(curve.params, *limits)


def _real(
    pieces: Sequence[Piece], fits: Sequence[Fit], has_constant: Array, around: Surroundings
) -> Array:
    """Those well above the ground that sag; and straight ones that the scan may have cut short.

    Beside a wire that sags, such a stub must carry it on, as a crossarm does not.
    """
    curves = [x.curve for x in pieces]
    is_high = np.array([*map(around.is_aloft, curves)], bool)
    is_real = is_high & has_constant & np.array([x.params.a < _SLACKEST for x in fits], bool)
    if not len(straight := np.flatnonzero(is_high & ~is_real)):
        return np.flatnonzero(is_real)
    is_next = np.zeros(len(pieces), bool)
    for joint in joints(curves):
        a, b = joint.first // 2, joint.second // 2
        if abs(curves[a].params.direction @ curves[b].params.direction) > _CARRIES_ON:
            is_next[[a, b]] |= is_real[[b, a]]
    sagging = np.array([x.ends for x, real in zip(curves, is_real, strict=True) if real])
    gaps, _ = KDTree(sagging.reshape(-1, 3)).query([curves[at].ends for at in straight])
    for at, gap in zip(straight, gaps.min(axis=1), strict=True):
        is_real[at] = is_next[at] or (gap > _WIDEST_GAP and around.is_cut(curves[at]))
    return np.flatnonzero(is_real)


def _pylons(curves: Sequence[Curve], is_supported: Array, around: Surroundings) -> Array:
    """The rows of those at both ends of one span."""
    direction = curves[0].params.direction
    ends = np.array([x.ends for x in curves])
    is_later = ends @ direction > (ends @ direction).mean(axis=1, keepdims=True)
    held = [ends[is_supported & (is_later == side)] for side in (False, True)]
    return np.concatenate(
        [np.empty(0, int), *[pylon_rows(x, direction, around) for x in held if len(x)]]
    )
