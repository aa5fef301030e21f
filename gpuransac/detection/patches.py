"""Which points touch, when a gap of some size is allowed. This runs on the host.

A dense patch has far too many pairs within the gap, so one point stands for each voxel.
"""

from functools import cached_property
from typing import Any

import numpy as np
lazy from scipy.sparse import coo_array
lazy from scipy.sparse.csgraph import connected_components
lazy from scipy.spatial import KDTree

from gpuransac.backends import Array

_FINE = 12  # voxels to a gap, where two patches come near each other


class Patch:
    """Points, in voxels that are no wider than the gap, however they are crossed."""

    def __init__(self, points: Array, gap: float, side: float | None = None) -> None:
        self._gap, self._side = gap, side or gap / np.sqrt(points.shape[1])
        keys = _keys(points, self._side)
        order = keys.argsort()
        is_first = np.diff(keys[order], prepend=keys[order[:1]] + 1) != 0
        self._keys, self.leaders = keys[order[is_first]], points[order[is_first]]
        self.voxels = np.empty(len(points), np.int64)
        """Each point's, as a position in `leaders`."""
        self.voxels[order] = is_first.cumsum() - 1

    def touches(self, points: Array) -> Array:
        """Which of the points are in one of its voxels, or within the gap of a leader."""
        is_near = np.isin(_keys(points, self._side), self._keys)
        unsure = np.flatnonzero(~is_near)
        is_near[unsure] = _within(self._tree, points[unsure], self._gap)
        return is_near

    def links(self) -> Array:
        """(2, pairs) of voxels whose leaders are within the gap."""
        return self._tree.query_pairs(self._gap, output_type="ndarray").T

    @cached_property
    def _tree(self) -> Any:
        return _tree_of(self.leaders)


def patches(points: Array, gap: float) -> Array:
    """A number for each point, which those share that steps of at most `gap` connect."""
    coarse = Patch(points, gap)
    numbers = _components(len(coarse.leaders), coarse.links())
    # Points may be within the gap although their voxels' leaders are up to three times as far.
    is_lesser = numbers != np.bincount(numbers).argmax()
    is_unsure = _within(_tree_of(coarse.leaders[is_lesser]), coarse.leaders, 3 * gap)
    numbers, unsure = numbers[coarse.voxels], np.flatnonzero(is_unsure[coarse.voxels])
    if not len(unsure):
        return numbers
    fine = Patch(points[unsure], gap, gap / _FINE)
    count = numbers.max() + 1  # the graph has these patches, and then the fine voxels
    links = np.hstack([fine.links() + count, [numbers[unsure], fine.voxels + count]])
    return _components(count + len(fine.leaders), links)[numbers]


def in_box(points: Array, patch: Array, margin: float) -> Array:
    low, high = patch.min(axis=0) - margin, patch.max(axis=0) + margin
    return ((points >= low) & (points <= high)).all(axis=1)


def _keys(points: Array, side: float) -> Array:
    """A hash of each point's voxel, in 64 bits."""
    corners = np.clip(np.floor(points / side), -(2.0**62), 2.0**62).astype(np.int64)
    return corners @ (np.random.default_rng(0).integers(2**63, size=points.shape[1]) | 1)


def _tree_of(points: Array) -> Any:
    return KDTree(points, balanced_tree=False, compact_nodes=False)


def _within(tree: Any, points: Array, distance: float) -> Array:
    return np.isfinite(tree.query(points, distance_upper_bound=np.nextafter(distance, np.inf))[0])


def _components(count: int, links: Array) -> Array:
    graph = coo_array((np.ones(links.shape[1], bool), tuple(links)), shape=(count, count))
    return connected_components(graph, directed=False)[1]
