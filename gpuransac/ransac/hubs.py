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
_FEWEST_IN_A_HUB = 8


def without_hubs(backend: Backend, pool: Rows, split: int) -> tuple[Rows, Array]:
    """The pool with NaN for the hubs' rows; and how many rows were not finite before.

    The first array has `split` columns.
    """
    count, erase = _formulas(split)
    arrays = pool.table, pool.lanes.counts, pool.setting
    probes = backend.full_lanes(len(pool.counts), _PROBES)
    sums = backend.reduce(count, probes, pool.lanes, *arrays)
    on_host = backend.to_host(sums)
    if on_host[:, 0].max() >= _FEWEST_IN_A_HUB:
        pool = pool._replace(table=backend.map(erase, pool.lanes, sums, *arrays))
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

    def erase_hubs(lane: Number, sums: Table, table: Table, *others: Any) -> Vector:
        in_a_hub = some(
            (sums[probe][0] >= _FEWEST_IN_A_HUB) & is_rival(probe, table[lane], table, *others)
            for probe in range(_PROBES)
        )
        return where(in_a_hub, np.nan, table[lane])

    return count_rivals, erase_hubs
