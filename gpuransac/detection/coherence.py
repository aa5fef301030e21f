"""Neighbouring matches tend to share a label, as in PEARL and Progressive-X.

Matches are neighbours if they are near each other in both images. A wrong one that happens to fit
a model, as is common with epipolar geometry, has few neighbours in it.
"""

import numpy as np
lazy from scipy.spatial import KDTree

from gpuransac.backends import Array, on_host
from gpuransac.detection.kinds import Kind

_NEIGHBOURS = 8
_MUTUAL = 2.0  # a neighbour counts within so many times the distance of its own farthest
_WEIGHT = 0.5  # of all neighbours' labels, against a distance of one threshold
_LEAST_SHARE = 0.3


class Coherence:
    def __init__(self, kind: Kind) -> None:
        xp, count = kind.scene.xp, len(kind.scene)
        rows = kind.normalised(xp.arange(count, dtype=np.int32)[None], with_normals=False)
        points = np.nan_to_num(on_host(rows.table[0]).T.astype(float))
        ranks = range(2, 2 + min(_NEIGHBOURS, count - 1))
        gaps, neighbours = KDTree(points).query(points, ranks, workers=kind.backend.workers)
        self._neighbours = xp.asarray(neighbours)
        self._counts = xp.asarray(gaps <= _MUTUAL * gaps[neighbours, -1])

    def costs(self, kind: Kind, rows: Array, is_member: Array) -> Array:
        """What it adds to give some rows a label, from whether each of their `neighbours` has it."""
        share = (is_member & self._counts[rows]).mean(axis=1).astype(np.float32)
        costs = _WEIGHT * (1 - share)
        if kind.estimator.noise_dimensions == 1:  # with more, a wrong match seldom fits at all
            costs[share < _LEAST_SHARE] = np.inf
        return costs

    def neighbours(self, rows: Array) -> Array:
        return self._neighbours[rows]
