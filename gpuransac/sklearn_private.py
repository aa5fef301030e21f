"""All that is used of scikit-learn's private names. A test fails clearly if one changes."""

from typing import Any

from sklearn.utils.validation import _check_sample_weight


def checked_weights(sample_weight: Any, X: Any) -> Any:
    return _check_sample_weight(sample_weight, X, ensure_non_negative=True)


def tree_features(forest: Any, X: Any) -> Any:
    """As the forest's trees take them: checked, in float32, and with categories encoded."""
    return forest._validate_X_predict(X)


def training_count(forest: Any) -> int:
    """The rows that it was fitted on."""
    return int(forest._n_samples)


def training_weights(forest: Any) -> Any:
    """Those rows' weights, or None."""
    return forest._sample_weight
