"""Neighbouring matches tend to share a label, as in PEARL and Progressive-X.

Matches are neighbours if they are near each other in both images. A wrong one that happens to fit
a model, as is common with epipolar geometry, has few neighbours in it.
"""

import numpy as np
lazy from scipy.spatial import KDTree

from gpuransac.backends import Array, Backend
from gpuransac.spatial.patches import components

_NEIGHBOURS = 8
_MUTUAL = 2.0  # a neighbour counts within so many times the distance of its own farthest
_WEIGHT = 0.5  # of all neighbours' labels, against a distance of one threshold
_LEAST_SHARE = 0.3


class Coherence:
    def __init__(self, backend: Backend, table: Array) -> None:
        """From a (1, columns, rows) table of normalised matches."""
        points = np.nan_to_num(backend.to_host(table[0]).T.astype(float))
        ranks = range(2, 2 + min(_NEIGHBOURS, len(points) - 1))
        tree = KDTree(points, balanced_tree=False, compact_nodes=False)
        gaps, neighbours = tree.query(points, ranks, eps=0.5, workers=backend.workers)
        self._xp = backend.xp
        self.neighbours = self._xp.asarray(neighbours)
        self._counts = self._xp.asarray(gaps <= _MUTUAL * gaps[neighbours, -1])

    def costs(self, rows: Array, is_member: Array, may_refuse: bool) -> Array:
        """What it adds to give some rows a label, from which of their `neighbours` have it."""
        share = (is_member & self._counts[rows]).mean(axis=1).astype(np.float32)
        costs = _WEIGHT * (1 - share)
        if may_refuse:
            costs[share < _LEAST_SHARE] = np.inf
        return costs

    def groups(self, rows: Array) -> Array:
        """A number for each of some rising rows, which those share that neighbours connect."""
        neighbours = self.neighbours[rows]
        places = rows.searchsorted(neighbours).clip(0, len(rows) - 1)
        is_link = (rows[places] == neighbours) & self._counts[rows]
        return components(len(rows), is_link.nonzero()[0], places[is_link])
