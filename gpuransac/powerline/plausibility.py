"""Telling wires from fences, stays and cranes' pendants."""

from itertools import compress

import numpy as np

from gpuransac.backends import Array
from gpuransac.powerline import measuring
from gpuransac.powerline.curves import Curve
from gpuransac.powerline.measuring import FittedPiece
from gpuransac.powerline.spans import are_side_by_side, joints
from gpuransac.powerline.supports import Surroundings

_WIDEST_BESIDE = 15.0  # metres from an earth wire to a conductor
_CARRIES_ON = np.cos(np.radians(50))
_SHORTEST_SPAN = 15.0  # metres
_STRETCHES = 12  # in which a wire's rows are compared with its curve
_MISFIT = 0.25  # of its sag, by which those stretches may differ
_TAUTEST = 8000.0  # as a constant; a straighter cable is a stay or a crane's pendant


def real_wires(wires: list[FittedPiece], around: Surroundings) -> list[FittedPiece]:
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
    return bool(heights.min() > 0 and other.distances(curve.ends).max() < _WIDEST_BESIDE)


def _is_a_catenary(wire: FittedPiece, points: Array) -> bool:
    """Whether its rows follow the curve all along, as those of two straight bars do not."""
    curve, own = wire.curve, points[wire.rows]
    places = curve.places(own)
    stretches = (
        (_STRETCHES * (places - curve.start) / curve.run).astype(int).clip(0, _STRETCHES - 1)
    )
    heights = own[:, 2] - curve.params.at(places)[:, 2]
    misses = [np.median(heights[stretches == x]) for x in np.unique(stretches)]
    is_taut = curve.params.a > _TAUTEST
    if curve.run < _SHORTEST_SPAN or is_taut or len(misses) <= _STRETCHES / 2:
        return False
    return bool(np.ptp(misses) < _MISFIT * measuring.sag_of(curve))
