"""From curves that hang in the air to wires in their spans, between their pylons."""

from collections.abc import Sequence
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np

from gpuransac.backends import Array
from gpuransac.powerline import measuring
from gpuransac.powerline.curves import THRESHOLD, Curve
from gpuransac.powerline.finding import Piece
from gpuransac.powerline.mending import missing_stubs, split_at_pylons, split_like_the_others
from gpuransac.powerline.spans import are_side_by_side, joints, span_numbers
from gpuransac.powerline.supports import Surroundings, pylon_rows, with_supported_ends
from gpuransac.powerline.voxels import Voxels
from gpuransac.ransac import Fit

_WIDEST_GAP, _SPACINGS = 15.0, 8  # metres, or times its returns' usual spacing
_MUCH_LONGER = 1.3
_NEAR_AN_END = 3.0  # metres, where rows may be fittings or the next wire's
_CARRIES_ON = np.cos(np.radians(50))
_SHORTEST_SPAN, _STRETCHES, _MISFIT = 15.0, 12, 0.25  # metres; along it; and of its sag
_TAUTEST = 8000.0  # as a constant; a straighter cable is a stay or a crane's pendant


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


class _Fitted(NamedTuple):
    curve: Curve
    rows: Array
    fit: Fit
    has_constant: bool
    is_longer: bool
    """By much, than the rows that it was fitted to."""


def laid_out(voxels: Voxels, is_low: Array, pieces: Sequence[Piece], backend: str) -> Layout:
    around = Surroundings(voxels, is_low, np.zeros(len(voxels.points), bool))
    for piece in pieces:
        around.is_wire[piece.curve.longer(_NEAR_AN_END).rows_within(voxels, THRESHOLD)[0]] = True
    pieces = [part for piece in pieces for part in split_at_pylons(piece, around, backend)]
    wires = _refitted(split_like_the_others(pieces, around, backend), voxels, backend)
    longer = [
        Piece(x.curve, x.curve.rows_within(voxels, THRESHOLD)[0]) for x in wires if x.is_longer
    ]
    wires = [x for x in wires if not x.is_longer] + _refitted(longer, voxels, backend)
    wires = _real(wires, around)
    around.is_wire[:] = False
    for wire in wires:
        around.is_wire[wire.curve.rows_within(voxels, THRESHOLD)[0]] = True
    wires += _refitted([*missing_stubs([x.curve for x in wires], around, backend)], voxels, backend)
    is_pylon = np.zeros(len(voxels.points), bool)
    if not wires:
        return Layout([], [], None, None, None, [], is_pylon - 1, is_pylon)

    curves = [x.curve for x in wires]
    spans = span_numbers(curves, joints(curves))
    order = np.lexsort([[-np.round(x.ends[:, 2].mean()) for x in curves], spans])
    wires, spans = [wires[at] for at in order], spans[order]
    has_constant = np.array([x.has_constant for x in wires])
    for at in np.flatnonzero(~has_constant):
        nearby = np.flatnonzero(has_constant & (abs(spans - spans[at]) < 2))
        a = float(np.median([wires[x].fit.params.a for x in nearby])) if len(nearby) else None
        if found := measuring.with_constant(voxels.points[wires[at].rows], a, backend):
            curve = Curve.over(found.params, wires[at].curve.ends)
            wires[at] = wires[at]._replace(curve=curve, fit=found)

    curves, fits = [x.curve for x in wires], [x.fit for x in wires]
    each_span = [slice(*x) for x in pairwise(spans.searchsorted(range(spans[-1] + 2)))]
    for _ in range(2):  # a sparse wire meets the next only once it is carried on to its pylon
        curves, is_supported, joined = _joined(curves)
        for own in each_span:
            if has_constant[own].any():  # stubs are too short to be a span
                curves[own], is_supported[own] = with_supported_ends(
                    curves[own], is_supported[own], around
                )
    for own in each_span:
        is_pylon[_pylons(curves[own], is_supported[own], around)] = True
    labels = measuring.labels_of(voxels, curves, [*map(measuring.reach_of, fits)])
    return Layout(curves, fits, has_constant, spans, is_supported, joined, labels, is_pylon)


def _refitted(pieces: Sequence[Piece], voxels: Voxels, backend: str) -> list[_Fitted]:
    points, is_taken = voxels.points, np.zeros(len(voxels.points), bool)
    for piece in pieces:
        is_taken[piece.rows] = True
    fits = measuring.refitted([points[_away_from_ends(x, points)] for x in pieces], backend)
    found = []
    for piece, fit in zip(pieces, fits, strict=True):
        if fit:
            curve = _as_far_as_it_goes(piece, fit, voxels, is_taken)
            is_longer = curve.run > _MUCH_LONGER * piece.curve.run
            found.append(_Fitted(curve, piece.rows, fit, measuring.has_constant(fit), is_longer))
    return found


