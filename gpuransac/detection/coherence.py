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
        self._points = np.nan_to_num(backend.to_host(table[0]).T.astype(float))
        self._backend, count = backend, len(self._points)
        self._tree = KDTree(self._points, balanced_tree=False, compact_nodes=False)
        # Most rows may be outliers, so a row's neighbours are sought only when they are needed.
        shape = count, np.clip(count - 1, 1, _NEIGHBOURS)
        self._neighbours: Array = np.zeros(shape, np.int32)
        self._gaps: Array = np.full(shape, np.nan)

    def costs(self, rows: Array, has_label: Array, may_refuse: bool) -> Array:
        """What it adds to give some rising rows a label, which only some of those have now."""
        places, is_link = self._links(rows)
        share = (has_label[places] & is_link).mean(axis=1).astype(np.float32)
        costs = _WEIGHT * (1 - share)
        if may_refuse:
            costs[share < _LEAST_SHARE] = np.inf
        return costs

    def groups(self, rows: Array) -> Array:
        """A number for each of some rising rows, which those share that neighbours connect."""
        places, is_link = self._links(rows)
        return components(len(rows), is_link.nonzero()[0], places[is_link])

    def _links(self, rows: Array) -> tuple[Array, Array]:
        """For each row's neighbours: their positions among these rows, and which of them count."""
        rows = self._backend.to_host(rows)
        if len(new := rows[np.isnan(self._gaps[rows, 0])]):
            ranks, workers = range(2, 2 + self._gaps.shape[1]), self._backend.workers
            found = self._tree.query(self._points[new], ranks, eps=0.5, workers=workers)
            self._gaps[new], self._neighbours[new] = found
        positions = np.full(len(self._points) + 1, -1, np.int32)  # one for "no neighbour"
        positions[rows] = np.arange(len(rows))
        places, gaps = positions.take(self._neighbours[rows]), self._gaps[rows]
        is_link = (places >= 0) & (gaps <= _MUTUAL * gaps[:, -1].take(places))
        return self._backend.xp.asarray(places), self._backend.xp.asarray(is_link)
