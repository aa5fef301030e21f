"""A scan as the cubic metres that hold its points."""

from collections.abc import Callable
from itertools import product

import numpy as np

from gpuransac import backends
from gpuransac.backends import Array
from gpuransac.slices import pieces
from gpuransac.spatial.tree import Box, Boxes, kd_order

HALF_DIAGONAL = np.sqrt(3) / 2

_STEPS = np.array([1 << 40, 1 << 16, 1])
"""From a voxel's key to that of the next along x, y and z. So a column is a run of keys."""
_REACH = np.array([1 << 21, 1 << 22, 1 << 14])  # from the middle; a row beyond is no return


class Voxels:
    """They are numbered in the order of their keys. Rows that are not finite are in none."""

    def __init__(self, points: Array) -> None:
        self.points = points
        sample = points[:: len(points) // 4096 + 1]
        sample = sample[np.isfinite(sample).all(axis=1)]
        self._corner = np.floor(np.median(sample, axis=0)) - 2 * _REACH if len(sample) else _REACH
        keys = np.empty(len(points), np.int64)
        for piece in pieces(len(points), 1 << 16):
            keys[piece] = self._keys_of(points[piece])
        self._rows = keys.argsort().astype(np.int32)
        keys.sort()
        is_first = keys >= 0
        is_first[1:] &= keys[1:] != keys[:-1]
        self._starts = np.append(np.flatnonzero(is_first), len(keys))
        self.keys, self.counts = keys[self._starts[:-1]], np.diff(self._starts)
        del keys

        cells = np.column_stack([self.keys >> 40, self.keys >> 16 & 0xFFFFFF, self.keys & 0xFFFF])
        self.centres = cells + self._corner + 0.5
        if len(self.keys):
            self._in_tree = kd_order(backends.get("numpy"), self.centres)
            self._boxes = Boxes(self.centres[self._in_tree], 3)

    def __len__(self) -> int:
        return len(self.keys)

    def rows_in(self, voxels: Array) -> Array:
        counts = self.counts[voxels]
        firsts = self._starts[voxels] - counts.cumsum() + counts
        return self._rows[firsts.repeat(counts) + np.arange(counts.sum())]

    def of_rows(self, rows: Array) -> Array:
        return self.keys.searchsorted(self._keys_of(self.points[rows]))

    def within(
        self, box: Box, distances: Callable[[Array], Array] | None = None, reach: float = 0.0
    ) -> Array:
        """Those that may have a point in the box; and within `reach`, by those `distances`."""
        box, reach = box.widened(0, 0.5), reach + HALF_DIAGONAL

        def is_near(centres: Array, radii: Array) -> Array:
            return distances and distances(centres) <= radii + reach

        found = self._in_tree[self._boxes.rows_in(box, is_near if distances else None)]
        columns = self.centres[found].T
        found = found[box.meets(columns, columns)]
        return found if distances is None else found[distances(self.centres[found]) <= reach]

    def sums_around(self, totals: Array, voxels: Array) -> Array:
        """Over the 27 voxels around each, from running `totals` that begin with a zero."""
        keys, sums = self.keys[voxels], np.zeros(len(voxels), totals.dtype)
        for step in np.array([*product((-1, 0, 1), repeat=2)]) @ _STEPS[:2]:
            low, high = self.keys.searchsorted([keys + step - 1, keys + step + 2])
            sums += totals[high] - totals[low]
        return sums

    def _keys_of(self, points: Array) -> Array:
        """-1 for a row that is in no voxel."""
        keys, is_inside = np.zeros(len(points), np.int64), np.ones(len(points), bool)
        for values, corner, reach, step in zip(points.T, self._corner, _REACH, _STEPS, strict=True):
            places = np.subtract(values, corner, dtype=np.float64)
            is_inside &= (places > reach) & (places < 3 * reach)
            keys += np.where(is_inside, places, 0).astype(np.int64) * step
        return np.where(is_inside, keys, -1)
