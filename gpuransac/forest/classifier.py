"""A scikit-learn classifier that grows a large forest and keeps a small one."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.pipeline import Pipeline
from sklearn.utils import check_random_state, get_tags
from sklearn.utils.validation import check_is_fitted, column_or_1d

from gpuransac.backends import Array
from gpuransac.forest.pruning import check_settings, prune
from gpuransac.forest.rows import check_kind

GROWN_TREES = 256


class PrunedForestClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Fits a forest and prunes it. The other parameters are those of `prune`.

    Args:
        estimator: The forest to grow: by default, a RandomForestClassifier of 256 trees.
        random_state: Seeds the pruning, and the forest in place of its own.

    Attributes:
        forest_: The pruned forest, which is plain scikit-learn and needs no gpuransac to predict.
        estimators_: Its trees.
    """

    def __init__(
        self,
        n_trees: int | None = None,
        *,
        estimator: Any = None,
        method: str = "greedy",
        refit: str | None = "auto",
        t: float | None = None,
        beta: float | None = None,
        random_state: Any = None,
        backend: str | None = None,
    ) -> None:
        self.n_trees = n_trees
        self.estimator = estimator
        self.method = method
        self.refit = refit
        self.t = t
        self.beta = beta
        self.random_state = random_state
        self.backend = backend

    def fit(self, X: Any, y: Any, **fit_params: Any) -> PrunedForestClassifier:
        """`fit_params`, such as ``sample_weight``, go to the forest, and pruning respects them."""
        forest = self._unfitted_forest()
        if isinstance(forest, Pipeline):
            raise TypeError("estimator must be a forest: put this classifier at a Pipeline's end")
        check_kind(forest, type(self).__name__)
        settings = {
            name: getattr(self, name) for name in ("n_trees", "method", "refit", "t", "beta")
        }
        check_settings(forest.n_estimators, **settings)
        if self.random_state is not None:
            forest.set_params(random_state=self.random_state)
        y = y if y is None else column_or_1d(y, warn=True)
        forest.fit(X, y, **fit_params)
        seed = check_random_state(forest.random_state).randint(np.iinfo(np.int32).max)
        self.forest_ = prune(forest, X, y, **settings, seed=seed, backend=self.backend)
        return self

    def predict(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.forest_.predict(X)

    def predict_proba(self, X: Any) -> Array:
        check_is_fitted(self)
        return self.forest_.predict_proba(X)

    classes_ = property(lambda self: self.forest_.classes_)
    estimators_ = property(lambda self: self.forest_.estimators_)
    feature_importances_ = property(lambda self: self.forest_.feature_importances_)
    feature_names_in_ = property(lambda self: self.forest_.feature_names_in_)
    n_features_in_ = property(lambda self: self.forest_.n_features_in_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = get_tags(self._unfitted_forest()).input_tags
        return tags

    def _unfitted_forest(self) -> Any:
        if self.estimator is None:
            return RandomForestClassifier(GROWN_TREES)
        return clone(self.estimator)
