"""How near anything comes to a wire that is neither a wire nor its support."""

from collections.abc import Sequence

import numpy as np

from gpuransac.backends import Array
from gpuransac.powerline.curves import Curve
from gpuransac.powerline.voxels import HALF_DIAGONAL, Voxels

_FITTING = 0.9  # metres: what lies only so near to a wire is its spacers, dampers and noise
_FEWEST_TOGETHER = 3  # rows within a metre or two; fewer are stray returns
_REACHES = (4, 10, 20, 40, 80, 400)  # metres


class Obstacles:
    def __init__(self, voxels: Voxels, curves: Sequence[Curve], is_line: Array) -> None:
        """`is_line` marks the rows of wires and their supports."""
        self.voxels, self._is_line = voxels, is_line
        left_out = is_line.copy()
        for curve in curves:
            left_out[curve.rows_within(voxels, _FITTING)[0]] = True
        counts = np.bincount(voxels.of_rows(np.flatnonzero(left_out)), minlength=len(voxels))
        self._totals = np.append(0, (voxels.counts - counts).cumsum())

    def within(self, curve: Curve, reach: float) -> tuple[Array, Array]:
        """Their rows, and distances."""
        return self._measured(curve, curve.voxels_within(self.voxels, reach), reach)

    def nearest(self, curve: Curve) -> tuple[int, float] | None:
        """Its row and distance, or None if the scan holds nothing else there."""
        for reach in _REACHES:
            near = curve.voxels_within(self.voxels, reach)
            gaps = curve.distances(self.voxels.centres[near]) - HALF_DIAGONAL
            near, gaps = near[order := gaps.argsort()], gaps[order]
            count = 64
            while count < 4 * len(near) or count == 64:
                rows, distances = self._measured(curve, near[:count], reach)
                if len(rows) and (count >= len(near) or distances.min() <= gaps[count]):
                    return int(rows[distances.argmin()]), float(distances.min())
                count *= 4
        return None

    def _measured(self, curve: Curve, near: Array, reach: float) -> tuple[Array, Array]:
        is_solid = self.voxels.sums_around(self._totals, near) >= _FEWEST_TOGETHER
        rows = self.voxels.rows_in(near[is_solid])
        return curve.nearest(self.voxels.points, rows[~self._is_line[rows]], reach)
