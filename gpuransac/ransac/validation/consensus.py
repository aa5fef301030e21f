"""A model with the rows that agree with it."""

from typing import NamedTuple

from gpuransac.backends import Array
from gpuransac.ransac.data.rows import Positions, Rows
from gpuransac.ransac.estimators.base import PARAMS, Estimator


class Consensus(NamedTuple):
    best: Array
    """(problems, fields, 1), as `Estimator.refine` gives it."""
    rows: Rows
    is_inlier: Array
    squared: Array
    """(problems, 1, rows) of ``(distance / threshold)**2``."""
    inliers: Positions

    @classmethod
    def of(cls, estimator: Estimator, best: Array, rows: Rows) -> Consensus:
        is_inlier, squared = estimator.classify(best[:, PARAMS, 0], rows)
        return cls(best, rows, is_inlier, squared, estimator.backend.compact(is_inlier, rows.lanes))

    @property
    def params(self) -> Array:
        return self.best[:, PARAMS, 0]
