"""Telling the end of a span from the edge of the scan, and finding the pylons' rows."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gpuransac.backends import Array
from gpuransac.powerline.curves import Curve
from gpuransac.powerline.voxels import Voxels
from gpuransac.spatial.patches import patches
from gpuransac.spatial.tree import Box

_BEYOND = 4.0, 12.0  # metres from a wire's end, where ground shows that the scan goes on
_HEADROOM = 1.0  # metres above the lowest surface, with its hedges
_FITTINGS, _FEWEST_IN_FITTINGS = 3.0, 3  # metres from a wire's end; and rows
_HELD_SHARE = 0.25  # of a span's wires, whose fittings show a pylon
_NEARLY_WHOLE = 0.1  # of a span, over which a wire's curve may be carried on
_LEVEL = 0.75  # of the slope at the other end
_SLAB, _BASE, _CROSSARM = 2.5, 9.0, 4.0  # metres along the line; the same; and beyond the wires
_LATTICE_GAP = 2.0


class Surroundings(NamedTuple):
    voxels: Voxels
    is_low: Array
    """For each voxel."""
    is_wire: Array
    """For each row."""

    def rows_around(self, point: Array, reach: float) -> Array:
        """Those that are neither wire nor ground."""
        near = self.voxels.within(Box(point - reach, point + reach))
        rows = self.voxels.rows_in(near[~self.is_low[near]])
        return rows[~self.is_wire[rows]]

    def has_ground_at(self, point: Array, depth: float = 500) -> bool:
        box = Box(point - np.array([2, 2, depth]), point + np.array([2, 2, 0]))
        return bool(self.is_low[self.voxels.within(box)].any())

    def is_aloft(self, curve: Curve) -> bool:
        """Whether most of it has room beneath, as a fence or a kerb has not."""
        points = curve.params.at(np.linspace(curve.start, curve.stop, 7)[1:-1])
        return sum(self.has_ground_at(x, _HEADROOM) for x in points) < len(points) / 2

    def is_cut(self, curve: Curve) -> bool:
        """Whether the scan stops just beyond an end at which nothing holds the curve."""
        outward = np.outer([-1, 1], curve.params.direction)
        is_edge = [not self.has_ground_at(x) for x in curve.ends + _BEYOND[0] * outward]
        is_free = [len(self.rows_around(x, _FITTINGS)) < _FEWEST_IN_FITTINGS for x in curve.ends]
        return any(np.logical_and(is_edge, is_free))


def with_supported_ends(
    curves: Sequence[Curve], is_joined: Array, around: Surroundings
) -> tuple[list[Curve], Array]:
    """Of one span: its wires, carried on to any pylon that is near; and (wires, 2) which ends are."""
    direction = max(curves, key=lambda x: x.run).params.direction
    ends = np.array([x.ends for x in curves])
    signs = np.array([1 if x.params.direction @ direction > 0 else -1 for x in curves])
    limits, is_supported = np.array([x[1:] for x in curves]), is_joined.copy()
    wires, longest = np.arange(len(curves)), max(x.run for x in curves)
    for way in (-1, 1):
        sides = (signs * way > 0).astype(int)
        own, outward = ends[wires, sides], way * direction
        reached = own @ outward
        is_held = is_joined[wires, sides]
        if not is_held.any():
            is_last = reached >= reached.max() - _BEYOND[0]
            is_held = is_last & [_is_held(x, outward, around) for x in own]
            if is_held.mean() < _HELD_SHARE and not _are_level(curves, sides, around):
                continue
            is_held = is_last
        short = np.median(reached[is_held]) - reached
        is_carried = ~is_held & (short <= _NEARLY_WHOLE * longest)
        limits[wires, sides] += (2 * sides - 1) * short.clip(0) * is_carried
        is_supported[wires, sides] = is_held | is_carried
    return [
        Curve(x.params, *own) for x, own in zip(curves, limits.tolist(), strict=True)
    ], is_supported


def _is_held(end: Array, outward: Array, around: Surroundings) -> bool:
    """By fittings; or it ends in the middle of the scan, which does not cut it then."""
    if all(around.has_ground_at(end + x * outward) for x in _BEYOND):
        return True
    return len(around.rows_around(end, _FITTINGS)) >= _FEWEST_IN_FITTINGS


def _are_level(curves: Sequence[Curve], sides: Array, around: Surroundings) -> bool:
    """A scan of the wires alone has no edge to go by. A whole span rises to both of its ends."""
    slopes = np.array([np.array([-x.start, x.stop]) / x.params.a for x in curves])
    own, other = (np.median(slopes[np.arange(len(curves)), x]) for x in (sides, 1 - sides))
    return not around.is_low.any() and own >= _LEVEL * abs(other)


def pylon_rows(ends: Array, direction: Array, around: Surroundings) -> Array:
    """Of the pylon that holds these (wires, 3) ends: a slab across the line, and all that it joins."""
    voxels, middle = around.voxels, ends.mean(axis=0)
    across = np.array([-direction[1], direction[0], 0])
    if np.ptp(ends @ across) > _SLAB:  # at a bend, a crossarm is askew to both spans
        across = np.append(np.linalg.svd(ends[:, :2] - middle[:2])[2][0], 0)
    axes = np.array([[across[1], -across[0], 0], across])
    half = max(abs((ends - middle) @ across).max() + _CROSSARM, _BASE)
    reach = np.array([1, 1, 0]) * np.hypot(half, _BASE) + [0, 0, 500]
    near = voxels.within(Box(middle - reach, middle + reach))
    near = near[~around.is_low[near]]
    along, aside = abs(axes @ (voxels.centres[near] - middle).T)
    near = near[(along <= _BASE) & (aside <= half)]
    if not len(rows := voxels.rows_in(near)):
        return rows
    along, aside = abs(axes @ (voxels.points[rows] - middle).T)
    is_high = voxels.points[rows, 2] >= ends[:, 2].min() - _FITTINGS
    is_solid, numbers = ~around.is_wire[rows], np.full(len(rows), -1)  # a wire joins nothing
    if is_solid.any():
        numbers[is_solid] = patches(voxels.points[rows[is_solid]].astype(float), _LATTICE_GAP)
    return rows[(along <= _SLAB) | np.isin(numbers, numbers[(along <= _SLAB) & is_high])]
