"""Whether the inliers determine a focal length.

Under some motions it changes no residual, with noise or without, so that the test of conditioning
has nothing to compare. Its standard error is then as large as itself.
"""

from functools import cache

import numpy as np

from gpuransac.backends import Array, Lanes
from gpuransac.formula import Number, Vector, where
from gpuransac.formula.matrices import ldl, symmetric
from gpuransac.formula.program import Formula, Table
from gpuransac.ransac.data.rows import Rows, Setting
from gpuransac.ransac.estimators.base import PARAMS, Estimator

_LEAST_NOISE = 1e-4  # squared, in thresholds


def is_imprecise(
    estimator: Estimator,
    report: Array,
    rows: Rows,
    residuals: Array,
    lanes: Lanes,
    threshold: Array,
) -> Array:
    """From what `finishing.reported` gives. None for a model without a focal length."""
    if estimator.loosest_focal == np.inf:
        return None
    backend, dof = estimator.backend, estimator.dof
    start = 2 * estimator.layout.size + PARAMS.start + dof
    products = report[:, start : start + dof * (dof + 1) // 2, 0]
    noise = backend.total(_noise, lanes, residuals, threshold)
    judge = _judge(dof, estimator.noise_dimensions, estimator.loosest_focal)
    return backend.once(judge, products, noise, rows.setting)


def _noise(lane: Number, row: Number, residuals: Table, threshold: Number) -> Vector:
    ratio = residuals[row][0] / threshold
    return where(ratio <= 1, [1.0, ratio * ratio], 0.0)


@cache
def _judge(dof: int, dimensions: int, loosest: float) -> Formula:
    def judge(lane: Number, products: Vector, noise: Table, numbers: Vector) -> Number:
        count, squares = noise[0]
        variance = np.fmax(squares / np.fmax(count * dimensions - dof, 1), _LEAST_NOISE)
        # The last pivot is what the rows say of the last entry, when the others are free.
        information = ldl(symmetric(products, dof))[-1, -1] * Setting.read(numbers).inverse_square
        return ~(information * loosest**2 > variance)

    return judge
