"""Making a plain scikit-learn forest of some of another's trees."""

import copy
from collections.abc import Iterable

from gpuransac.forest.rows import Forest, check_forest, ending_in, last_step


def keep_trees(forest: Forest, indices: Iterable[int]) -> Forest:
    """A forest of just these trees. It shares their nodes with `forest`, which stays as it was."""
    model, (forest, _) = forest, last_step(forest)
    check_forest(forest)
    kept = copy.copy(forest)
    kept.estimators_ = [copy.copy(forest.estimators_[index]) for index in indices]
    if not kept.estimators_:
        raise ValueError("indices must name at least one tree")
    kept.n_estimators = len(kept.estimators_)
    for of_all_trees in ("oob_score_", "oob_decision_function_", "oob_prediction_"):
        vars(kept).pop(of_all_trees, None)
    return ending_in(model, kept)
