from functools import cache

import numpy as np
import pytest
from sklearn.datasets import make_friedman1
from sklearn.ensemble import ExtraTreesRegressor, RandomForestClassifier, RandomForestRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from gpuransac import forest, sklearn_private

X, y = make_friedman1(300, noise=0.5, random_state=0)
TEST = make_friedman1(3000, noise=0.5, random_state=1)


@cache
def regressor(offset=0.0):
    return RandomForestRegressor(64, max_features=0.5, random_state=0).fit(X, y + offset)


def test_a_pruned_regressor_loses_under_half_of_what_its_first_trees_do(backend):
    pruned, first = (
        forest.prune(regressor(), X, y, 8, backend=backend),
        forest.keep_trees(regressor(), range(8)),
    )
    full = regressor().score(*TEST)
    assert (type(pruned), len(pruned.estimators_)) == (RandomForestRegressor, 8)
    assert full - pruned.score(*TEST) < (full - first.score(*TEST)) / 2


def test_a_large_offset_of_the_targets_costs_no_precision():
    far = forest.prune(regressor(1e6), X, y + 1e6, 8)
    assert (
        far.score(TEST[0], TEST[1] + 1e6) > forest.prune(regressor(), X, y, 8).score(*TEST) - 0.03
    )


def test_predictions_stay_within_the_targets():
    counts = np.maximum(y - 16, 0)
    grown = RandomForestRegressor(16, random_state=0).fit(X, counts)
    assert forest.prune(grown, X, counts, 4).predict(TEST[0]).min() >= 0


def test_extra_trees_are_judged_on_validation_rows():
    grown = ExtraTreesRegressor(16, random_state=0).fit(X, y)
    pruned = forest.prune(grown, X, y, 4, validation=(TEST[0][:500], TEST[1][:500]))
    assert pruned.score(*TEST) > forest.keep_trees(grown, range(4)).score(*TEST)


def test_other_targets_are_refused():
    with pytest.raises(ValueError, match="y differs"):
        forest.prune(regressor(), X, y[::-1])


@pytest.mark.parametrize("measure", [forest.confusion_tensor, forest.diversity])
def test_measures_of_classes_refuse_a_regressor(measure):
    with pytest.raises(TypeError, match="needs classes"):
        measure(regressor(), X, y)


def test_a_pipeline_comes_back_with_its_steps_and_stays_as_it_was():
    inner = make_pipeline(PolynomialFeatures(), RandomForestClassifier(12, random_state=0))
    pipeline = make_pipeline(StandardScaler(), inner).fit(X, y > 14)
    pruned = forest.prune(pipeline, X, y > 14, 4, validation=(TEST[0], TEST[1] > 14))
    features, tested = (inner[:-1].transform(pipeline[:-1].transform(x)) for x in (X, TEST[0]))
    alone = forest.prune(inner[-1], features, y > 14, 4, validation=(tested, TEST[1] > 14))
    np.testing.assert_array_equal(pruned.predict_proba(TEST[0]), alone.predict_proba(tested))
    assert forest.confusion_tensor(pipeline, X, y > 14).shape == (12, 2, 2)
    assert len(forest.keep_trees(pipeline, [0, 1])[-1][-1].estimators_) == 2


def test_scikit_learns_private_names_still_mean_the_same():
    """If this fails after an upgrade, mend gpuransac/sklearn_private.py."""
    weights = np.linspace(1, 2, len(y))
    grown = RandomForestRegressor(1, max_depth=1).fit(X, y, weights)
    assert sklearn_private.training_count(grown) == len(y)
    np.testing.assert_array_equal(sklearn_private.training_weights(grown), weights)
    np.testing.assert_array_equal(sklearn_private.tree_features(grown, X), X.astype(np.float32))
    np.testing.assert_array_equal(sklearn_private.checked_weights(2, X), np.full(len(y), 2))
