import numpy as np
import pandas as pd
import pytest
from sklearn import config_context, linear_model
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LinearRegression
from sklearn.linear_model.tests import test_ransac as theirs
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

import gpuransac as gr
from tests import planted

pytestmark = pytest.mark.slow


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@parametrize_with_checks([gr.RANSACRegressor()])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def table(**keywords):
    case = planted.linear(**keywords)
    return case.data[0], case.data[1].squeeze(), case.truth


@pytest.mark.parametrize(
    "keywords",
    [
        {"residual_threshold": 0.1},
        {"residual_threshold": 0.01, "loss": "squared_error", "min_samples": 5},
        {"residual_threshold": 0.1, "min_samples": 0.03, "stop_probability": 1, "max_skips": 999},
        {"residual_threshold": 0.1, "estimator": LinearRegression(), "stop_n_inliers": 160},
    ],
)
@pytest.mark.parametrize("targets", [1, 2])
def test_a_script_for_scikit_learn_gives_the_same(keywords, targets):
    X, y, truth = table(share=0.8, targets=targets, noise=0.005)
    ours, theirs = (
        module.RANSACRegressor(max_trials=200, random_state=0, **keywords).fit(X, y)
        for module in (gr, linear_model)
    )
    assert ours.inlier_mask_.tolist() == theirs.inlier_mask_.tolist() == truth.tolist()
    assert type(ours.estimator_) is LinearRegression
    for name in ("coef_", "intercept_", "singular_", "rank_", "n_features_in_"):
        mine, other = getattr(ours.estimator_, name), getattr(theirs.estimator_, name)
        np.testing.assert_allclose(mine, other, atol=1e-9)
        assert np.shape(mine) == np.shape(other)
    assert ours.score(X, y) == pytest.approx(theirs.score(X, y))


@pytest.mark.parametrize("loss", ["absolute_error", "squared_error"])
@pytest.mark.parametrize("threshold", ["auto", 0.3])
def test_the_mask_is_that_of_the_estimator_which_is_fitted_to_it(backend, loss, threshold):
    rng, (X, y, _) = np.random.default_rng(0), table(targets=2, share=0.7)
    y, weights = y + rng.normal(0, 0.2, y.shape), rng.integers(0, 5, len(y))
    regressor = gr.RANSACRegressor(
        residual_threshold=threshold, loss=loss, random_state=0, backend=backend
    )
    mask = regressor.fit(X, y, weights).inlier_mask_
    losses = (abs(regressor.predict(X) - y) ** (1 + (loss == "squared_error"))).sum(axis=1)
    np.testing.assert_array_equal(mask, losses <= regressor.residual_threshold_)
    weighted = LinearRegression().fit(X[mask], y[mask], weights[mask])
    np.testing.assert_allclose(regressor.estimator_.coef_, weighted.coef_, atol=1e-9)


def test_rows_of_no_weight_cannot_outvote_the_others():
    X, y, _ = table(share=1)
    y[:140] += 50
    regressor = gr.RANSACRegressor().fit(X, y, np.arange(200) >= 140)
    assert regressor.inlier_mask_.tolist() == [False] * 140 + [True] * 60


@pytest.mark.parametrize("others", [0, 10, 80])
@pytest.mark.parametrize("value", [0, 7.1])
def test_constant_and_mostly_equal_targets(others, value):
    X, y, _ = table()
    y[others:] = value
    regressor = gr.RANSACRegressor(random_state=0).fit(X, y)
    assert regressor.inlier_mask_.tolist() == [False] * others + [True] * (200 - others)
    np.testing.assert_allclose(regressor.predict(X), value, atol=1e-9)
    assert regressor.residual_threshold_ > 0


def test_collinear_features_share_their_weight():
    X, y, truth = table()
    regressor = gr.RANSACRegressor(random_state=0).fit(np.c_[X, X[:, 0], np.ones(200)], y)
    np.testing.assert_array_equal(regressor.inlier_mask_, truth)
    np.testing.assert_allclose(regressor.estimator_.coef_[[0, 3, 4]], [0.5, 0.5, 0], atol=5e-3)


@pytest.mark.parametrize("categories", [8, 25])
def test_rare_categories_are_not_taken_for_outliers(categories):
    rng, (X, y, truth) = np.random.default_rng(0), table(rows=3000, share=0.8, features=2)
    kinds = np.where(rng.random(3000) < 0.01 * categories, rng.integers(categories, size=3000), -1)
    dummies = kinds[:, None] == np.arange(categories)
    regressor = gr.RANSACRegressor(random_state=0).fit(np.c_[X, dummies], y + 9.0 * (kinds + 1))
    assert np.mean(regressor.inlier_mask_ == truth) > 0.998


def test_the_estimators_settings_are_kept():
    X, y, _ = table(share=0.8)
    given = LinearRegression(fit_intercept=False, positive=True)
    regressor = gr.RANSACRegressor(given).fit(
        pd.DataFrame(X * [1, 1, -1], columns=list("abc")), y - 4
    )
    assert regressor.estimator_.intercept_ == 0
    np.testing.assert_allclose(
        regressor.estimator_.coef_, abs(planted.coefficients(3)[0]), atol=0.01
    )
    assert regressor.feature_names_in_.tolist() == list("abc")
    assert not hasattr(given, "coef_")


