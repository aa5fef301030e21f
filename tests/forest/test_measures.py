"""What is measured by walking the trees: confusions, diversity and the greedy order."""

import numpy as np
import pytest
from scipy import sparse
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.metrics import cohen_kappa_score, confusion_matrix

from gpuransac import backends, forest
from gpuransac.forest.walking import walker
from tests.forest import plain_loops
from tests.forest.grown import grown


@pytest.mark.parametrize("kind", [RandomForestClassifier, ExtraTreesClassifier])
def test_rows_reach_the_leaves_that_scikit_learn_gives(backend, kind):
    rng = np.random.default_rng(0)
    X = np.c_[rng.normal(size=300), 2**22 + rng.integers(0, 9, 300) / 2, rng.choice([-1, 1], 300)]
    X[rng.random(300) < 0.2, 0] = np.nan
    rf = kind(6, random_state=0).fit(X, rng.integers(0, 3, 300))
    trees = [estimator.tree_ for estimator in rf.estimators_]

    # Each threshold and its neighbours in float32, and what a device might flush to zero.
    cuts = np.concatenate([tree.threshold for tree in trees]).astype(np.float32)
    cuts = cuts[np.isfinite(cuts)]
    special = np.tile(np.float32([np.nan, -np.nan, 0.0, -0.0, 1e-42, -1e-42]), 200)
    values = np.r_[cuts, np.nextafter(cuts, -np.inf), np.nextafter(cuts, np.inf), special]
    probes = np.r_[X.astype(np.float32), rng.choice(values, (3000, 3))]
    runner = backends.get(backend)
    walk = walker(runner, rf, [np.arange(tree.node_count) for tree in trees])
    np.testing.assert_array_equal(runner.to_host(walk(probes, None)), rf.apply(probes).T)


@pytest.mark.parametrize("out_of_bag", [False, True])
@pytest.mark.parametrize("max_depth", [None, 3])
def test_confusions_agree_with_a_loop(backend, out_of_bag, max_depth):
    rf, X, y, _ = grown(max_depth=max_depth)
    expected = plain_loops.confusions(rf, X, y, out_of_bag)
    for features, budget in ((X, 10**8), (sparse.csr_array(X), 100_000)):
        found = forest.confusion_tensor(
            rf, features, y, out_of_bag=out_of_bag, backend=backend, memory_budget=budget
        )
        np.testing.assert_array_equal(found, expected, strict=True)


def test_weighted_confusions(backend):
    rf, _, _, (X, y) = grown()
    weights = np.random.default_rng(0).random(len(y))
    expected = [confusion_matrix(y, t.predict(X), sample_weight=weights) for t in rf.estimators_]
    found = forest.confusion_tensor(rf, X, y, sample_weight=weights, backend=backend)
    np.testing.assert_allclose(found, expected)


def unseen_by(rf, count):
    return np.array([~np.isin(np.arange(count), drawn) for drawn in rf.estimators_samples_])


@pytest.mark.parametrize("out_of_bag", [False, True])
def test_diversity_agrees_with_its_definitions(backend, out_of_bag):
    rf, X, y, _ = grown()
    found = forest.diversity(rf, X, y, out_of_bag=out_of_bag, backend=backend, memory_budget=10**5)
    unseen = unseen_by(rf, len(y)) | (not out_of_bag)
    for i, j in ((0, 1), (7, 3), (5, 5)):
        shared = unseen[i] & unseen[j]
        a, b = ((rf.estimators_[at].predict(X) != y)[shared] for at in (i, j))
        expected = np.mean(a != b), np.mean(a & b), cohen_kappa_score(a, b), np.corrcoef(a, b)[0, 1]
        np.testing.assert_allclose([measure[i, j] for measure in found], expected, atol=1e-12)
    assert found.error[5] == pytest.approx(a.mean())
    assert found.rho == pytest.approx((found.correlation.sum() - 24) / (24 * 23))


def test_the_error_estimate_runs_from_independent_to_identical_trees():
    assert forest.ensemble_error(0, 10, 0.2, 0.05) == pytest.approx(0.07)
    assert forest.ensemble_error(1, 10, 0.2, 0.05) == pytest.approx(0.25)
    assert forest.ensemble_error(np.nan, 1, 0.2) == 0.2


@pytest.mark.parametrize("max_depth", [None, 3])
def test_the_order_is_greedy_in_the_out_of_bag_error(backend, max_depth):
    rf, X, y, _ = grown(max_depth=max_depth)
    unseen = unseen_by(rf, len(y)) * 1.0
    errors = np.array([tree.predict_proba(X) - np.eye(3)[y] for tree in rf.estimators_])
    products = np.einsum("inc,jnc,in,jn->ij", errors, errors, unseen, unseen) / (unseen @ unseen.T)
    order = forest.tree_order(rf, X, y, out_of_bag=True, backend=backend, memory_budget=10**5)
    assert sorted(order) == list(range(24))
    for place, tree in enumerate(order):
        cost = 2 * products[order[:place]].sum(axis=0) + products.diagonal()
        assert cost[tree] == pytest.approx(cost[order[place:]].min(), rel=1e-5)
