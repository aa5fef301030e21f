"""A user's forest and labelled rows, checked against each other."""

from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.base import is_regressor
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import (
    check_array,
    check_is_fitted,
    column_or_1d,
)

from gpuransac.backends import Array, on_host

Forest = Any
"""A fitted RandomForestClassifier or ExtraTreesClassifier."""


class Rows(NamedTuple):
    features: Any
    """Float32, as the trees take them: an array or a CSR matrix."""
    classes: Array
    """Each row's position in the forest's ``classes_``."""
    weights: Array
    is_categorical: Array
    """Of each feature. Such a one holds its category's number."""

    def dense(self, which: Any) -> Array:
        chosen = self.features[which]
        return chosen.toarray() if sparse.issparse(chosen) else np.ascontiguousarray(chosen)


def check_kind(forest: Any) -> None:
    if not isinstance(forest, RandomForestClassifier | ExtraTreesClassifier):
        is_a_regressor = hasattr(forest, "fit") and is_regressor(forest)
        raise TypeError(
            "the forest must be a RandomForestClassifier or an ExtraTreesClassifier, not "
            + ("the regressor " if is_a_regressor else "")
            + type(forest).__name__
        )


def check_forest(forest: Forest) -> None:
    check_kind(forest)
    check_is_fitted(forest)
    if forest.n_outputs_ != 1:
        raise ValueError(f"the forest must predict one target, not {forest.n_outputs_}")


def checked_rows(forest: Forest, X: Any, y: Any, sample_weight: Any = None) -> Rows:
    check_forest(forest)
    features = forest._validate_X_predict(on_host(X))  # which also encodes any categories
    labels, count = column_or_1d(on_host(y)), features.shape[0]
    if len(labels) != count:
        raise ValueError(f"X has {count:,} rows, but y has {len(labels):,}")
    weights = _weights(sample_weight, count)
    return Rows(features, _classes(forest, labels), weights, categorical_features(forest))


def categorical_features(forest: Forest) -> Array:
    mask = getattr(forest, "is_categorical_", None)
    return np.zeros(forest.n_features_in_, bool) if mask is None else mask


def with_class_weights(forest: Forest, rows: Rows) -> Rows:
    """The rows, weighted as the forest's ``class_weight`` asks."""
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
