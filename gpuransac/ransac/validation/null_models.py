"""Rows as they would be if the data had no structure.

Measuring such rows against a model needs nothing of its geometry, so it suits any model.
"""

from functools import cache
from typing import Any

import numpy as np

from gpuransac.backends import Array
from gpuransac.formula import Number, Vector, largest, maximum, minimum, where
from gpuransac.formula.program import Formula, Table
from gpuransac.ransac.data.rows import Rows, Setting, spread_row
from gpuransac.ransac.estimators.base import Estimator
from gpuransac.ransac.stages.sampling import distinct_rows, uniforms
from gpuransac.ransac.validation.duplicates import share_a_point

_BOX_ROWS = 64
_STRAYS = 2  # of those at each end, which may lie far from the rest
_FENCE = 0.25  # of a side: how far beyond the other rows a stray still counts
_THINNEST = 1 / 4  # of the longest side. A box that is thinner is itself a structure.
_SIDE_OF_A_POINT = 1000  # thresholds


def null_rows(estimator: Estimator, rows: Rows, inliers: Rows, count: int) -> tuple[Rows, Array]:
    """So many rows for each problem; and for points, the longest side of their box in thresholds.

    Matches are paired anew at random, which keeps the clumps of real keypoints. Other rows are
    strewn evenly through their bounding box.
    """
    backend, problems, extent = estimator.backend, len(rows.table), None
    lanes = backend.full_lanes(problems, count)
    arrays = rows.table[:, : estimator.width], rows.lanes.counts
    if estimator.policy.rows_are_matches:
        table = backend.map(_repairer(estimator.columns[0] or 1), lanes, *arrays, rows.setting)
    else:
        picks, held = backend.full_lanes(problems, _BOX_ROWS), inliers.table[:, : estimator.width]
        rising = [
            backend.sorted(backend.map(_box_row, picks, *x))
            for x in (arrays, (held, inliers.lanes.counts))
        ]
        box, extent = backend.once(
            _boxer(tuple(estimator.measured.tolist())), *rising, rows.setting
        )
        table = backend.map(_strewn_row, lanes, box[:, :, 0])
    return Rows(table, lanes, rows.setting), extent


@cache
def _repairer(split: int) -> Formula:
    def repaired_row(lane: Number, table: Table, rows: Number, numbers: Vector) -> Any:
        a, b = (
            table[np.fmax(np.fmin(x, rows - 1), 0)]
            for x in distinct_rows(uniforms(0, lane, 2), rows)
        )
        is_no_new_pair = share_a_point(a, b, split, Setting.read(numbers))
        return np.array([where(is_no_new_pair, np.nan, a[0]), *a[1:split], *b[split:]])

    return repaired_row


def _box_row(lane: Number, table: Table, rows: Number) -> Vector:
    fields = spread_row(lane, table, rows, _BOX_ROWS, 0.5)
    return np.array([where(np.isfinite(x), x, 0.0) for x in fields])  # the centre, for a lost row


@cache
def _boxer(measured: tuple[int, ...]) -> Formula:
    def box(lane: Number, rising: Table, inliers: Table, numbers: Vector) -> Any:
        low, high = rising[_STRAYS], rising[_BOX_ROWS - 1 - _STRAYS]
        margin = _FENCE * (high - low)
        low, high = maximum(rising[0], low - margin), minimum(rising[_BOX_ROWS - 1], high + margin)
        # A few rows' box is a little small, and a model along its edge would meet no null rows.
        low = minimum(low, inliers[_STRAYS])
        high = maximum(high, inliers[_BOX_ROWS - 1 - _STRAYS])
        sides, threshold = high - low, 1 / np.sqrt(Setting.read(numbers).inverse_square)
        longest = largest(sides[at] for at in measured)
        longest = where(longest > 0, longest, _SIDE_OF_A_POINT * threshold / _THINNEST)
        for at in measured:
            sides[at] = np.fmax(sides[at], _THINNEST * longest)
        return np.concatenate([(low + high) / 2, sides]), longest / threshold

    return box


def _strewn_row(lane: Number, box: Vector) -> Vector:
    center, sides = np.split(box, 2)
    return center + sides * (uniforms(0, lane, len(sides)) - 0.5)
