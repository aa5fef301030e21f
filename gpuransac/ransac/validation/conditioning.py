"""Whether the inliers determine every direction in which a model can change.

Points on a line say nothing of a turn about it, but their noise makes the normal equations look as
if they did. So the information ``J'J`` is compared with what noise alone would give. A few outliers
can also seem to settle such a direction, so rows of high leverage are first weighted down, as in
Tyler's estimator of scatter.
"""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from gpuransac.backends import Array, Backend, Loop
from gpuransac.formula import Number, Vector, dot, some, where
from gpuransac.formula.derivatives import linearize
from gpuransac.formula.matrices import ldl, symmetric, upper_triangle
from gpuransac.formula.program import Table
from gpuransac.models.base import split_columns, total_columns
from gpuransac.models.traced import TracedModel
from gpuransac.ransac.data.rows import GOLDEN, Rows, Setting
from gpuransac.ransac.estimators.base import INLIERS, PARAMS, SCORE

_LEAST_SIGNAL = 4.0  # the information of a direction that is determined, against that of noise
_USUAL_LEVERAGE = 1.5  # times the mean
_PASSES = 5
_RIDGE = 1e-13  # a direction that is lost in rounding is not one that noise decides
_LEAST_NOISE = 1e-6  # squared, in thresholds
_TELLING = 25.0  # five standard deviations


class WeakDirections(NamedTuple):
    """On the host."""

    counts: Array
    vectors: Array
    """(problems, dof * dof): a row for each, and rows of zeros."""


def noise_variance(best: Vector, dof: int, dimensions: int) -> tuple[Number, Number]:
    """Of a refined model's inliers, in squared thresholds; and its degrees of freedom."""
    freedom = best[INLIERS] * dimensions - dof
    variance = where(freedom > 0, (best[INLIERS] - best[SCORE]) / freedom, 0.0)
    return np.fmax(variance, _LEAST_NOISE), freedom


