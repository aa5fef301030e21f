"""`RANSACRegressor`, which takes the place of scikit-learn's."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn import config_context, get_config, linear_model
from sklearn.base import BaseEstimator, clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data

from gpuransac.arguments import check_choice, checked_count, checked_number
from gpuransac.backends import Array
from gpuransac.models import Linear
from gpuransac.ransac.api import fit
from gpuransac.ransac.options import DEFAULT_MAX_ITERATIONS
from gpuransac.regression.refitting import Loss, refit_to_inliers
from gpuransac.sklearn_private import checked_weights

_LEAST_TRIALS = 120  # all that the first round holds
_SAMPLED_ROWS = 200_000
_ROUNDING = 1e-12  # of the targets' size, which stands in for a threshold of 0


class RANSACRegressor(linear_model.RANSACRegressor):  # type: ignore[misc]
    """Regression that leaves out outliers, with the parameters of scikit-learn's class.

    A ``LinearRegression`` gets the batched search. What needs one trial at a time gets that of
    scikit-learn: another estimator, a callable, `max_skips`, `stop_n_inliers` or `stop_score`.

    Args:
        estimator: By default, a ``LinearRegression``.
        min_samples: The rows of a sample, as a count or a share. It is at least a minimal one.
        residual_threshold: An inlier's largest loss. "auto" and None estimate it from the data.
        max_trials: The most samples to try: `max_iterations` of `gpuransac.fit`.
        stop_probability: Its `confidence`.
        loss: "absolute_error" or "squared_error", summed over the targets; or a callable.
        random_state: An integer gives the same result each time.
        backend: As for `gpuransac.fit`.

    Attributes:
        estimator_: The estimator, fitted to the inliers.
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
        is_data_valid: Any = None,
        is_model_valid: Any = None,
        max_trials: int | None = None,
        max_skips: float = np.inf,
        stop_n_inliers: float = np.inf,
        stop_score: float = np.inf,
        stop_probability: float = 0.999,
        loss: Any = "absolute_error",
        random_state: Any = None,
        backend: str | None = None,
    ) -> None:
        super().__init__(
            estimator,
            min_samples=min_samples,
            residual_threshold=residual_threshold,
            is_data_valid=is_data_valid,
            is_model_valid=is_model_valid,
            max_trials=max_trials,
            max_skips=max_skips,
            stop_n_inliers=stop_n_inliers,
            stop_score=stop_score,
            stop_probability=stop_probability,
            loss=loss,
            random_state=random_state,
        )
        self.backend = backend

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **fit_params: Any) -> RANSACRegressor:
        """Weights apply to the final least squares. Rows of no weight take no part at all."""
        if not self._is_batched:
            return self._fit_trial_by_trial(X, y, sample_weight, fit_params)
        check_choice("loss", self.loss, ("absolute_error", "squared_error"))
        sample_weight = self._routed_weights(sample_weight, fit_params)
        estimator = LinearRegression() if self.estimator is None else clone(self.estimator)
        X, y = self._checked(X, y)
        weights, counted = None, (X, y)
        if sample_weight is not None:
            weights = checked_weights(sample_weight, X)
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

    def score(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Any:
        """That of `estimator_`, which for a linear model is the coefficient of determination."""
        if sample_weight is not None and not self._is_routed:
            check_is_fitted(self)
            features = validate_data(self, X, accept_sparse=True, reset=False)
            return self.estimator_.score(features, y, sample_weight=sample_weight, **params)
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return super().score(X, y, **weights, **params)

    def get_metadata_routing(self) -> Any:
        """Without an estimator to pass them on to, it takes weights itself."""
        if self.estimator is None:
            return BaseEstimator.get_metadata_routing(self)
        return super().get_metadata_routing()

    @property
    def _is_routed(self) -> bool:
        return self.estimator is not None and bool(get_config()["enable_metadata_routing"])

    @property
    def _is_batched(self) -> bool:
        is_linear = self.estimator is None or type(self.estimator) is LinearRegression
        has_checks = self.is_data_valid is not None or self.is_model_valid is not None
        has_stops = any(x != np.inf for x in (self.max_skips, self.stop_n_inliers, self.stop_score))
        return is_linear and not (has_checks or has_stops or callable(self.loss))

    def _fit_trial_by_trial(
        self, X: Any, y: Any, weights: Any, fit_params: dict[str, Any]
    ) -> RANSACRegressor:
        """By a copy of the base class, which knows neither "auto" nor a cap of None."""
        settings = self.get_params(deep=False)
        del settings["backend"]
        if settings["residual_threshold"] == "auto":
            settings["residual_threshold"] = None
        if settings["max_trials"] is None:
            del settings["max_trials"]
        if self.estimator is None:
            settings["estimator"] = _taking_weights()
        plain = linear_model.RANSACRegressor(**settings)
        try:
            plain.fit(X, y, weights, **fit_params)
        finally:  # its counts of skips explain a failure
            self.__dict__.pop("feature_names_in_", None)
            self.__dict__.update({name: x for name, x in vars(plain).items() if name.endswith("_")})
        spread = np.median(abs(np.asarray(y, float) - np.median(np.asarray(y, float))))
        given = settings["residual_threshold"]
        self.residual_threshold_ = float(spread if given is None else given)
        return self

    def _routed_weights(self, weights: Any, others: dict[str, Any]) -> Any:
        if not self._is_routed:
            if others:
                raise TypeError(f"fit takes no {', '.join(others)} without metadata routing")
            return weights
        given = others if weights is None else others | {"sample_weight": weights}
        return process_routing(self, "fit", **given).estimator.fit.get("sample_weight")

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

    def _search(self, estimator: Any, X: Array, y: Array, loss: Loss) -> tuple[Any, float, int]:
        """The inliers, the threshold of the loss, and the samples that were tried."""
        model = Linear(estimator.fit_intercept)
        minimal = X.shape[1] + model.fit_intercept
        keywords, given = self._keywords(len(X), minimal), self._given_threshold(y, loss)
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

    def _keywords(self, rows: int, minimal: int) -> dict[str, Any]:
        size = self.min_samples
        if size is not None and not 0 <= checked_number("min_samples", size) <= rows:
            raise ValueError(f"min_samples must be from 0 to n_samples = {rows}, not {size}")
        if not 0 <= checked_number("stop_probability", self.stop_probability) <= 1:
            raise ValueError(f"stop_probability must be from 0 to 1, not {self.stop_probability}")
        trials, seed = self.max_trials, self.random_state
        trials = None if trials in (None, np.inf) else checked_count("max_trials", trials, least=1)
        size = max(int(np.ceil(size * rows) if size and size < 1 else size or 0), minimal)
        if trials is None and size > minimal:  # a large sample is slow, and seldom all inliers
            trials = int(np.clip(_SAMPLED_ROWS // size, _LEAST_TRIALS, DEFAULT_MAX_ITERATIONS))
        return {
            "sample_size": size if size > minimal else None,
            "max_iterations": trials,
            "min_iterations": min(trials or _LEAST_TRIALS, _LEAST_TRIALS),
            "confidence": self.stop_probability or _ROUNDING,
            "seed": checked_count("random_state", seed, least=0)
            if isinstance(seed, Integral)
            else int(check_random_state(seed).randint(2**31)),
            "backend": self.backend,
        }


def _taking_weights() -> Any:
    with config_context(enable_metadata_routing=True):
        return (
            LinearRegression()
            .set_fit_request(sample_weight=True)
            .set_score_request(sample_weight=False)
        )


def _is_plain(array: Any, ndim: int) -> bool:
    is_floats = type(array) is np.ndarray and array.dtype == np.float64 and array.ndim == ndim
    return is_floats and array.size > 0 and bool(np.isfinite(array).all())
