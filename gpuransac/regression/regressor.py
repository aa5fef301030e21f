"""`RANSACRegressor`, which takes the place of scikit-learn's for linear models."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression
from sklearn.utils.validation import (
    _check_sample_weight,
    check_is_fitted,
    check_random_state,
    validate_data,
)

from gpuransac.arguments import check_choice, checked_count, checked_number
from gpuransac.backends import Array
from gpuransac.models import Linear
from gpuransac.ransac.api import fit
from gpuransac.regression.refitting import Loss, refit_to_inliers

_LEAST_TRIALS = 120  # all that the first round holds
_ROUNDING = 1e-12  # of the targets' size, which stands in for a threshold of 0


class RANSACRegressor(MultiOutputMixin, RegressorMixin, BaseEstimator):  # type: ignore[misc]
    """Linear regression that leaves out outliers, under the names of scikit-learn's class.

    Args:
        estimator: None, or a ``LinearRegression`` whose settings are used.
        residual_threshold: An inlier's largest loss. "auto" and None estimate it from the noise.
        max_trials: The most samples to try: `max_iterations` of `gpuransac.fit`.
        stop_probability: Its `confidence`.
        loss: "absolute_error" or "squared_error", summed over the targets.
        random_state: An integer gives the same result each time.
        backend: As for `gpuransac.fit`.

    `min_samples`, `max_skips`, `stop_n_inliers` and `stop_score` have no effect: minimal samples
    are likeliest to be clean, the best are refitted, and the search ends by itself. `is_data_valid`
    and `is_model_valid` must be None.

    Attributes:
        estimator_: A ``LinearRegression``, fitted to the inliers.
        inlier_mask_: Exactly the rows whose loss under `estimator_` is within the threshold.
        residual_threshold_: The threshold that was used.
        n_trials_: The samples that were tried.

    >>> X, y = [[0], [1], [2], [3], [4], [5]], [1, 3, 5, 70, 9, 11]
    >>> regressor = RANSACRegressor(random_state=0).fit(X, y)
    >>> regressor.predict([[3]]).round(6), regressor.inlier_mask_
    (array([7.]), array([ True,  True,  True, False,  True,  True]))
    """

    def __init__(
        self,
        estimator: Any = None,
        *,
        min_samples: int | float | None = None,
        residual_threshold: float | str | None = "auto",
        is_data_valid: None = None,
        is_model_valid: None = None,
        max_trials: int | None = None,
        max_skips: float = np.inf,
        stop_n_inliers: float = np.inf,
        stop_score: float = np.inf,
        stop_probability: float = 0.999,
        loss: str = "absolute_error",
        random_state: Any = None,
        backend: str | None = None,
    ) -> None:
        self.estimator = estimator
        self.min_samples = min_samples
        self.residual_threshold = residual_threshold
        self.is_data_valid = is_data_valid
        self.is_model_valid = is_model_valid
        self.max_trials = max_trials
        self.max_skips = max_skips
        self.stop_n_inliers = stop_n_inliers
        self.stop_score = stop_score
        self.stop_probability = stop_probability
        self.loss = loss
        self.random_state = random_state
        self.backend = backend

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> RANSACRegressor:
        """Weights apply to the final least squares. Rows of no weight take no part at all."""
        estimator = self._supported_estimator()
        X, y = self._checked(X, y)
        weights, counted = None, (X, y)
        if sample_weight is not None:
            weights = _check_sample_weight(sample_weight, X, ensure_non_negative=True)
            counted = X[weights > 0], y[weights > 0]

        loss = Loss(self.loss == "squared_error", y.size // len(y))
        inliers, threshold, self.n_trials_ = self._search(estimator, *counted, loss)
        if weights is not None:
            inliers, of_counted = weights > 0, inliers
            inliers[inliers] = of_counted
        found = refit_to_inliers(estimator, X, y, weights, inliers, loss, threshold)
        self.estimator_, (self.inlier_mask_, self.residual_threshold_) = estimator, found
        self.n_skips_no_inliers_ = self.n_skips_invalid_data_ = self.n_skips_invalid_model_ = 0
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.estimator_.predict(validate_data(self, X, accept_sparse="csr", reset=False))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _checked(self, X: Any, y: Any) -> list[Array]:
        # Asking what else plain arrays might be would cost a third of a small fit.
        if _is_plain(X, 2) and _is_plain(y, 1) and len(X) == len(y):
            self.__dict__.pop("feature_names_in_", None)
            self.n_features_in_ = X.shape[1]
            return [X, y]
        arrays = validate_data(self, X, y, accept_sparse="csr", multi_output=True, y_numeric=True)
        arrays = [np.asarray(a.toarray() if issparse(a) else a) for a in arrays]
        # The search must know of float32's rounding, or it would take some of that for outliers.
        return [a if a.dtype == np.float32 else a.astype(np.float64, copy=False) for a in arrays]

    def _supported_estimator(self) -> Any:
        for name in ("is_data_valid", "is_model_valid"):
            if getattr(self, name) is not None:
                raise ValueError(
                    f"{name} is not supported, as samples are tried by the thousand: subclass "
                    "gpuransac.Linear with accepts() or allows(), and call gpuransac.fit"
                )
        if callable(self.loss):
            raise ValueError(
                'a callable loss is not supported: use "absolute_error" or "squared_error"'
            )
        check_choice("loss", self.loss, ("absolute_error", "squared_error"))
        if self.estimator is not None and type(self.estimator) is not LinearRegression:
            raise ValueError(
                f"estimator {type(self.estimator).__name__} is not supported: use LinearRegression"
            )
        return LinearRegression() if self.estimator is None else clone(self.estimator)

    def _search(self, estimator: Any, X: Array, y: Array, loss: Loss) -> tuple[Any, float, int]:
        """The inliers, the threshold of the loss, and the samples that were tried."""
        model = Linear(estimator.fit_intercept)
        minimal = X.shape[1] + model.fit_intercept
        keywords, given = self._keywords(len(X)), self._given_threshold(y, loss)
        if len(X) <= minimal:  # some model passes through them all, so none can be an outlier
            return np.ones(len(X), bool), given or np.nan, 0
        found = fit(model, (X, y), loss.to_distance(given) if given else "auto", **keywords)
        if found.reason == "no_structure":
            message = "no linear model fits more rows than chance would, so its inliers mean little"
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
            found = found.candidates[0] if found.candidates else found
            if not given and 2 * found.n_inliers < len(X):
                return np.ones(len(X), bool), np.nan, found.iterations
        if not found.ok:
            raise ValueError(f"RANSAC could not find a valid consensus set. {found.message}")
        return found.inliers, given or loss.of_distance(found.threshold), found.iterations

    def _given_threshold(self, y: Array, loss: Loss) -> float | None:
        if self.residual_threshold is None or self.residual_threshold == "auto":
            return None
        threshold = checked_number("residual_threshold", self.residual_threshold)
        if not threshold >= 0:
            raise ValueError(f'residual_threshold must be "auto" or at least 0, not {threshold}')
        return min(threshold, 1e150) or loss.of_distance(_ROUNDING * (np.median(abs(y)) or 1))

    def _keywords(self, rows: int) -> dict[str, Any]:
        size = self.min_samples
        if size is not None and not 0 <= checked_number("min_samples", size) <= rows:
            raise ValueError(f"min_samples must be from 0 to n_samples = {rows}, not {size}")
        if not 0 <= checked_number("stop_probability", self.stop_probability) <= 1:
            raise ValueError(f"stop_probability must be from 0 to 1, not {self.stop_probability}")
        trials, seed = self.max_trials, self.random_state
        trials = None if trials in (None, np.inf) else checked_count("max_trials", trials, least=1)
        return {
            "max_iterations": trials,
            "min_iterations": min(trials or _LEAST_TRIALS, _LEAST_TRIALS),
            "confidence": self.stop_probability or _ROUNDING,
            "seed": checked_count("random_state", seed, least=0)
            if isinstance(seed, Integral)
            else int(check_random_state(seed).randint(2**31)),
            "backend": self.backend,
        }


def _is_plain(array: Any, ndim: int) -> bool:
    is_floats = type(array) is np.ndarray and array.dtype == np.float64 and array.ndim == ndim
    return is_floats and array.size > 0 and bool(np.isfinite(array).all())
