import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import skops.io
from scipy import sparse
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier, RandomForestRegressor
from sklearn.exceptions import NotFittedError
from sklearn.metrics import recall_score

from gpuransac import forest
from tests.forest.grown import grown, positions, rows

every_refit = pytest.mark.parametrize("refit", ["distill", "labels", None])
every_method = pytest.mark.parametrize(
    "settings", [{}, {"refit": "labels"}, {"method": "cmrf"}], ids=["greedy", "labels", "cmrf"]
)


def assert_valid(small, X):
    probabilities = small.predict_proba(X)
    assert probabilities.min() >= 0
    np.testing.assert_allclose(probabilities.sum(axis=1), 1, atol=1e-12)


@every_refit
def test_the_result_is_a_plain_forest_and_the_original_is_untouched(backend, refit):
    rf, X, y, (new_rows, _) = grown(oob_score=True)
    before = pickle.dumps(rf)
    small = forest.prune(rf, X, y, n_trees=5, refit=refit, backend=backend)
    assert type(small) is RandomForestClassifier
    assert small.n_estimators == len(small.estimators_) == 5
    assert not hasattr(small, "oob_score_")
    assert len(pickle.dumps(small)) < len(before) / 4
    assert pickle.dumps(rf) == before
    assert_valid(small, new_rows * 3)
    assert positions(small, rf) == forest.tree_order(rf, X, y, out_of_bag=True)[:5].tolist()


def test_each_refit_does_what_it_is_for(backend):
    rf, X, y, (new_rows, new_labels) = grown(trees=64)
    plain, distilled, fitted = (
        forest.prune(rf, X, y, 4, refit=refit, backend=backend)
        for refit in (None, "distill", "labels")
    )

    def distance(small, features, target):
        return np.mean((small.predict_proba(features) - target) ** 2)

    teacher, labels = rf.predict_proba(new_rows), np.eye(3)[y]
    assert distance(distilled, new_rows, teacher) < 0.7 * distance(plain, new_rows, teacher)
    assert distance(fitted, X, labels) < 0.97 * distance(plain, X, labels)
    assert distilled.score(new_rows, new_labels) > plain.score(new_rows, new_labels) + 0.02


def test_the_seed_decides_the_result():
    rf, X, y, _ = grown()
    a, b, c = (forest.prune(rf, X, y, 3, seed=seed).predict_proba(X) for seed in (1, 1, 2))
    np.testing.assert_array_equal(a, b)
    assert (a != c).any()


def test_a_saved_forest_predicts_without_this_package(tmp_path):
    rf, X, y, _ = grown()
    small = forest.prune(rf, X, y, n_trees=5)
    loaded = skops.io.loads(skops.io.dumps(small), trusted=["sklearn.tree._tree.Tree"])
    np.testing.assert_array_equal(loaded.predict_proba(X), small.predict_proba(X))
    program = (
        "import pickle, sys; sys.modules['gpuransac'] = None\n"
        "small, X = pickle.load(sys.stdin.buffer); print(small.predict_proba(X).tolist())"
    )
    printed = subprocess.check_output(
        [sys.executable, "-c", program], input=pickle.dumps((small, X))
    )
    assert printed.decode().strip() == str(small.predict_proba(X).tolist())


@every_method
def test_names_strings_missing_values_and_a_class_of_one_row(backend, settings):
    X, y, _ = rows(classes=2)
    X = np.where(np.random.default_rng(0).random(X.shape) < 0.1, np.nan, X)
    frame, labels = pd.DataFrame(X, columns=list("abcdefgh")), np.array(["rust", "ok"])[y]
    labels[0] = "nest"
    rf = RandomForestClassifier(40, random_state=0).fit(frame, pd.Series(labels))
    small = forest.prune(rf, frame, pd.Series(labels), backend=backend, **settings)
    assert small.classes_.tolist() == ["nest", "ok", "rust"]
    assert len(small.estimators_) < 40
    assert small.score(frame, labels) > 0.97
    assert_valid(small, frame)
    with pytest.raises(ValueError, match="feature names"):
        forest.prune(rf, frame[list("bacdefgh")], labels)


@every_method
@pytest.mark.parametrize(
    "grown_with",
    [
        {"trees": 1},
        {"count": 6},
        {"kind": ExtraTreesClassifier, "bootstrap": True},
        {"max_samples": 0.3, "min_samples_leaf": 4},
        {"ccp_alpha": 0.02},
        {"min_impurity_decrease": 1.0},
    ],
    ids=str,
)
def test_unusual_forests(settings, grown_with):
    rf, X, y, unseen = grown(**grown_with)
    wanted = {} if "method" in settings else {"n_trees": min(rf.n_estimators, 12)}
    small = forest.prune(rf, sparse.csr_array(X), y, **settings, **wanted)
    assert_valid(small, unseen[0])
    assert small.score(*unseen) > rf.score(*unseen) - 0.05


@every_method
def test_identical_trees_are_judged_on_validation_rows(settings):
    X, y, unseen = rows()
    rf = RandomForestClassifier(5, max_depth=2, bootstrap=False, max_features=None).fit(X, y)
    small = forest.prune(rf, X, y, validation=unseen, **settings)
    assert len(small.estimators_) == 5
    np.testing.assert_allclose(small.predict_proba(X), rf.predict_proba(X), atol=1e-5)


