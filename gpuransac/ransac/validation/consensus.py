"""A model with the rows that agree with it."""

from typing import NamedTuple

from gpuransac.backends import Array
from gpuransac.ransac.rows import Positions, Rows
from gpuransac.ransac.steps import PARAMS, Steps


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
