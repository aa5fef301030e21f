"""A regression with too many parameters for formulas, as matrix products."""

from functools import partial

import numpy as np

from gpuransac.backends import Array, module_of
from gpuransac.models.array_model import ArrayModel
from gpuransac.models.layout import Layout

_RIDGE = 1e-13  # on features of unit length: just enough to settle those that are collinear
# With more, an all-inlier sample needs most rows to be inliers. Trimming then mends its rounding.
_MOST_FEATURES_SAMPLED = 40
_WORK = 1e7  # the default search's, in squares of the sample size: about half a second


class WideLinear(ArrayModel):
    broadcasts = False
    is_regression = True
    trims = True

    @property
    def usual_iterations(self) -> int:
        """So large a sample is hardly ever clean, however many are drawn."""
        return int(_WORK / self.sample_size**2)


def wide_linear(
    record: type, features: int, targets: int | None, has_intercept: bool
) -> ArrayModel:
    leading = () if targets is None else (targets,)
    fit = partial(_fit, features, has_intercept)
    return WideLinear(
        sample_size=features + has_intercept,
        fit=partial(fit, steps=1 if features > _MOST_FEATURES_SAMPLED else 2),
        distance=partial(_distance, features),
        refit=lambda rows: fit(rows[None], steps=2)[0],
        noise_dimensions=targets or 1,
        layout=Layout(record, ((*leading, features), leading)),
    )


def least_squares(X: Array, y: Array, steps: int = 2) -> Array:
    """(..., features, targets) weights, from (..., rows, features) and (..., rows, targets)."""
    xp = module_of(X)
    transposed = X.swapaxes(-1, -2)
    gram = transposed @ X
    lengths = xp.sqrt(gram.diagonal(0, -1, -2))[..., None]
    units = xp.where(lengths > 0, 1 / xp.maximum(lengths, 1e-150), 0)
    gram, identity = gram * units * units.swapaxes(-1, -2), xp.eye(gram.shape[-1])
    gram = xp.where(xp.isfinite(gram), gram + _RIDGE * identity, identity)  # or solve would raise
    coef = units * xp.linalg.solve(gram, units * (transposed @ y))
    # The normal equations square the rounding error, and a second step takes it out again.
    for _ in range(1, steps):
        coef += units * xp.linalg.solve(gram, units * (transposed @ (y - X @ coef)))
    return coef


def centered(rows: Array, weights: Array, has_intercept: bool) -> tuple[Array, Array]:
    """(..., rows, columns) readied in place for `least_squares`, and the mean taken off."""
    mean = rows[..., :1, :] * has_intercept
    rows -= mean  # which leaves a constant column at exactly 0
    if has_intercept:
        shares = module_of(rows).ones(rows.shape[-2]) if weights is None else weights
        shift = shares[None] @ rows / shares.sum()
        rows -= shift
        mean = mean + shift
    if weights is not None:
        rows *= np.sqrt(weights)[:, None]
    return rows, mean


def _fit(features: int, has_intercept: bool, samples: Array, steps: int) -> Array:
    xp = module_of(samples)
    rows, mean = centered(samples, None, has_intercept)
    coef = least_squares(rows[..., :features], rows[..., features:], steps)
    intercept = (mean[..., features:] - mean[..., :features] @ coef)[:, 0]
    return xp.hstack([coef.swapaxes(1, 2).reshape(len(coef), -1), intercept])


def _distance(features: int, models: Array, rows: Array) -> Array:
    targets = rows.shape[1] - features
    predicted = models[:, :-targets].reshape(-1, features) @ rows[:, :features].T
    errors = predicted.reshape(len(models), targets, -1) + models[:, -targets:, None]
    errors -= rows[:, features:].T
    return errors[:, 0] if targets == 1 else np.sqrt((errors * errors).sum(axis=1))
