"""Telling the end of a span from the edge of the scan, and finding the pylons' rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from gpuransac.backends import Array
from gpuransac.powerline.curves import Curve, between
from gpuransac.powerline.voxels import Voxels
from gpuransac.spatial.patches import patches, thinned
from gpuransac.spatial.tree import Box

_BEYOND = 4.0, 12.0  # metres from a wire's end, where ground shows that the scan goes on
_HEADROOM = 3.0  # metres from the ground to a wire, at least
_TALLEST = 500.0  # metres
_GROUND_NEARBY = 3, 15, 75  # metres in plan, within which ground is sought in turn
_FITTINGS = 3.0  # metres from a wire's end, within which its insulators are
_FEWEST_IN_FITTINGS = 3  # rows
_ASTRAY = 12.0  # metres from a pylon, where wires that barely bend may seem to meet
_HELD_SHARE = 0.25  # of a span's wires, whose fittings show a pylon
_NEARLY_WHOLE = 0.1  # of a span, over which a wire's curve may be carried on
_RISING = 0.02  # as a slope
_LEVEL = 0.75  # of the slope at the other end
_SLAB = 2.5  # metres along the line, within which everything is part of a pylon
_BASE = 9.0  # metres from a pylon's middle to its legs, at most
_CROSSARM = 4.0  # metres by which a crossarm may reach beyond the wires
_GROUND_SAMPLES = 12  # cubic metres nearby, which give the height of the ground
_GRASS = 0.5  # metres above the ground
_LATTICE_GAP = 2.0  # metres between a pylon's returns


class Surroundings(NamedTuple):
    voxels: Voxels
    is_low: Array
    """For each voxel."""
    is_wire: Array
    """For each row."""

    def fittings(self, point: Array, margin: float = 0.0) -> Array:
        """The points near a wire that are neither wire nor ground. The margin is in plan."""
        sides = _FITTINGS + np.array([margin, margin, 0])
        near = self.voxels.within(Box(point - sides, point + sides))
        rows = self.voxels.rows_in(near[~self.is_low[near]])
        return self.voxels.points[rows[~self.is_wire[rows]]]

    def has_fittings(self, point: Array) -> bool:
        return len(self.fittings(point)) >= _FEWEST_IN_FITTINGS

    def pylon_near(self, curve: Curve, place: float) -> float | None:
        """Where it stands along the curve, if there is one."""
        found = self.fittings(curve.params.at(place), _ASTRAY)
        return float(np.median(curve.places(found))) if len(found) >= _FEWEST_IN_FITTINGS else None

    def ground(self, point: Array, reach: float = 2.0) -> Array:
        """The heights of the lowest surface, within so many metres in plan."""
        sides = np.array([reach, reach, _TALLEST])
        near = self.voxels.within(Box(point - sides, point + sides))
        return self.voxels.centres[near[self.is_low[near]], 2]

    def has_ground_at(self, point: Array) -> bool:
        return len(self.ground(point)) > 0

    def is_aloft(self, curve: Curve) -> bool:
        """Whether it is higher than a fence or a kerb, as far as the scan shows any ground."""
        points = curve.params.at(np.linspace(curve.start, curve.stop, 5))
        for reach in _GROUND_NEARBY:
            if heights := [x[2] - np.median(z) for x in points if len(z := self.ground(x, reach))]:
                return bool(np.median(heights) >= _HEADROOM)
        return True

    def is_cut(self, curve: Curve) -> bool:
        """Whether the scan stops just beyond an end at which nothing holds the curve."""
        outward = np.outer([-1, 1], curve.heading)
        is_edge = [not self.has_ground_at(x) for x in curve.ends + _BEYOND[0] * outward]
        is_free = [not self.has_fittings(x) for x in curve.ends]
        return any(np.logical_and(is_edge, is_free))


def with_supported_ends(
    curves: Sequence[Curve], is_joined: Array, around: Surroundings
) -> tuple[list[Curve], Array]:
    """One span's wires, carried on to their pylons; and (wires, 2) which ends are at one."""
    direction = max(curves, key=lambda x: x.run).heading
    ends = np.array([x.ends for x in curves])
    signs = np.array([1 if x.heading @ direction > 0 else -1 for x in curves])
    limits, is_supported = np.array([x[1:] for x in curves]), is_joined.copy()
    wires, longest = np.arange(len(curves)), max(x.run for x in curves)
    for way in (-1, 1):
        sides = (signs * way > 0).astype(int)
        own, outward = ends[wires, sides], way * direction
        reached = own @ outward
        is_held = is_joined[wires, sides] & (reached >= np.median(reached) - _BEYOND[1])
        slope = np.median(
            [x.params.at(x[1 + at] + 2 * at - 1)[2] for x, at in zip(curves, sides, strict=True)]
            - own[:, 2]
        )
        pylon = np.median(reached[is_held]) if is_held.any() else None
        if pylon is None and (pylon := _pylon_at(own, outward, slope, around)) is None:
            if not _are_level(curves, sides, around):
                continue
            pylon = reached.max()
        short = pylon - reached
        is_seen = [around.has_ground_at(x) for x in own + short[:, None] * outward]
        is_carried = ~is_held & ((short <= _NEARLY_WHOLE * longest) | is_seen)
        limits[wires, sides] += (2 * sides - 1) * short.clip(-_BEYOND[0]) * is_carried
        is_supported[wires, sides] = is_held | is_carried
    return between(curves, limits), is_supported


