"""Keeping hubs out of the search.

Nearest-neighbour matching can pair dozens of points with one. A model that collapses onto that
point, or puts its epipole there, would claim them all.
"""

from functools import cache
from typing import Any

import numpy as np

from gpuransac.backends import Array, Backend, State
from gpuransac.formula import Number, Vector, dot, some, where
from gpuransac.formula.program import Formula, Table
from gpuransac.ransac.data.rows import Rows, Setting, spread_row
from gpuransac.ransac.estimators.base import Estimator
from gpuransac.ransac.state import Phase, Search, going_to

_PROBES = 24  # the rows around which a hub is looked for
_FEWEST_IN_A_HUB = 12
_MOST_IN_HUBS = 0.9


def count_sharers(estimator: Estimator, rows: Rows) -> Array:
    """For each of a few probes, the rows that share just one of its points."""
    probes = estimator.backend.full_lanes(len(rows.table), _PROBES)
    count = _formulas(estimator.columns[0] or 1)[0]
    return estimator.backend.reduce(
        count, probes, rows.lanes, rows.table, rows.lanes.counts, rows.setting
    )


def count_hubs(backend: Backend, sharers: Array) -> Array:
    return backend.once(_hubs, sharers)


def without_hubs(estimator: Estimator, rows: Rows, sharers: Array) -> Array:
    """The table, with NaN for their rows."""
    erase = _formulas(estimator.columns[0] or 1)[1]
    return estimator.backend.map(
        erase, rows.lanes, sharers, rows.table, rows.lanes.counts, rows.setting
    )


def erase_hubs(search: Search, state: State) -> None:
    state.subsample = without_hubs(search.estimator, search.subsample(state), state.sharers)
    following = Phase.RANK if search.is_guided else search.after_ranking
    state.statistics = going_to(search.backend, state.statistics, following)


def _hubs(lane: Number, sharers: Table) -> Number:
    count = sum(where(sharers[x][0] >= _FEWEST_IN_A_HUB, 1.0, 0.0) for x in range(_PROBES))
    # If nearly all points have many matches, these are candidates, and among them the inliers.
    return count * (count < _MOST_IN_HUBS * _PROBES)


@cache
def _formulas(split: int) -> tuple[Formula, Formula]:
    def shares(probe: Number, fields: Vector, table: Table, rows: Number, numbers: Vector) -> Any:
        """Whether a row shares one of the probe's points, but not the other."""
        gaps = np.split(fields - spread_row(probe, table, rows, _PROBES, 0.5), [split])
        setting = Setting.read(numbers)
        first, second = dot(gaps[0], gaps[0]), dot(gaps[1], gaps[1])
        return (first - setting.first_nearness) * (second - setting.second_nearness) < 0

    def sharers(lane: Number, row: Number, table: Table, *others: Any) -> Number:
        return shares(lane, table[row], table, *others)

    def erased(lane: Number, counts: Table, table: Table, *others: Any) -> Vector:
        is_in_a_hub = some(
            (counts[probe][0] >= _FEWEST_IN_A_HUB) & shares(probe, table[lane], table, *others)
            for probe in range(_PROBES)
        )
        return where(is_in_a_hub, np.nan, table[lane])

    return sharers, erased
