"""From the search's inliers to a ``LinearRegression`` and a mask of inliers that agree."""

from typing import Any, NamedTuple

import numpy as np

from gpuransac.backends import Array
from gpuransac.models.wide_linear import centered, least_squares

_PROBES = 32
_MOST_REFITS = 20
_SETTLED = 1e-4  # the share of the rows that may still change sides
_WELL_CONDITIONED = 1e-4
_RANK_TOLERANCE = 1e-6  # as in scikit-learn


class Loss(NamedTuple):
    """One of scikit-learn's, and how it relates to the norm that the search measures."""

    is_squared: bool
    targets: int

    def __call__(self, errors: Array) -> Array:
        """Each row's loss. This overwrites the errors, as a new array would take longer."""
        each = (np.square if self.is_squared else np.abs)(errors, out=errors)
        return each if each.ndim == 1 else each.sum(axis=1)

    def of_distance(self, distance: float) -> float:
        return float(distance**2 if self.is_squared else distance * self._sum_a_norm)

    def to_distance(self, loss: float) -> float:
        return float(loss**0.5 if self.is_squared else loss / self._sum_a_norm)

    @property
    def _sum_a_norm(self) -> float:
        """About the sum of a vector's magnitudes against its length, in a random direction."""
        return float(np.sqrt(1 + (self.targets - 1) * 2 / np.pi))


def refit_to_inliers(
    estimator: Any,
    X: Array,
    y: Array,
    weights: Array,
    inliers: Array,
    loss: Loss,
    threshold: float,
) -> tuple[Array, float]:
    """Fit the estimator to its own inliers. Gives them, and the threshold: NaN admits all rows."""
    categories, following = _categories(X, weights), inliers
    for _ in range(_MOST_REFITS):
        used = following if weights is None else following & (weights > 0)
        if not used.any():
            raise ValueError(
                "RANSAC could not find a valid consensus set: no row is within residual_threshold"
            )
        _fit(estimator, *[a if a is None else a.compress(used, axis=0) for a in (X, y, weights)])
        errors = X @ estimator.coef_.T
        errors += estimator.intercept_
        errors -= y
        centered_errors = [errors[rows] - np.median(errors[rows], axis=0) for rows in categories]
        losses = loss(errors)
        threshold = float(losses[used].max()) if np.isnan(threshold) else threshold
        before, inliers = following, losses <= threshold
        following = inliers.copy() if categories else inliers
        for rows, own in zip(categories, centered_errors, strict=True):
            if (shifted := loss(own) <= threshold).sum() > 2 * inliers[rows].sum():
                following[rows] = shifted
        if np.count_nonzero(before != following) <= _SETTLED * len(y):
            break
    return inliers, threshold


def _categories(X: Array, weights: Array) -> list[Array]:
    """For each indicator feature, the rows with its rarer value.

    A sample seldom holds a good row of every rare category, so the search can lose whole ones.
    """
    probes, found = X[:: max(len(X) // _PROBES, 1)], []
    for feature in np.flatnonzero((probes[1:] == probes[:-1]).any(axis=0)):
        column = X[:, feature]
        is_high, is_low = column == column.max(), column == column.min()
        is_rare = min(is_high, is_low, key=np.count_nonzero)
        rows = np.flatnonzero(is_rare if weights is None else is_rare & (weights > 0))
        if (is_high != is_low).all() and len(rows):
            found.append(rows)
    return found


def _fit(estimator: Any, X: Array, y: Array, weights: Array) -> None:
    """As ``estimator.fit``, whose checks alone would cost more than a small search."""
    if estimator.positive or estimator.tol != _RANK_TOLERANCE or len(X) <= X.shape[1] + 1:
        estimator.fit(X, y, weights)
        return
    features = X.shape[1]
    rows = np.empty((len(X), features + y.size // len(y)), order="F")  # sums run down the columns
    rows[:, :features], rows[:, features:] = X, y.reshape(len(y), -1)
    rows, mean = centered(rows, weights, estimator.fit_intercept)
    products = rows.T @ rows
    squares, axes = np.linalg.eigh(products[:features, :features])
    if squares[0] > _WELL_CONDITIONED * squares[-1]:
        coef = products[features:, :features] @ axes / squares @ axes.T
    else:
        coef = least_squares(rows[:, :features], rows[:, features:]).T
    intercept = mean[0, features:] - coef @ mean[0, :features]
    estimator.coef_, estimator.intercept_ = (
        (coef[0], intercept[0]) if y.ndim == 1 else (coef, intercept)
    )
    estimator.singular_ = np.sqrt(np.maximum(squares[::-1], 0))
    estimator.rank_ = int((estimator.singular_ > _RANK_TOLERANCE * estimator.singular_[0]).sum())
    estimator.n_features_in_ = features
