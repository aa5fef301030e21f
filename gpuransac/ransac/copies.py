"""Copies of a problem's commonest row, such as the zeros of a sparse table.

They swell a model's inliers, but a minimal sample has use for only one of them. Most models call a
sample with two degenerate. For the others, the search must count them.
"""

import numpy as np

from gpuransac.backends import Array, Backend, replayed
from gpuransac.formula import Number, every
from gpuransac.formula.program import Table
from gpuransac.ransac.data.rows import Members, Rows
from gpuransac.ransac.estimators.base import PARAMS, Estimator

_PROBES = 8
_ROWS = 64  # that each is compared with


class Copies:
    def __init__(self, estimator: Estimator, subsample: Rows) -> None:
        backend, problems = estimator.backend, len(subsample.counts)
        arrays = subsample.table, subsample.lanes.counts
        found = backend.to_host(_copies_of_probes(backend, *arrays))[:, 0]
        self._estimator, self._counts = estimator, found.max(axis=1) * subsample.counts / _ROWS
        if self:
            one_lane, commonest = backend.full_lanes(problems, 1), found.argmax(axis=1)
            table = backend.map(_commonest_row, one_lane, *arrays, backend.xp.asarray(commonest))
            self._rows = Rows(table, one_lane, np.ones(problems, int), subsample.setting)

    def __bool__(self) -> bool:
        return bool(np.count_nonzero(self._counts))

    def among_inliers(self, members: Members, champions: Array, best: Array) -> Array:
        """For each member, roughly how many there are among those of its `best` champion."""
        backend = self._estimator.backend
        lanes, rows = backend.full_lanes(*champions.shape[::2]), self._rows.select(backend, members)
        scores = backend.to_host(self._estimator.score(champions[:, PARAMS], lanes, rows))
        return self._counts[members] * (scores[np.arange(len(best)), 0, best] > 0)


@replayed
def _copies_of_probes(backend: Backend, table: Array, counts: Array) -> Array:
    probes, rows = backend.full_lanes(len(table), _PROBES), backend.full_lanes(len(table), _ROWS)
    return backend.reduce(_is_copy, probes, rows, table, counts)


def _place(lane: Number, lanes: int, rows: Number) -> Number:
    return np.floor((lane + 0.5) * rows / lanes)


def _is_copy(lane: Number, row: Number, table: Table, rows: Number) -> Number:
    probe, other = _place(lane, _PROBES, rows), _place(row, _ROWS, rows)
    return every(a == b for a, b in zip(table[probe], table[other], strict=True)) & (probe != other)


def _commonest_row(lane: Number, table: Table, rows: Number, probe: Number) -> Number:
    return table[_place(probe, _PROBES, rows)]