def _joined(curves: list[Curve]) -> tuple[list[Curve], Array, list[tuple[int, int]]]:
    """They end where they meet others. Also gives (wires, 2) which ends do, and the pairs."""
    links, limits = joints(curves), np.array([x[1:] for x in curves])
    is_joined = np.zeros(limits.shape, bool)
    for first, second, places in links:
        limits.flat[[first, second]], is_joined.flat[[first, second]] = places, True
    curves = [Curve(x.params, *own) for x, own in zip(curves, limits.tolist(), strict=True)]
    return curves, is_joined, [(x.first, x.second) for x in links]


def _away_from_ends(piece: Piece, points: Array) -> Array:
    curve, places = piece.curve, piece.curve.places(points[piece.rows])
    margin = min(_NEAR_AN_END, curve.run / 20)
    return piece.rows[(places >= curve.start + margin) & (places <= curve.stop - margin)]


def _as_far_as_it_goes(found: Piece, fit: Fit, voxels: Voxels, is_taken: Array) -> Curve:
    """Its last returns may be too sparse, or too near a tree, to have been searched."""
    curve = Curve.over(fit.params, found.curve.ends)
    gap = max(_WIDEST_GAP, _SPACINGS * curve.run / len(found.rows))
    rows, _ = curve.longer(curve.run / 2).rows_within(voxels, measuring.reach_of(fit))
    places, limits = curve.places(voxels.points[rows[~is_taken[rows]]]), []
    for sign, end in (-1, curve.start), (1, curve.stop):
        beyond = np.sort(np.append(0, (sign * (places - end)).clip(0)))
        last = np.flatnonzero(np.diff(beyond, append=np.inf) > gap)[0]
        limits.append(end + sign * beyond[last])
    return Curve(curve.params, *limits)


def _real(wires: list[_Fitted], around: Surroundings) -> list[_Fitted]:
    """Those well above the ground that sag, and the stubs that carry them on.

    Only if none sags is any straight piece taken, which then must reach the edge of the scan.
    """
    wires = [x for x in wires if around.is_aloft(x.curve)]
    sags = np.array(
        [x.has_constant and _is_a_catenary(x, around.voxels.points) for x in wires], bool
    )
    if not sags.any():
        return [x for x in wires if around.is_cut(x.curve)]
    is_real, runs = sags.copy(), np.array([x.curve.run for x in wires])
    middles = np.array([x.curve.ends.mean(axis=0) for x in wires])
    for joint in joints([x.curve for x in wires]):
        a, b = joint.first // 2, joint.second // 2
        if abs(wires[a].curve.heading @ wires[b].curve.heading) > _CARRIES_ON:
            is_real[[a, b]] |= sags[[b, a]]
    for at in np.flatnonzero(~is_real):  # an earth wire may have too few returns to show its sag
        is_near = np.linalg.norm(middles - middles[at], axis=1) < runs
        is_real[at] = any(
            _hangs_above(wires[at].curve, x.curve) for x in compress(wires, sags & is_near)
        )
    return [*compress(wires, is_real)]


def _hangs_above(curve: Curve, other: Curve) -> bool:
    if curve.run < other.run / 4 or not are_side_by_side(other, curve):
        return False
    heights = curve.ends[:, 2] - other.params.at(other.places(curve.ends))[:, 2]
    return bool(heights.min() > 0 and other.distances(curve.ends).max() < _WIDEST_GAP)


def _is_a_catenary(wire: _Fitted, points: Array) -> bool:
    """Whether its rows follow the curve all along, as those of two straight bars do not."""
    curve, own = wire.curve, points[wire.rows]
    places = curve.places(own)
    stretches = (
        (_STRETCHES * (places - curve.start) / curve.run).astype(int).clip(0, _STRETCHES - 1)
    )
    heights = own[:, 2] - curve.params.at(places)[:, 2]
    misses = [np.median(heights[stretches == x]) for x in np.unique(stretches)]
    is_taut = curve.params.a > _TAUTEST
    is_followed = len(misses) > _STRETCHES / 2 and np.ptp(misses) < _MISFIT * measuring.sag_of(
        curve
    )
    return bool(curve.run >= _SHORTEST_SPAN and is_followed and not is_taut)


def _pylons(curves: Sequence[Curve], is_supported: Array, around: Surroundings) -> Array:
    """The rows of those at both ends of one span."""
    direction = curves[0].heading
    ends = np.array([x.ends for x in curves])
    is_later = ends @ direction > (ends @ direction).mean(axis=1, keepdims=True)
    held = [ends[is_supported & (is_later == side)] for side in (False, True)]
    return np.concatenate(
        [np.empty(0, int), *[pylon_rows(x, direction, around) for x in held if len(x)]]
    )
