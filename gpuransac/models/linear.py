"""Linear regression."""

import copy
from typing import Any, NamedTuple

import numpy as np

from gpuransac.backends import Array, module_of, on_its_device
from gpuransac.formula import Number, Vector, dot, where
from gpuransac.models.array_model import ArrayModel
from gpuransac.models.base import Columns, Frame, Model, wrong_columns
from gpuransac.models.wide_linear import wide_linear

MOST_COLUMNS = 1000
_MOST_PARAMETERS_AS_FORMULAS = 12
_DEPENDENT = 1e-12  # the share of a feature's sum of squares that rounding to float32 may leave


class LinearParams(NamedTuple):
    """``y = X @ coef.T + intercept``, shaped as in scikit-learn."""

    coef: Vector
    intercept: Number

    @on_its_device
    def predict(self, X: Any) -> Array:
        """The targets of (N, features) rows, or of (N,) if there is one feature."""
        xp, features = module_of(X), self.coef.shape[-1]
        rows = xp.asarray(X, dtype=np.float64)
        rows = rows[:, None] if rows.ndim == 1 and features == 1 else rows
        if rows.ndim != 2 or rows.shape[1] != features:
            raise ValueError(f"X must be (N, {features}), not {rows.shape}")
        return rows @ xp.asarray(self.coef).T + xp.asarray(self.intercept)


class Linear(Model):
    """A regression of ``(X, y)``, by distance along y: the norm, if there are several targets."""

    sample_size = 1
    features_in = (0,)
    may_be_undetermined = False  # features have no noise, and collinear ones share their weight

    def __init__(self, fit_intercept: bool = True) -> None:
        if not isinstance(fit_intercept, bool | np.bool_):
            raise TypeError(f"fit_intercept must be True or False, not {fit_intercept!r}")
        self.fit_intercept = bool(fit_intercept)

    def solve(self, *sample: tuple[Any, Any]) -> list[LinearParams]:
        """By Gram-Schmidt. A feature that the earlier ones explain gets no weight."""
        X, y = (np.array([np.ravel(row[at]) for row in sample]) for at in (0, 1))
        columns = np.hstack([X, y]).T
        left = list(columns[:, 1:] - columns[:, :1] if self.fit_intercept else columns)
        shares = np.zeros((X.shape[1], len(columns)), object)
        for i, feature in enumerate(X.T):
            size = dot(left[i], left[i])
            weight = where(size > _DEPENDENT * dot(feature, feature), 1 / size, 0.0)
            for j in range(i + 1, len(columns)):
                shares[i, j] = dot(left[i], left[j]) * weight
                left[j] = left[j] - shares[i, j] * left[i]
        coef = shares[:, X.shape[1] :]
        for i in reversed(range(len(coef) - 1)):
            coef[i] = coef[i] - shares[i, i + 1 : len(coef)] @ coef[i + 1 :]
        intercept = (y[0] - X[0] @ coef) * float(self.fit_intercept)
        has_one_target = np.ndim(sample[0][1]) == 0
        return [
            LinearParams(coef.T[0], intercept[0])
            if has_one_target
            else LinearParams(coef.T, intercept)
        ]

    def residual(self, line: LinearParams, row: tuple[Any, Any]) -> Vector:
        x, y = map(np.ravel, row)
        terms = zip(np.atleast_2d(line.coef), np.ravel(line.intercept), strict=True)
        return np.array([dot(coef, x, start=intercept) for coef, intercept in terms]) - y

    def update(self, line: LinearParams, step: Vector) -> LinearParams:
        turn, shift = np.split(step, [line.coef.size])
        intercept = line.intercept + (
            shift.reshape(np.shape(line.intercept))[()] if len(shift) else 0
        )
        return LinearParams(line.coef + turn.reshape(line.coef.shape), intercept)

    def restore(self, line: LinearParams, X: Frame, y: Frame) -> LinearParams:
        coef = line.coef * y.scale / X.scale
        return LinearParams(coef, y.center + y.scale * line.intercept - coef @ np.ravel(X.center))

    def for_columns(self, columns: Columns) -> Model | ArrayModel:
        if len(columns) != 2:
            raise wrong_columns(self, "a tuple (X, y)", columns)
        features, targets = (count or 1 for count in columns)
        if features + targets > MOST_COLUMNS:
            raise ValueError(
                f"data has {features:,} features and {targets:,} targets, but the limit for both "
                f"together is {MOST_COLUMNS:,}"
            )
        model = copy.copy(self)
        model.sample_size = features + self.fit_intercept
        model.dof = model.sample_size * targets
        model.noise_dimensions = targets
        model.uncentered = () if self.fit_intercept else (0, 1)
        if model.dof > _MOST_PARAMETERS_AS_FORMULAS:
            return wide_linear(LinearParams, features, columns[1], self.fit_intercept)
        return model
