import tracemalloc

import numpy as np
import pytest

import gpuransac as gr
from tests import planted

pytestmark = pytest.mark.slow

WIDTHS = pytest.mark.parametrize(("features", "targets"), [(1, 1), (3, 2), (20, 1), (20, 3)])


@WIDTHS
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_result_is_least_squares_on_the_inliers(backend, features, targets, fit_intercept):
    case = planted.linear(400, 0.8, features=features, targets=targets)
    X, y = case.data[0], case.data[1] - 4 * (not fit_intercept)
    fit = gr.fit(gr.Linear(fit_intercept), (X, y), 0.1, backend=backend)
    np.testing.assert_array_equal(fit.inliers, case.truth)
    design = np.c_[X, np.full(len(X), float(fit_intercept))]
    best = np.linalg.lstsq(design[case.truth], y[case.truth])[0]
    np.testing.assert_allclose(np.c_[fit.params], best.T, atol=1e-6)
    np.testing.assert_allclose(
        np.linalg.norm(fit.predict(X) - y, axis=1), fit.residuals, atol=1e-12
    )


@pytest.mark.parametrize("features", [1, 20])
def test_one_dimensional_arrays_give_the_shapes_of_scikit_learn(features):
    X, y = planted.linear(share=0.9, features=features).data
    fit = gr.fit(gr.Linear(), (X.squeeze(), y[:, 0]), 0.1)
    assert (fit.params.coef.shape, np.shape(fit.params.intercept)) == ((features,), ())
    assert fit.predict(X.squeeze()).shape == (200,)


@pytest.mark.parametrize("features", [3, 20])
def test_features_may_have_any_units_and_repeat_each_other(backend, features):
    case = planted.linear(400, 0.8, features=features)
    X, y = case.data
    X = np.c_[X * np.geomspace(1e-7, 1e7, features), 2 * X[:, 0] - X[:, 1], np.full(400, 7.3)]
    np.testing.assert_array_equal(case.fit(backend, (X, y)).inliers, case.truth)


def test_hundreds_of_features_need_no_clean_sample():
    case = planted.linear(2000, 0.75, features=150)
    np.testing.assert_array_equal(case.fit("cpu", max_iterations=20).inliers, case.truth)


def test_too_many_features_are_refused():
    with pytest.raises(ValueError, match="limit"):
        gr.fit(gr.Linear(), (np.zeros((2, 5000)), np.zeros(2)), 1)


@pytest.mark.parametrize("seed", range(2))
def test_correlated_features_meet_a_tight_threshold_among_mostly_outliers(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(1000, 1)) + rng.normal(size=(1000, 12)) / 1e4
    y = X @ rng.normal(0, 1e4, 12) + 1
    y[:520] += rng.normal(0, 3, 520)
    assert gr.fit(gr.Linear(), (X, y), 1e-6, backend="cpu").n_inliers == 480


def test_wide_samples_are_gathered_a_few_at_a_time():
    case = planted.linear(rows=700, share=0.9, features=300)
    tracemalloc.start()
    case.fit("numpy")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * 301 * 301 * 8 / 2  # half of what the first round's would take
