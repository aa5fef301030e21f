"""A user's forest and labelled rows, checked against each other."""

import copy
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn import ensemble
from sklearn.base import is_regressor
from sklearn.pipeline import Pipeline
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import check_array, check_is_fitted, column_or_1d

from gpuransac.backends import Array, on_host
from gpuransac.sklearn_private import tree_features

Forest = Any
"""A fitted random forest or extra trees; or in a public function, a Pipeline that ends in one."""

_CLASSIFIERS = ensemble.RandomForestClassifier, ensemble.ExtraTreesClassifier
_REGRESSORS = ensemble.RandomForestRegressor, ensemble.ExtraTreesRegressor
_BANDS = 8


class Rows(NamedTuple):
    features: Any
    """Float32, as the trees take them: an array or a CSR matrix."""
    classes: Array
    """Each row's position in the forest's ``classes_``; or for a regressor, its target's band."""
    weights: Array
    is_categorical: Array
    """Of each feature. Such a one holds its category's number."""
    values: Array = None
    """A regressor's targets."""

    def dense(self, which: Any) -> Array:
        chosen = self.features[which]
        return chosen.toarray() if sparse.issparse(chosen) else np.ascontiguousarray(chosen)


def last_step(model: Any, X: Any = None) -> tuple[Forest, Any]:
    """The forest at the end of any pipelines, and the rows as they reach it."""
    if not isinstance(model, Pipeline):
        return model, X
    has_work = X is not None and any(x not in (None, "passthrough") for _, x in model.steps[:-1])
    return last_step(model[-1], model[:-1].transform(on_host(X)) if has_work else X)


def ending_in(model: Any, forest: Forest) -> Forest:
    """A copy of any pipelines around a forest, around this one. They share their other steps."""
    if not isinstance(model, Pipeline):
        return forest
    copied, (*others, (name, last)) = copy.copy(model), model.steps
    copied.steps = [*others, (name, ending_in(last, forest))]
    return copied


def check_kind(forest: Any, needs_classes: str | None = None) -> None:
    """`needs_classes` names what does."""
    forest, _ = last_step(forest)
    if not isinstance(forest, _CLASSIFIERS + _REGRESSORS):
        raise TypeError(
            "the forest must be scikit-learn's random forest or extra trees, or a Pipeline that "
            f"ends in one, not {type(forest).__name__}"
        )
    if needs_classes and is_regressor(forest):
        raise TypeError(
            f"{needs_classes} needs classes, but {type(forest).__name__} is a regressor"
        )


def check_forest(forest: Forest) -> None:
    check_kind(forest)
    check_is_fitted(forest)
    if forest.n_outputs_ != 1:
        raise ValueError(f"the forest must predict one target, not {forest.n_outputs_}")


def checked_rows(forest: Forest, X: Any, y: Any, sample_weight: Any = None) -> Rows:
    check_forest(forest)
    features = tree_features(forest, on_host(X))
    labels, count = column_or_1d(on_host(y)), features.shape[0]
    if len(labels) != count:
        raise ValueError(f"X has {count:,} rows, but y has {len(labels):,}")
    weights = _weights(sample_weight, count)
    if is_regressor(forest):
        values = check_array(labels, ensure_2d=False, dtype=np.float64, input_name="y")
        bands = np.quantile(values, np.arange(1, _BANDS) / _BANDS).searchsorted(values)
        return Rows(features, bands, weights, categorical_features(forest), values)
    return Rows(features, _classes(forest, labels), weights, categorical_features(forest))


def categorical_features(forest: Forest) -> Array:
    mask = getattr(forest, "is_categorical_", None)
    return np.zeros(forest.n_features_in_, bool) if mask is None else mask


def with_class_weights(forest: Forest, rows: Rows) -> Rows:
    """The rows, weighted as the forest's ``class_weight`` asks."""
    if is_regressor(forest):
        return rows
    if isinstance(forest.class_weight, str):
        totals = np.bincount(rows.classes, rows.weights)
        of_class = totals.sum() / np.count_nonzero(totals) / np.where(totals > 0, totals, 1)
    else:
        known = forest.classes_
        of_class = compute_class_weight(forest.class_weight, classes=known, y=known)
    return rows._replace(weights=rows.weights * of_class[rows.classes])


def _classes(forest: Forest, labels: Array) -> Array:
    positions = {label: at for at, label in enumerate(forest.classes_.tolist())}
    try:
        return np.array([positions[label] for label in labels.tolist()], np.int32)
    except KeyError as error:
        raise ValueError(f"y holds {error}, which is not one of the forest's classes") from None


def _weights(sample_weight: Any, count: int) -> Array:
    if sample_weight is None:
        return np.ones(count)
    weights = check_array(
        on_host(sample_weight), ensure_2d=False, dtype=np.float64, input_name="sample_weight"
    )
    if weights.shape != (count,) or weights.min() < 0 or not weights.any():
        raise ValueError(f"sample_weight must be {count:,} numbers, none negative and not all zero")
    return weights
