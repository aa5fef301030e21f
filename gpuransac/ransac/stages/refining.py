"""Levenberg-Marquardt for any formula model, with the Jacobian taken from its tape.

Each pass is two kernels. One sums a trial model's score and normal equations over the rows. The
other keeps the trial if it is no worse than the best so far, and proposes the next.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpuransac.backends import Array, Backend, Lanes, Loop
from gpuransac.formula import Number, Vector, all_finite, dot, solve_symmetric, where
from gpuransac.formula.derivatives import linearize
from gpuransac.formula.matrices import upper_triangle
from gpuransac.formula.program import Table
from gpuransac.models.base import Leeway, Model
from gpuransac.models.traced import TracedModel
from gpuransac.ransac.data.rows import Rows, Setting, normalised
from gpuransac.ransac.estimators.base import INLIERS, PARAMS, SCORE

_DAMPING_AFTER_FAILURE = 1e-3
_DAMPING_FACTOR = 20


class Term(NamedTuple):
    """What a loss makes of one row."""

    score: Number
    """Higher is better."""
    counts: Number
    weight: Number = 1
    curvature: Number = 1
    """Against the weight. Reweighting alone takes steps that are too short."""


Loss = Callable[[Number, Setting], Term]
"""Takes ``(distance / threshold)**2``."""


def truncated(squared: Number, _: Setting | None = None) -> Term:
    """The loss of MSAC (Torr and Zisserman, 2000)."""
    return Term(np.fmax(1 - squared, 0.0), squared <= 1)


def least_squares(squared: Number, _: Setting) -> Term:
    counts = squared < np.inf
    return Term(where(counts, -squared, 0.0), counts)


class Residual(NamedTuple):
    """Between a model and a row, in the search's coordinates."""

    model: Model
    fields: Vector
    residual: Vector
    squared: Number
    """``(distance / threshold)**2``."""


def residual_of(
    traced: TracedModel, params: Vector, row: Number, table: Table, numbers: Vector, frame: Any
) -> Residual:
    setting = Setting.read(numbers)
    model, fields = traced.bind(setting.options), normalised(table[row], frame)
    residual = traced.residual(model, params, fields)
    return Residual(model, fields, residual, dot(residual, residual) * setting.inverse_square)


class Refiner:
    """A lane's state is its best model with that model's sums, then its damping and busy flag."""

    def __init__(self, traced: TracedModel, loss: Loss) -> None:
        self._traced = traced
        self._loss = loss

    def run(
        self,
        backend: Backend,
        trial: Array,
        lanes: Lanes,
        rows: Rows,
        passes: int,
        busy: Array = None,
    ) -> Array:
        dof = self._traced.dof
        equations = dof + dof * (dof + 1) // 2
        fields = PARAMS.start + trial.shape[1] + equations + 2
        loop = Loop(self.sum_equations, self.advance, fields, passes)
        arrays = rows.setting, rows.table, rows.frame
        return backend.iterate(loop, lanes, rows.lanes, trial, busy, *arrays)

    def sum_equations(
        self, lane: Number, row: Number, models: Table, numbers: Vector, table: Table, frame: Any
    ) -> list[Number]:
        traced, setting = self._traced, Setting.read(numbers)
        model, fields = traced.bind(setting.options), normalised(table[row], frame)
        residual, jacobian = linearize(
            lane.tape,
            lambda step: traced.residual(model, traced.update(model, models[lane], step), fields),
            traced.dof,
        )
        squared = dot(residual, residual) * setting.inverse_square
        score, counts, weight, curvature = self._loss(
            traced.admitted(model, models[lane], fields, squared), setting
        )
        # Selecting, rather than multiplying by a weight, keeps an outlier's NaN out of the sums.
        residual, jacobian = where(counts, residual, 0.0), where(counts, jacobian, 0.0).T
        weighted, residual = jacobian * (weight * curvature), residual * weight
        products = [dot(weighted[i], jacobian[j]) for i, j in upper_triangle(traced.dof)]
        return [
            score,
            where(counts, weight * curvature, 0.0),
            *[dot(column, residual) for column in jacobian],
            *products,
        ]

    def advance(
        self, lane: Number, states: Table, trials: Table, sums: Table, numbers: Vector
    ) -> tuple[Vector, Vector, Number]:
        traced, setting = self._traced, Setting.read(numbers)
        *best, damping, was_busy = states[lane]
        tried = [*sums[lane][: PARAMS.start], *trials[lane], *sums[lane][PARAMS.start :]]
        is_first = damping == 0
        is_open = is_first | (was_busy > 0)
        model = traced.bind(setting.options)
        is_better = (tried[SCORE] >= best[SCORE]) & traced.allows(model, trials[lane])
        is_kept = is_first | (is_open & is_better)
        kept = where(is_kept, tried, best)
        damping = where(
            is_kept,
            np.fmax(damping / _DAMPING_FACTOR, 4 * setting.epsilon),
            np.fmax(damping * _DAMPING_FACTOR, _DAMPING_AFTER_FAILURE),
        )

        params, gradient, products = np.split(
            kept[PARAMS], np.cumsum([len(trials[lane]), traced.dof])
        )
        matrix = np.zeros((traced.dof, traced.dof), object)
        matrix[np.triu_indices(traced.dof)] = products
        diagonal = matrix.diagonal()
        leeway = model.leeway(traced.layout.unflatten(params))
        step = _bounded_step(matrix + np.diag(diagonal * damping), gradient, leeway)
        trial = traced.update(model, params, step)

        # The score cannot resolve the last, tiny step, so that one is taken on trust.
        is_last = (
            dot(diagonal, step * step) * setting.inverse_square <= setting.settled * kept[INLIERS]
        )
        is_moving = is_open & all_finite(trial)
        params[:] = where(is_moving & is_last & traced.allows(model, trial), trial, params)
        is_busy = is_moving & ~is_last
        return np.array([*kept, damping, is_busy]), trial, is_busy


def _bounded_step(matrix: Vector, gradient: Vector, leeway: Leeway) -> Vector:
    """Newton's step. An entry that would leave its bounds is held there, and the rest adapt."""
    step = -solve_symmetric(matrix, gradient)
    whole, held, is_free = matrix + np.triu(matrix, 1).T, 0 * step, np.ones(len(step), object)
    for _ in leeway:
        for at, (low, high) in leeway.items():
            is_inside = (low < step[at]) & (step[at] < high)
            held[at] = where(is_inside, 0.0, np.fmin(np.fmax(step[at], low), high))
            is_free[at] = where(is_inside, 1.0, 0.0)
        step = held - solve_symmetric(matrix * np.outer(is_free, is_free), gradient + whole @ held)
    for at, (low, high) in leeway.items():
        step[at] = np.fmin(np.fmax(step[at], low), high)
    return step
