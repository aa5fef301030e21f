"""Which training rows each tree never saw, and whether rows can be the training rows at all."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from gpuransac.backends import Array
from gpuransac.forest.rows import Forest, Rows
from gpuransac.forest.trimming import keep_trees
from gpuransac.sklearn_private import training_count

_TREES_CHECKED = 3
_REMEDY = "fit the forest with bootstrap=True, or give prune validation rows"


def out_of_bag(forest: Forest, rows: Rows) -> Array:
    """A (trees, rows) mask."""
    if not forest.bootstrap:
        raise ValueError(f"the forest has no out-of-bag rows, as bootstrap is False: {_REMEDY}")
    check_training_rows(forest, rows)
    mask = np.ones((len(forest.estimators_), len(rows.classes)), bool)
    for unseen, drawn in zip(mask, _draws(forest), strict=True):
        unseen[drawn] = False
    if not mask.any():
        raise ValueError(
            f"every tree saw all of the n_samples={len(rows.classes)} rows, so there are no "
            "out-of-bag rows: give validation rows"
        )
    return mask


def check_training_rows(forest: Forest, rows: Rows) -> None:
    if fault := training_fault(forest, rows):
        raise ValueError(
            f"X and y must be the forest's training rows, in order, but {fault}. If it has been "
            "pruned already, prune the original again. If those rows cannot "
            "be had, as behind a TargetEncoder, give prune validation rows and refit=None"
        )


def training_fault(forest: Forest, rows: Rows) -> str | None:
    """Why the rows cannot be those that the forest was grown on, judged by a few of its trees."""
    if len(rows.classes) != training_count(forest):
        return f"it was fitted on {training_count(forest):,} rows, not {len(rows.classes):,}"
    for estimator, drawn in zip(forest.estimators_[:_TREES_CHECKED], _draws(forest), strict=False):
        tree = estimator.tree_
        bag, repeats = np.unique(drawn, return_counts=True)
        leaves, is_leaf = tree.apply(rows.dense(bag)), tree.children_left < 0
        # More is no fault: a tree does not count its rows of weight zero.
        if (np.bincount(leaves, minlength=tree.node_count) < tree.n_node_samples)[is_leaf].any():
            return "X does not fill the trees' leaves as the training rows did"
        if rows.values is None:
            agree = _labels_agree(tree, leaves, rows.classes[bag], repeats, forest.class_weight)
        else:
            agree = _values_agree(tree, leaves, rows.values[bag])
        if not agree and forest.monotonic_cst is None:
            return "y differs from the labels in the trees' leaves (or those were refitted)"
    return None


def _labels_agree(tree: Any, leaves: Array, classes: Array, repeats: Array, weights: Any) -> bool:
    counts, is_leaf = np.zeros(tree.value[:, 0].shape), tree.children_left < 0
    np.add.at(counts, (leaves, classes), repeats)
    counts, shares = counts[is_leaf], tree.value[is_leaf, 0]
    totals = counts.sum(axis=1)
    if weights is None and (totals == tree.weighted_n_node_samples[is_leaf]).all():
        return np.allclose(counts, shares * totals[:, None])
    return bool(counts[shares > 1e-9].all())  # however weighted, a leaf's classes are its rows'


def _values_agree(tree: Any, leaves: Array, values: Array) -> bool:
    """Whatever the weights and the criterion, a leaf's value lies among those of its rows."""
    low, high = np.full((2, tree.node_count), [[np.inf], [-np.inf]])
    np.minimum.at(low, leaves, values)
    np.maximum.at(high, leaves, values)
    own, rounding = tree.value[leaves, 0, 0], 1e-9 * abs(values).max()
    return bool(((own >= low[leaves] - rounding) & (own <= high[leaves] + rounding)).all())


def _draws(forest: Forest) -> Iterator[Array]:
    """``estimators_samples_``, a tree at a time. Reseeding one generator halves its cost."""
    alone = keep_trees(forest, [0])
    alone.estimators_[0].random_state = generator = np.random.RandomState()
    for estimator in forest.estimators_:
        generator.seed(estimator.random_state)
        yield alone.estimators_samples_[0].astype(np.intp)