def test_noise_is_fitted_with_a_warning():
    rng = np.random.default_rng(0)
    with pytest.warns(ConvergenceWarning, match="chance"):
        regressor = gr.RANSACRegressor(random_state=0).fit(rng.random((300, 2)), rng.random(300))
    assert regressor.inlier_mask_.all()


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("estimator", "ridge"),
        ("loss", "huber"),
        ("is_data_valid", True),
        ("stop_n_inliers", -1),
        ("min_samples", 201),
        ("residual_threshold", -1),
        ("max_trials", 0),
        ("stop_probability", 2),
    ],
)
def test_a_bad_parameter_is_refused_by_name(name, value):
    with pytest.raises(ValueError, match=name):
        gr.RANSACRegressor(**{name: value}).fit(*table()[:2])


def test_rows_of_high_leverage_among_many_features():
    X, y, _ = table(rows=1500, share=1, features=60)
    X[:150] += 9
    assert (
        not gr.RANSACRegressor(random_state=0, max_trials=np.inf).fit(X, y).inlier_mask_[:150].any()
    )


@pytest.mark.parametrize("slope", [0.1, 1 / 3, 2])
def test_rounding_makes_no_outliers(slope):
    t = np.arange(200.0)
    y = slope * t + 50 * (t < 20)
    for X, targets in ((1.7e9 + t, y), (np.float32(t / 7), np.float32(y))):
        regressor = gr.RANSACRegressor(random_state=0).fit(X[:, None], targets)
        np.testing.assert_array_equal(regressor.inlier_mask_, t >= 20)


@pytest.mark.parametrize(
    "noises", [[0.01, 100], [1, 1, 0.01, 0.01, 0.01], np.geomspace(0.01, 10, 12)]
)
def test_targets_may_differ_in_their_noise(noises):
    rng = np.random.default_rng(0)
    X = rng.uniform(0, 100, (300, 1))
    y = 100 * X + rng.normal(0, noises, (300, len(noises)))
    y[:30] += 5000
    mask = gr.RANSACRegressor(random_state=0).fit(X, y).inlier_mask_
    assert not mask[:30].any()
    assert mask[30:].mean() > 0.95


def test_the_default_threshold_keeps_the_good_rows_of_small_tables():
    rng, kept = np.random.default_rng(0), []
    for rows in [20, 35, 70] * 10:
        X, y, bad = rng.uniform(0, 3, (rows, 3)).round(1), rng.normal(0, 0.6, rows), rows // 7
        X[:bad] += 20
        y[:bad] += 10
        kept.append(gr.RANSACRegressor(random_state=0).fit(X, y).inlier_mask_[bad:].mean())
    assert np.count_nonzero(np.array(kept) < 0.7) <= 1


def their_cases():
    for name, test in vars(theirs).items():
        if name.startswith("test_"):
            values = [x for mark in getattr(test, "pytestmark", []) for x in mark.args[1]]
            marks = [pytest.mark.xfail(strict=True)] * (name == "test_ransac_max_trials")
            for arguments in [(x,) for x in values] or [()]:
                yield pytest.param(test, arguments, id=name, marks=marks)


@pytest.mark.parametrize(("test", "arguments"), list(their_cases()))
def test_scikit_learns_own_tests_pass(test, arguments, monkeypatch):
    monkeypatch.setattr(theirs, "RANSACRegressor", gr.RANSACRegressor)
    test(*arguments)


def test_another_estimator_gets_scikit_learns_result():
    X, y, _ = table()
    settings = {"min_samples": 5, "stop_probability": 0.99, "random_state": 0}
    ours, plain = (
        x.RANSACRegressor(linear_model.Ridge(), **settings).fit(X, y) for x in (gr, linear_model)
    )
    np.testing.assert_array_equal(ours.predict(X), plain.predict(X))
    assert ours.residual_threshold_ == np.median(abs(y - np.median(y)))


def test_a_larger_sample_takes_more_trials():
    X, y, truth = table()
    minimal, larger = (
        gr.RANSACRegressor(min_samples=x, random_state=0).fit(X, y) for x in (None, 0.04)
    )
    assert larger.n_trials_ > 3 * minimal.n_trials_
    assert larger.inlier_mask_[truth].mean() > 0.95


def test_the_estimators_tolerance_holds():
    X = np.random.default_rng(0).normal(size=(100, 2)) * [1, 1e-3]
    fitted = gr.RANSACRegressor(LinearRegression(tol=0.1), residual_threshold=1).fit(
        X, X.sum(axis=1)
    )
    assert (fitted.estimator_.rank_, abs(fitted.estimator_.coef_[1]) < 0.01) == (1, True)


@pytest.mark.parametrize("stop_score", [np.inf, 2.0], ids=["batched", "trial by trial"])
def test_weights_are_routed_through_a_pipeline(stop_score):
    X, y, _ = table()
    weights = np.linspace(0.1, 5, len(y))
    settings = {"residual_threshold": 0.1, "random_state": 0, "stop_score": stop_score}
    expected = gr.RANSACRegressor(**settings).fit(X, y, weights)
    with config_context(enable_metadata_routing=True):
        inner = (
            LinearRegression()
            .set_fit_request(sample_weight=True)
            .set_score_request(sample_weight=False)
        )
        alone = gr.RANSACRegressor(**settings).set_fit_request(sample_weight=True)
        for regressor in gr.RANSACRegressor(inner, **settings), alone:
            pipeline = make_pipeline(regressor).fit(X, y, sample_weight=weights)
            np.testing.assert_allclose(pipeline.predict(X), expected.predict(X))
    assert expected.score(X, y, sample_weight=weights) != expected.score(X, y)
