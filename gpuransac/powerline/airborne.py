"""The rows that may be wires: those that hang in the air in a line, with little around them."""

import numpy as np
from scipy.spatial import KDTree

from gpuransac.backends import Array
from gpuransac.powerline.voxels import Voxels
from gpuransac.slices import pieces
from gpuransac.spatial.patches import components

_WINDOW = 2  # columns to each side
_COVERED = 11  # of the window's 25 columns, for a surface; a wire has 5 to 10
_ABOVE_SURFACE = 2  # metres, within which grass, fences and hedges are part of it
_MOST_NEIGHBOURS = 16  # of the 27 voxels around; a wire has 3, and a few close ones about 12
_NEIGHBOURS, _SHORTEST_CHAIN = 12, 5
_LEAST_REACH = 5.0  # metres
_ASIDE = 0.35  # metres from a line, for a point to be on it
_BASELINE = 1.2  # metres, at least, to a neighbour that gives a line's direction
_STEEPEST, _PARALLEL = np.sin(np.radians(45)), np.cos(np.radians(12))


def airborne(voxels: Voxels, is_low: Array) -> Array:
    high = np.flatnonzero(~is_low)
    is_crowded = np.zeros(len(voxels), bool)
    every = np.arange(len(voxels) + 1, dtype=np.int32)
    is_crowded[high] = voxels.sums_around(every, high) > _MOST_NEIGHBOURS
    free = high[~is_crowded[high]]
    free = free[voxels.sums_around(np.append(0, (is_crowded | is_low).cumsum()), free) == 0]

    counts = voxels.counts[free]
    centres = np.add.reduceat(
        voxels.points[voxels.rows_in(free)], counts.cumsum() - counts, dtype=float
    )
    centres /= counts[:, None]
    # A sparse earth wire has conductors for its nearest neighbours, until those are taken away.
    is_in_line = _are_in_lines(centres)
    is_in_line[~is_in_line] = _are_in_lines(centres[~is_in_line])
    return np.sort(voxels.rows_in(free[is_in_line]))


def _are_in_lines(points: Array) -> Array:
    """Whether a point is in a chain of neighbours that all point the same, not too steep, way."""
    if len(points) < _SHORTEST_CHAIN:
        return np.zeros(len(points), bool)
    ranks = range(2, 2 + min(_NEIGHBOURS, len(points) - 1))
    _, nearest = KDTree(points, balanced_tree=False).query(points, ranks)
    ways, is_on = np.empty(points.shape, np.float32), np.empty(nearest.shape, bool)
    for piece in pieces(len(points), 1 << 13):
        offsets = (points[nearest[piece]] - points[piece, None]).astype(np.float32)
        squares = np.vecdot(offsets, offsets)
        tried = offsets / np.sqrt(squares + 1e-12)[..., None]
        are_on = squares[:, None] - (tried @ offsets.mT) ** 2 <= _ASIDE**2
        is_usable = (abs(tried[..., 2]) < _STEEPEST) & (squares > _BASELINE**2)
        # Of the directions that hold as many, the farthest neighbour's is the most precise.
        best = len(ranks) - 1 - (are_on.sum(axis=2) * is_usable)[:, ::-1].argmax(axis=1)
        each = np.arange(len(best)), best
        ways[piece], is_on[piece] = tried[each], are_on[each] & is_usable[each][:, None]
    own, places = np.nonzero(is_on & (is_on.sum(axis=1) >= 2)[:, None])
    is_link = abs(np.vecdot(ways[own], ways[others := nearest[own, places]])) > _PARALLEL
    chains = components(len(points), own[is_link], others[is_link])
    # A chain's first point is as good as any to measure its length from.
    reaches = np.zeros(len(points))
    np.maximum.at(reaches, chains, np.hypot(*(points - points[chains]).T[:2]))
    return (
        (np.bincount(chains, minlength=len(points)) >= _SHORTEST_CHAIN) & (reaches >= _LEAST_REACH)
    )[chains]


def on_the_lowest_surface(voxels: Voxels) -> Array:
    """For each voxel: whether it is on the lowest surface there, be that ground, water or roof.

    Over water there may be no returns at all, so what is lowest need not be a surface.
    """
    columns, heights = voxels.keys >> 16, (voxels.keys & 0xFFFF).astype(np.int32)
    is_first = np.diff(columns, prepend=-1) != 0
    columns, lowest = columns[is_first], heights[is_first]
    alike = np.zeros(len(columns), np.int8)
    for across in range(-_WINDOW, _WINDOW + 1):
        middles = columns + (across << 24)
        firsts = columns.searchsorted(middles - _WINDOW)
        for step in range(2 * _WINDOW + 1):
            places = (firsts + step).clip(max=len(columns) - 1)
            is_there = (columns[places] <= middles + _WINDOW) & (firsts + step == places)
            alike += is_there & (abs(lowest[places] - lowest) <= _WINDOW)
    column = is_first.cumsum() - 1
    return (alike >= _COVERED)[column] & (heights - lowest[column] <= _ABOVE_SURFACE)