@every_refit
@pytest.mark.parametrize("class_weight", ["balanced", "balanced_subsample", {0: 1, 1: 12}])
def test_refitting_does_not_undo_class_weights(refit, class_weight):
    X, y, (new_rows, new_labels) = rows(1500, classes=2, weights=[0.92], class_sep=0.6)
    rf = RandomForestClassifier(30, max_depth=3, class_weight=class_weight, random_state=0)
    small = forest.prune(rf.fit(X, y), X, y, 8, refit=refit)
    recalls = [recall_score(new_labels, model.predict(new_rows)) for model in (rf, small)]
    assert recalls[1] > recalls[0] - 0.08


@every_method
@pytest.mark.parametrize("bootstrap", [True, False])
def test_rows_of_weight_zero_count_for_nothing(settings, bootstrap):
    X, y, unseen = rows()
    weights = np.tile([0, 0.5, 0, 2], 100)
    results = []
    for labels in (y, np.where(weights > 0, y, 0)):
        rf = RandomForestClassifier(36, bootstrap=bootstrap, random_state=0)
        rf.fit(X, labels, sample_weight=weights)
        small = forest.prune(rf, X, labels, validation=None if bootstrap else unseen, **settings)
        results.append(small.predict_proba(unseen[0]))
    np.testing.assert_allclose(*results, atol=1e-6)


def test_the_default_keeps_a_regularised_forests_guard_against_noisy_labels():
    X, y, unseen = rows(1500, classes=2, flip_y=0.3)
    rf = RandomForestClassifier(48, min_samples_leaf=10, random_state=0).fit(X, y)
    assert forest.prune(rf, X, y).score(*unseen) > rf.score(*unseen) - 0.01


def test_validation_rows_do_not_excuse_wrong_rows_for_the_refit():
    rf, X, y, unseen = grown()
    with pytest.raises(ValueError, match="y differs"):
        forest.prune(rf, X, np.roll(y, 1), 8, validation=unseen)
    assert forest.prune(rf, *unseen, 8, validation=unseen, refit=None).n_estimators == 8


def test_a_monotonic_forest_stays_monotonic():
    rf, X, y, _ = grown(classes=2, monotonic_cst=(1, 0, 0, 0, 0, 0, 0, 0))
    small = forest.prune(rf, X, y, 6)
    assert (small.predict_proba(X + np.eye(8)[0]) >= small.predict_proba(X))[:, 1].all()
    with pytest.raises(ValueError, match="monotonic_cst"):
        forest.prune(rf, X, y, 6, refit="labels")


@pytest.mark.parametrize("class_weight", [None, "balanced_subsample"])
@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda X, y: (X[:300], y[:300]), "fitted on 400 rows, not 300"),
        (lambda X, y: (np.r_[X, X], np.r_[y, y]), "fitted on 400 rows, not 800"),
        (lambda X, y: (X[::-1], y[::-1]), "training rows, in order"),
        (lambda X, y: (X * 2, y), "X does not fill"),
        (lambda X, y: (X, (y + 1) % 3), "y differs"),
        (lambda X, y: (X, y + 1), "y holds 3"),
        (lambda X, y: (X, y[1:]), "y has 399"),
        (lambda X, y: (X[:, 1:], y), "7 features"),
    ],
)
def test_rows_that_cannot_be_the_training_rows_are_refused(class_weight, change, cause):
    rf, X, y, _ = grown(class_weight=class_weight)
    with pytest.raises(ValueError, match=cause):
        forest.prune(rf, *change(X, y))


@pytest.mark.parametrize(
    ("make", "keywords", "error", "cause"),
    [
        (RandomForestClassifier, {}, NotFittedError, "not fitted"),
        (
            lambda: grown(kind=RandomForestRegressor).forest,
            {"method": "cmrf"},
            TypeError,
            "needs classes",
        ),
        (lambda: grown(kind=ExtraTreesClassifier).forest, {}, ValueError, "no out-of-bag rows"),
        (lambda: grown().forest, {"n_trees": 25}, ValueError, "only 24 trees"),
        (lambda: grown().forest, {"n_trees": 0}, ValueError, "n_trees must be at least 1"),
        (lambda: grown().forest, {"n_trees": 5, "method": "cmrf"}, ValueError, "not n_trees"),
        (lambda: grown().forest, {"method": "cmrf", "beta": 80}, ValueError, "from 0 to 1"),
        (lambda: grown().forest, {"t": 2}, ValueError, "only for method='cmrf'"),
        (lambda: grown().forest, {"refit": True}, ValueError, "refit must be one of"),
        (lambda: grown().forest, {"validation": ([[1]], [1])}, ValueError, "in validation"),
        (lambda: grown().forest, {"sample_weight": [1]}, ValueError, "sample_weight"),
    ],
)
def test_misuse_is_named(make, keywords, error, cause):
    with pytest.raises(error, match=cause):
        forest.prune(make(), *rows()[:2], **keywords)
