"""Keeping hubs out of the search.

Nearest-neighbour matching can pair dozens of points with one. A model that collapses onto that
point, or puts its epipole there, would claim them all.
"""

from functools import cache
from typing import Any

import numpy as np

from gpuransac.backends import Array, Backend, replayed
from gpuransac.formula import Number, Vector, all_finite, dot, some, where
from gpuransac.formula.program import Formula, Table
from gpuransac.ransac.data.rows import Rows, Setting, spread_row

_PROBES = 24  # the rows around which a hub is looked for
_FEWEST_IN_A_HUB = 12
_MOST_IN_HUBS = 0.9


def count_rivals(backend: Backend, subsample: Rows, split: int) -> Array:
    """For each probe: the rows that share just one of its points, and those that are not finite.

    The first array has `split` columns.
    """
    probes = backend.full_lanes(len(subsample.counts), _PROBES)
    arrays = subsample.table, subsample.lanes.counts, subsample.setting
    return backend.reduce(_formulas(split)[0], probes, subsample.lanes, *arrays)


def without_hubs(backend: Backend, subsample: Rows, split: int, rivals: Array) -> Rows:
    """The pool with NaN for the hubs' rows. Each probe's `rivals` are on the host."""
    if not np.count_nonzero(is_hub := rivals >= _FEWEST_IN_A_HUB):
        return subsample
    # If nearly all points have many matches, these are candidates, and among them the inliers.
    is_hub &= is_hub.mean(axis=1, keepdims=True) < _MOST_IN_HUBS
    return _erased(backend, subsample, split, backend.held("hubs", is_hub))


@replayed
def _erased(backend: Backend, subsample: Rows, split: int, is_hub: Array) -> Rows:
    arrays = is_hub, subsample.table, subsample.lanes.counts, subsample.setting
    return subsample._replace(table=backend.map(_formulas(split)[1], subsample.lanes, *arrays))


@cache
def _formulas(split: int) -> tuple[Formula, Formula]:
    def is_rival(probe: Number, fields: Vector, table: Table, rows: Number, numbers: Vector) -> Any:
        """Whether a row shares one of the probe's points, but not the other."""
        gaps = np.split(fields - spread_row(probe, table, rows, _PROBES, 0.5), [split])
        setting = Setting.read(numbers)
        first, second = dot(gaps[0], gaps[0]), dot(gaps[1], gaps[1])
        return (first - setting.first_nearness) * (second - setting.second_nearness) < 0

    def rivals(lane: Number, row: Number, table: Table, *others: Any) -> list[Number]:
        return [is_rival(lane, table[row], table, *others), ~all_finite(table[row][:1])]

    def erase_hubs(lane: Number, is_hub: Vector, table: Table, *others: Any) -> Vector:
        in_a_hub = some(
            is_hub[probe] & is_rival(probe, table[lane], table, *others) for probe in range(_PROBES)
        )
        return where(in_a_hub, np.nan, table[lane])

    return rivals, erase_hubs
