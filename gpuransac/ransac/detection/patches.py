"""Which points touch, when a gap of some size is allowed. This runs on the host."""

import numpy as np

from gpuransac.backends import Array

_VOXELS_A_GAP = 6  # one point stands for each voxel, or a dense patch would have too many pairs


def patches(points: Array, gap: float) -> Array:
    """A number for each point, which those share that steps of at most `gap` connect."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    tree, voxels = _thinned(points, gap)
    pairs = tree.query_pairs(gap, output_type="ndarray")
    links = coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(tree.n, tree.n))
    return connected_components(links, directed=False)[1][voxels]


def touching(points: Array, patch: Array, gap: float) -> Array:
    """Which points are within `gap` of a patch."""
    is_near = in_box(points, patch, gap)
    distances = _thinned(patch, gap)[0].query(points[is_near], distance_upper_bound=gap)[0]
    is_near[is_near] = np.isfinite(distances)
    return is_near


def in_box(points: Array, patch: Array, margin: float) -> Array:
    low, high = patch.min(axis=0) - margin, patch.max(axis=0) + margin
    return ((points >= low) & (points <= high)).all(axis=1)


def _thinned(points: Array, gap: float) -> tuple[Array, Array]:
    """A tree of one point from each voxel, and each point's place in it."""
    from scipy.spatial import KDTree

    corners = np.floor(points * (_VOXELS_A_GAP / gap))
    order = np.lexsort(corners.T)
    is_first = np.diff(corners[order], axis=0, prepend=np.nan).any(axis=1)
    voxels = np.empty(len(points), np.int64)
    voxels[order] = is_first.cumsum() - 1
    return KDTree(points[order[is_first]], balanced_tree=False), voxels
