"""Forests with scikit-learn's own categorical splits."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier

from gpuransac import forest


@pytest.fixture(scope="module")
def grown():
    rng = np.random.default_rng(0)
    code, is_good = rng.integers(0, 12, 1000), rng.permutation(12) < 6
    X = pd.DataFrame({"size": rng.normal(size=1000), "kind": np.array(list("lkjihgfedcba"))[code]})
    y = is_good[code] ^ (rng.random(1000) < 0.05)
    trees = RandomForestClassifier(16, categorical_features=["kind"], random_state=0)
    with warnings.catch_warnings(action="ignore"):  # scikit-learn warns of names that it dropped
        return trees.fit(X[:600], y[:600]), X, y


def test_trees_are_walked_as_scikit_learn_walks_them(backend, grown):
    trees, X, y = grown
    cm = forest.confusion_tensor(trees, X[600:], y[600:], backend=backend)
    alone = [forest.keep_trees(trees, [at]).score(X[600:], y[600:]) for at in range(16)]
    np.testing.assert_allclose(forest.tree_accuracy(cm), alone)


@pytest.mark.parametrize("refit", ["distill", "labels", None])
def test_pruning_keeps_the_accuracy(backend, grown, refit):
    trees, X, y = grown
    pruned = forest.prune(trees, X[:600], y[:600], 6, refit=refit, backend=backend)
    assert pruned.score(X[600:], y[600:]) > 0.88