def _pylon_at(ends: Array, outward: Array, slope: float, around: Surroundings) -> float | None:
    """How far along the line the fittings are; or the last end, if the scan goes on beyond it."""
    reached = ends @ outward
    last = ends[reached >= reached.max() - _BEYOND[1]]
    fittings = [
        x @ outward for end in last if len(x := around.fittings(end)) >= _FEWEST_IN_FITTINGS
    ]
    # Wires nearly always rise to a pylon. Where they do not, a tree at the edge is likelier.
    if len(fittings) >= (_HELD_SHARE if slope > _RISING else 1 - _HELD_SHARE) * len(ends):
        return float(np.median([*map(np.median, fittings)]))
    goes_on = all(around.has_ground_at(ends[reached.argmax()] + x * outward) for x in _BEYOND)
    return float(reached.max()) if goes_on else None


def _are_level(curves: Sequence[Curve], sides: Array, around: Surroundings) -> bool:
    """A scan of the wires alone has no edge to go by. A whole span rises to both of its ends."""
    slopes = np.array([np.array([-x.start, x.stop]) / x.params.a for x in curves])
    own, other = (np.median(slopes[np.arange(len(curves)), x]) for x in (sides, 1 - sides))
    return not around.is_low.any() and own >= _LEVEL * abs(other)


def pylon_rows(ends: Array, direction: Array, around: Surroundings) -> Array:
    """Of the pylon at these (wires, 3) ends: a slab across the line, and what that joins."""
    voxels, middle = around.voxels, ends.mean(axis=0)
    across = np.array([-direction[1], direction[0], 0])
    if np.ptp(ends @ across) > _SLAB:  # at a bend, a crossarm is askew to both spans
        across = np.append(np.linalg.svd(ends[:, :2] - middle[:2])[2][0], 0)
    axes = np.array([[across[1], -across[0], 0], across])
    half = max(abs((ends - middle) @ across).max() + _CROSSARM, _BASE)
    reach = np.array([side := np.hypot(half, _BASE), side, _TALLEST])
    near = voxels.within(Box(middle - reach, middle + reach))
    along, aside = abs(axes @ (voxels.centres[near] - middle).T)
    near = near[(along <= _BASE) & (aside <= half)]
    is_low = around.is_low[near]
    rows = np.append(voxels.rows_in(near[~is_low]), _feet(voxels, near[is_low]))
    if not len(rows):
        return rows
    along, aside = abs(axes @ (voxels.points[rows] - middle).T)
    is_high = voxels.points[rows, 2] >= ends[:, 2].min() - _FITTINGS
    is_solid, numbers = ~around.is_wire[rows], np.full(len(rows), -1)  # a wire joins nothing
    if is_solid.any():
        numbers[is_solid] = patches(voxels.points[rows[is_solid]].astype(float), _LATTICE_GAP)
    return rows[(along <= _SLAB) | np.isin(numbers, numbers[(along <= _SLAB) & is_high])]


def _feet(voxels: Voxels, low: Array) -> Array:
    """The rows of these voxels that stand above the ground around them."""
    points = voxels.points[rows := voxels.rows_in(low)]
    firsts, _ = thinned(points, 1.0)
    if len(firsts) < _GROUND_SAMPLES:
        return rows[:0]
    _, nearest = KDTree(points[firsts, :2]).query(points[:, :2], _GROUND_SAMPLES)
    return rows[points[:, 2] > np.quantile(points[firsts, 2][nearest], 0.25, axis=1) + _GRASS]
