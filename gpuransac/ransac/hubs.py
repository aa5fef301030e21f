"""Keeping hubs out of the search.

Nearest-neighbour matching can pair dozens of points with one. A model that collapses onto that
point, or puts its epipole there, would claim them all.
"""

from functools import cache
from typing import Any

import numpy as np

from gpuransac.backends import Array, Backend
from gpuransac.formula import Number, Vector, all_finite, dot, some, where
from gpuransac.formula.program import Formula, Table
from gpuransac.ransac.rows import Rows, Setting, spread_row

_PROBES = 24  # the rows around which a hub is looked for
_FEWEST_IN_A_HUB = 12
_MOST_IN_HUBS = 0.9


def without_hubs(backend: Backend, pool: Rows, split: int) -> tuple[Rows, Array]:
    """The pool with NaN for the hubs' rows; and how many rows were not finite before.

    The first array has `split` columns.
    """
    count, erase = _formulas(split)
    arrays = pool.table, pool.lanes.counts, pool.setting
    probes = backend.full_lanes(len(pool.counts), _PROBES)
    sums = backend.reduce(count, probes, pool.lanes, *arrays)
    on_host = backend.to_host(sums)
    is_hub = on_host[:, 0] >= _FEWEST_IN_A_HUB
    if np.count_nonzero(is_hub):
        # If nearly all points have many matches, these are candidates, and among them the inliers.
        is_hub &= is_hub.mean(axis=1, keepdims=True) < _MOST_IN_HUBS
        table = backend.map(erase, pool.lanes, backend.xp.asarray(is_hub), *arrays)
        pool = pool._replace(table=table)
    return pool, on_host[:, 1, 0]


@cache
def _formulas(split: int) -> tuple[Formula, Formula]:
    def is_rival(probe: Number, fields: Vector, table: Table, rows: Number, numbers: Vector) -> Any:
        """Whether a row shares one of the probe's points, but not the other."""
        gaps = np.split(fields - spread_row(probe, table, rows, _PROBES, 0.5), [split])
        setting = Setting.read(numbers)
        first, second = dot(gaps[0], gaps[0]), dot(gaps[1], gaps[1])
        return (first - setting.first_nearness) * (second - setting.second_nearness) < 0

    def count_rivals(lane: Number, row: Number, table: Table, *others: Any) -> list[Number]:
        return [is_rival(lane, table[row], table, *others), ~all_finite(table[row][:1])]

    def erase_hubs(lane: Number, is_hub: Vector, table: Table, *others: Any) -> Vector:
        in_a_hub = some(
            is_hub[probe] & is_rival(probe, table[lane], table, *others) for probe in range(_PROBES)
        )
        return where(in_a_hub, np.nan, table[lane])

    return count_rivals, erase_hubs
