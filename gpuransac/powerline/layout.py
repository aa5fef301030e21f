"""From curves that hang in the air to wires in their spans, between their pylons."""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from gpuransac.backends import Array
from gpuransac.powerline import measuring
from gpuransac.powerline.completing import NEAR_AN_END, completed, each_once
from gpuransac.powerline.curves import THRESHOLD, Curve, Piece, between
from gpuransac.powerline.mending import missing_stubs, split_at_pylons
from gpuransac.powerline.plausibility import real_wires
from gpuransac.powerline.spans import joints, span_numbers
from gpuransac.powerline.supports import Surroundings, pylon_rows, with_supported_ends
from gpuransac.powerline.voxels import Voxels
from gpuransac.ransac import Fit

_CLEAR_BEND = 0.05  # radians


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
    around = Surroundings(voxels, is_low, np.zeros(len(voxels.points), bool))
    for piece in pieces:
        around.is_wire[piece.curve.longer(NEAR_AN_END).rows_within(voxels, THRESHOLD)[0]] = True
    wires = real_wires(completed(split_at_pylons(pieces, around, backend), voxels, backend), around)
    around.is_wire[:] = False
    for wire in wires:
        around.is_wire[wire.curve.rows_within(voxels, THRESHOLD)[0]] = True
    wires += missing_stubs([x.curve for x in wires], around, backend)
    wires = each_once(wires, around, backend)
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
        points = np.vstack([voxels.points[wires[at].rows], wires[at].curve.ends])
        if found := measuring.with_constant(points, a, backend):
            curve = Curve.over(found.params, wires[at].curve.ends)
            wires[at] = wires[at]._replace(curve=curve, fit=found)

    curves, fits = [x.curve for x in wires], [x.fit for x in wires]
    each_span = [slice(*x) for x in pairwise(spans.searchsorted(range(spans[-1] + 2)))]
    for _ in range(2):  # a sparse wire meets the next only once it is carried on to its pylon
        curves, is_supported, pairs = _meeting(curves, around)
        for own in each_span:
            if has_constant[own].any():  # stubs are too short to be a span
                curves[own], is_supported[own] = with_supported_ends(
                    curves[own], is_supported[own], around
                )
    for own in each_span:
        is_pylon[_pylons(curves[own], is_supported[own], around)] = True
    labels = measuring.labels_of(voxels, curves, [*map(measuring.reach_of, fits)])
    return Layout(curves, fits, has_constant, spans, is_supported, pairs, labels, is_pylon)


def _meeting(
    curves: list[Curve], around: Surroundings
) -> tuple[list[Curve], Array, list[tuple[int, int]]]:
    """They end where they meet others. Also gives (wires, 2) which ends do, and the pairs."""
    links, limits = joints(curves), np.array([x[1:] for x in curves])
    is_joined = np.zeros(limits.shape, bool)
    for first, second, places in links:
        places = _at_the_pylon([curves[first // 2], curves[second // 2]], places, around)
        limits.flat[[first, second]], is_joined.flat[[first, second]] = places, True
    return between(curves, limits), is_joined, [(x.first, x.second) for x in links]


def _at_the_pylon(
    pair: list[Curve], places: tuple[float, float], around: Surroundings
) -> tuple[float, float]:
    """Where two wires barely bend, their curves do not say where they meet."""
    ours, theirs = pair
    ways = [np.diff(x.params.at([at, at + 1]), axis=0) for x, at in zip(pair, places, strict=True)]
    is_straight = np.linalg.norm(np.cross(*ways)) < _CLEAR_BEND
    if is_straight and (place := around.pylon_near(ours, places[0])) is not None:
        return place, float(theirs.places(ours.params.at(place)))
    return places


def _pylons(curves: Sequence[Curve], is_supported: Array, around: Surroundings) -> Array:
    """The rows of those at both ends of one span."""
    direction = curves[0].heading
    ends = np.array([x.ends for x in curves])
    is_later = ends @ direction > (ends @ direction).mean(axis=1, keepdims=True)
    held = [ends[is_supported & (is_later == side)] for side in (False, True)]
    return np.concatenate(
        [np.empty(0, int), *[pylon_rows(x, direction, around) for x in held if len(x)]]
    )