class Conditioning:
    def __init__(self, traced: TracedModel) -> None:
        self._traced = traced

    def run(self, backend: Backend, best: Array, inliers: Rows, setting: Array) -> Array:
        """(problems, fields, 1), whose first field is 1 if a direction is weak among these inliers.

        The others are for `weak_directions`. The setting must be in float64.
        """
        dof, one_lane = self._traced.dof, backend.full_lanes(len(best), 1)
        table = inliers.table[:, : total_columns(self._traced.columns)]
        slopes = backend.map(self.slopes, inliers.lanes, best[:, :, 0], table, setting)
        unweighted = backend.filled((len(best), dof * (dof + 1) // 2, 1), 0, np.float64)
        return backend.iterate(
            _loop(dof), one_lane, inliers.lanes, unweighted, None, setting, slopes
        )

    def weak_directions(self, state: Array) -> WeakDirections:
        """From the result of `run`, on the host."""
        dof = self._traced.dof
        signal, noise = (symmetric(part, dof) for part in np.split(state[:, 1:, 0], 2, axis=1))
        both = signal + noise
        both += np.eye(dof) * (_RIDGE * both + (both == 0))
        whitening = np.linalg.inv(np.linalg.cholesky(both))
        shares, vectors = np.linalg.eigh(whitening @ noise @ whitening.mT)
        is_weak = shares > 1 / (1 + _LEAST_SIGNAL)
        weak = (vectors.mT @ whitening) * is_weak[..., None]
        return WeakDirections(is_weak.sum(axis=1), weak.reshape(len(state), -1))

    def telling_rows(
        self, backend: Backend, best: Array, rows: Rows, weak: WeakDirections
    ) -> Array:
        """A mask of the rows that say far more about the weak directions than their noise could."""
        table = rows.table[:, : total_columns(self._traced.columns)]
        arrays = best[:, :, 0], table, rows.setting, backend.xp.asarray(weak.vectors)
        columns = backend.xp.asarray(np.eye(table.shape[1]))
        each = [backend.map(self.weak_slopes, rows.lanes, *arrays, x[None]) for x in columns]
        return each[0][:, :1] > _TELLING * sum(x[:, 1:] for x in each)

    def slopes(self, lane: Number, best: Vector, table: Table, numbers: Vector) -> Vector:
        """An inlier's Jacobian, and its change when noise of random signs moves the row."""
        turns = (lane * (GOLDEN + np.sqrt(2 + np.arange(len(table[lane])) / 3))) % 1
        signs = np.array([where(turn < 0.5, 1.0, -1.0) for turn in turns])
        both = self._disturbed(lane, best, table[lane], numbers, signs).ravel()
        return where(np.isfinite(sum(both)), both, 0.0)

    def weak_slopes(
        self, lane: Number, best: Vector, table: Table, numbers: Vector, weak: Vector, way: Vector
    ) -> list[Number]:
        """The squares of both along the weak directions, for noise in one direction."""
        both = self._disturbed(lane, best, table[lane], numbers, way)
        along = (both @ weak.reshape(self._traced.dof, -1).T).reshape(2, -1)
        return [dot(x, x) for x in along]

    def _disturbed(
        self, lane: Number, best: Vector, fields: Vector, numbers: Vector, way: Vector
    ) -> Vector:
        variance, _ = noise_variance(best, self._traced.dof, self._traced.noise_dimensions)
        noise = np.sqrt(variance / Setting.read(numbers).inverse_square)
        moved = fields + way * noise / self._magnification(lane, best, fields, numbers)
        here, there = (self._jacobian(lane, best, x, numbers) for x in (fields, moved))
        return np.array([here, there - here])

    def _magnification(self, lane: Number, best: Vector, fields: Vector, numbers: Vector) -> Vector:
        """For each column: noise in a source that the model enlarges is smaller than it seems."""
        traced = self._traced
        model = traced.bind(Setting.read(numbers).options)
        _, slopes = linearize(
            lane.tape,
            lambda shift: traced.residual(model, best[PARAMS], fields + shift),
            len(fields),
        )
        arrays = [np.ravel(x) for x in split_columns(slopes, traced.columns)]
        gains = [np.sqrt(np.fmax(dot(x, x) / traced.noise_dimensions, 1.0)) for x in arrays]
        return np.repeat(gains, [count or 1 for count in traced.columns])

    def _jacobian(self, lane: Number, best: Vector, fields: Vector, numbers: Vector) -> Vector:
        traced, params = self._traced, best[PARAMS]
        model = traced.bind(Setting.read(numbers).options)
        _, jacobian = linearize(
            lane.tape,
            lambda step: traced.residual(model, traced.update(model, params, step), fields),
            traced.dof,
        )
        for limited in model.leeway(traced.layout.unflatten(params)):  # the user has settled those
            jacobian[:, limited] = 0.0
        return jacobian


@cache
def _loop(dof: int) -> Loop:
    pairs = upper_triangle(dof)

    def sum_information(lane: Number, row: Number, factors: Table, _: Vector, slopes: Table) -> Any:
        jacobian, change = slopes[row].reshape(2, -1, dof)
        leverage = sum(_whitened_square(factors[lane], slope) for slope in jacobian)
        weight = np.fmin(_USUAL_LEVERAGE * dof / leverage, 1.0) ** 2
        products = [dot(x.T[i] * weight, x.T[j]) for x in (jacobian, change) for i, j in pairs]
        return [weight, *products]

    def reweigh(lane: Number, states: Table, factors: Table, sums: Table, _: Vector) -> Any:
        means = sums[lane][1:] * (1 / np.fmax(sums[lane][0], 1e-300))
        signal, noise = (symmetric(part, dof) for part in np.split(means, 2))
        signal = signal + np.diag(signal.diagonal() * _RIDGE)
        is_weak = some(pivot < 0 for pivot in ldl(signal - _LEAST_SIGNAL * noise).diagonal())
        factored = ldl(signal + noise)
        inverses = [where(x > 0, 1 / x, 0.0) for x in factored.diagonal()]
        packed = [inverses[i] if i == j else factored[i, j] for i, j in pairs]
        return np.array([is_weak, *means]), np.array(packed), True

    def _whitened_square(factors: Vector, slope: Vector) -> Number:
        """``slope @ inv(matrix) @ slope``, by forward substitution."""
        factored = symmetric(factors, dof)
        solved: list[Number] = []
        for at in range(dof):
            solved.append(slope[at] - dot(factored[:at, at], solved))
        return dot(np.array(solved) * factored.diagonal(), solved)

    return Loop(sum_information, reweigh, 1 + 2 * len(pairs), _PASSES)
