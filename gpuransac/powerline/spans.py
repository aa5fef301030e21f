"""Which wires hang side by side, where those of the next span begin, and where the scan cuts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from gpuransac.backends import Array
from gpuransac.powerline.curves import Curve
from gpuransac.spatial.patches import components

_WIDEST_LINE = 25.0  # metres from a wire to the next that hangs beside it
_PARALLEL = np.cos(np.radians(5))
_SHARPEST_BEND = np.cos(np.radians(100))
_ALONG = 30.0  # metres from an attachment to a wire's last return, at most
_ACROSS = 2.5  # metres between two curves that meet
_STEP = 0.1  # metres
_OVERLAP = 0.5  # of the shorter wire


class Joint(NamedTuple):
    """Two wires' ends, each numbered as ``2 * wire + (0 for its start, or 1)``."""

    first: int
    second: int
    places: tuple[float, float]
    """Along each wire."""


def joints(curves: Sequence[Curve]) -> list[Joint]:
    """Where two wires' curves come nearest, if that is near an end of each."""
    ends = np.array([x.ends for x in curves]).reshape(-1, 3)
    pairs = KDTree(ends).query_pairs(2 * _ALONG, output_type="ndarray")
    outward = np.array([np.outer([-1, 1], x.heading) for x in curves]).reshape(-1, 3)
    pairs = pairs[-np.vecdot(*outward[pairs.T]) > _SHARPEST_BEND]
    # Wires that meet are at about one height, which rules out most pairs quickly.
    gaps = ends[pairs[:, 0]] - ends[pairs[:, 1]]
    pairs = pairs[abs(gaps[:, 2]) < _ACROSS + 0.5 * np.hypot(*gaps.T[:2])]
    met = [x for a, b in pairs.tolist() if a // 2 != b // 2 and (x := _meeting(curves, ends, a, b))]
    found, taken = [], set[int]()
    for _, joint in sorted(met):
        if not taken & {joint.first, joint.second}:
            found.append(joint)
            taken |= {joint.first, joint.second}
    return found


def _meeting(curves: Sequence[Curve], ends: Array, a: int, b: int) -> tuple[float, Joint] | None:
    ours, theirs = curves[a // 2], curves[b // 2].longer(_ALONG)
    outward = np.arange(-min(_ALONG, ours.run / 2), _ALONG, _STEP)
    places = ours[1 + a % 2] + (2 * (a % 2) - 1) * outward
    points = ours.params.at(places)
    gaps = theirs.distances(points)
    # Curves that barely bend at a pylon do not say where it is, so their ends have a say too.
    at = (gaps + 0.02 * np.linalg.norm(points - (ends[a] + ends[b]) / 2, axis=1)).argmin()
    if gaps[at] > _ACROSS or np.linalg.norm(points[at] - ends[b]) > _ALONG:
        return None
    cost = gaps[at] + 0.02 * np.linalg.norm(ends[a] - ends[b])
    return float(cost), Joint(a, b, (float(places[at]), float(theirs.places(points[at]))))


def span_numbers(curves: Sequence[Curve], links: Sequence[Joint]) -> Array:
    """For each wire. They count along each line, from its end that is farther to the west."""
    count = len(curves)
    ends = np.array([x.ends[:, :2] for x in curves])
    middles, runs = ends.mean(axis=1), np.array([x.run for x in curves])
    around = KDTree(middles).query_ball_point(middles, runs / 2 + _WIDEST_LINE)
    pairs = [
        (a, b)
        for a in range(count)
        for b in around[a]
        if runs[b] <= runs[a] and are_side_by_side(curves[a], curves[b])
    ]
    spans = np.unique(components(count, *np.array(pairs).T), return_inverse=True)[1]

    places = np.array([middles[spans == x].mean(axis=0) for x in range(spans.max() + 1)])
    following: list[set[int]] = [set() for _ in places]
    for joint in links:
        a, b = spans[joint.first // 2], spans[joint.second // 2]
        following[a].add(b)
        following[b].add(a)
    numbers = np.full(len(places), -1)
    for first in np.lexsort([*places.T[::-1], [len(x) > 1 for x in following]]):
        waiting = [first]
        while waiting:
            if numbers[span := waiting.pop()] < 0:
                numbers[span] = numbers.max() + 1
                waiting += sorted(following[span])
    return numbers[spans]


def are_side_by_side(longer: Curve, shorter: Curve) -> bool:
    direction = longer.heading[:2]
    if abs(direction @ shorter.heading[:2]) < _PARALLEL:
        return False
    offsets = shorter.ends[:, :2] - longer.ends[0, :2]
    shared = np.ptp((offsets @ direction).clip(0, longer.run))
    aside = abs(offsets @ [-direction[1], direction[0]]).mean()
    return bool(shared >= _OVERLAP * shorter.run and aside <= _WIDEST_LINE)
