"""A model with the rows that agree with it."""

from typing import NamedTuple

import numpy as np

from gpuransac.backends import Array, Backend, Lanes
from gpuransac.formula import Number, Vector
from gpuransac.formula.program import Table
from gpuransac.ransac.rows import Rows, spread_row
from gpuransac.ransac.steps import PARAMS, Steps

Positions = tuple[Array, Lanes]
"""Some of each problem's rows, as `Backend.compact` gives them."""


class Consensus(NamedTuple):
    best: Array
    """(problems, fields, 1), as `Steps.refine` gives it."""
    pool: Rows
    is_inlier: Array
    squared: Array
    """(problems, 1, rows) of ``(distance / threshold)**2``."""
    inliers: Positions

    @classmethod
    def of(cls, steps: Steps, best: Array, pool: Rows) -> Consensus:
        is_inlier, squared = steps.classify(best[:, PARAMS, 0], pool)
        return cls(best, pool, is_inlier, squared, steps.backend.compact(is_inlier))

    @property
    def params(self) -> Array:
        return self.best[:, PARAMS, 0]


def subsample(backend: Backend, pool: Rows, among: Positions, most: int) -> tuple[Array, Lanes]:
    """A table of an even spread of some rows, or of them all if there are no more than `most`."""
    indices, lanes = among
    picks = backend.at_most(lanes, most)
    return backend.map(_picked_row, picks, pool.table, indices, lanes.counts, picks.counts), picks


def _picked_row(lane: Number, table: Table, indices: Table, count: Number, picks: Number) -> Vector:
    return table[spread_row(np.fmin(lane, picks - 1), indices, count, picks, 0.5)[0]]
