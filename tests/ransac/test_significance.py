"""A model that chance explains is refused, and a real one is not."""

import numpy as np
import pytest
from scipy.special import comb
from scipy.stats import binom

import gpuransac as gr
from gpuransac.ransac.data.rows import spread_index
from gpuransac.ransac.validation.significance import log_false_alarms
from tests import planted, views

IMAGE = [640, 480]


def unrelated(rng, *shape):
    return tuple(rng.uniform(0, IMAGE, (2, *shape, 2)))


@pytest.mark.parametrize("view", views.EVERY_MODEL)
@pytest.mark.parametrize("rows", [20, 300])
def test_shuffled_matches_have_no_structure(view, rows):
    case, rng = view(problems=60, rows=rows), np.random.default_rng(0)
    shuffled = np.array([np.roll(x, rng.integers(1, rows), axis=0) for x in case.data[1]])
    fits = gr.fit_many(case.model, (case.data[0], shuffled), 2, max_iterations=1000)
    assert fits.ok.sum() <= 1
    assert set(fits.reason[~fits.ok]) <= {"no_structure", "rejected", "too_few_inliers"}


@pytest.mark.parametrize(
    ("model", "columns"),
    [(gr.Line(), 2), (gr.Plane(), 3), (gr.Circle(), 2), (gr.Sphere(), 3), (planted.ARRAY_LINE, 2)],
)
@pytest.mark.parametrize("threshold", [0.01, "auto"])
def test_uniform_points_have_no_structure(model, columns, threshold):
    rng = np.random.default_rng(0)
    clouds = [rng.random((rows, columns)) for rows in (20, 50, 300, 2049) for _ in range(3)]
    fits = gr.fit_many(model, clouds, threshold, max_iterations=1000)
    assert set(fits.reason) == {"no_structure"}


def test_a_refused_model_is_kept_as_a_candidate(backend):
    pair = unrelated(np.random.default_rng(0), 100)
    keywords = {"backend": backend, "max_iterations": 300}
    fit = gr.fit(gr.Affine(), pair, 3, **keywords)
    assert (fit.reason, bool(fit), fit.params, fit.n_inliers) == ("no_structure", False, None, 0)
    assert fit.false_alarms > 1
    assert "no better than chance" in fit.message

    untested = gr.fit(gr.Affine(), pair, 3, max_false_alarms=None, **keywords)
    [candidate] = fit.candidates
    assert untested
    assert untested.candidates == ()
    np.testing.assert_allclose(candidate.params.matrix, untested.params.matrix)
    np.testing.assert_array_equal(candidate.inliers, candidate.distance(pair) <= 3)


def test_the_limit_is_the_number_of_false_alarms():
    case = planted.line(rows=12)
    alarms = case.fit("cpu").false_alarms
    assert 1e-9 < alarms < 1
    assert case.fit("cpu", max_false_alarms=alarms * 1.1)
    assert case.fit("cpu", max_false_alarms=alarms / 1.1).reason == "no_structure"


@pytest.mark.parametrize("limit", [0, -1, np.nan, "1"])
def test_a_limit_is_a_positive_number(limit):
    with pytest.raises((ValueError, TypeError), match="max_false_alarms"):
        planted.line().fit("cpu", max_false_alarms=limit)


@pytest.mark.parametrize(("rows", "inliers", "chance"), [(30, 12, 0.01), (2000, 90, 0.02)])
def test_the_count_is_a_close_bound_on_the_binomial_tail(rows, inliers, chance):
    exact = np.log(comb(rows, 4)) + binom.logsf(inliers - 4 - 1, rows - 4, chance)
    assert 0 <= log_false_alarms(rows, inliers, chance, 4) - exact < 3


def _level_plane(rng):
    return gr.Plane(), np.c_[rng.random((200, 2)), np.full(200, 5.0)], 0.01


def _rough_ground(rng):
    return gr.Plane(), np.c_[rng.uniform(0, 100, (3000, 2)), rng.normal(0, 0.5, 3000)], 0.05


def _flat_regression(rng):
    return gr.Linear(), (rng.random((100, 2)), rng.normal(3, 0.1, 100)), 0.3


def _minimal_set(rng):
    return gr.Homography(), tuple(x[0] for x in views.homography(rows=4).data), 1


@pytest.mark.parametrize("make", [_level_plane, _rough_ground, _flat_regression, _minimal_set])
def test_a_real_model_without_outliers_to_compare_with_is_ok(make):
    assert gr.fit(*make(np.random.default_rng(0)))


def test_a_blob_holds_no_plane():
    blob = np.random.default_rng(0).normal(size=(20_000, 3))
    assert gr.fit(gr.Plane(), blob, 0.02).reason == "no_structure"


@pytest.mark.parametrize("threshold", [3, "auto"])
@pytest.mark.parametrize("jitter", [0, 0.05])
def test_repeated_keypoints_are_no_evidence(threshold, jitter):
    rng = np.random.default_rng(0)
    pair = [
        np.vstack([x, x[:10] + rng.normal(0, jitter, (10, 2)), x[:10]]) for x in unrelated(rng, 100)
    ]
    assert gr.fit(gr.Homography(), tuple(pair), threshold).reason == "no_structure"


@pytest.mark.parametrize("copies", [500, 20_000])
def test_copies_of_a_row_do_not_outvote_the_rest(backend, copies):
    case = planted.plane(rows=400)
    fit = case.fit(backend, np.vstack([case.data, np.full((copies, 3), 7.0)]))
    np.testing.assert_array_equal(fit.inliers, np.r_[case.truth, np.zeros(copies, bool)])


def test_copies_do_not_set_the_automatic_threshold():
    case = planted.plane(rows=400)
    fit = case.fit("cpu", np.vstack([case.data, np.full((900, 3), 7.0)]), threshold="auto")
    assert fit.threshold == pytest.approx(case.fit("cpu", threshold="auto").threshold, rel=0.1)


def test_copies_on_the_model_are_still_its_inliers():
    case = planted.plane(rows=400)
    fit = case.fit("cpu", np.vstack([case.data, np.tile(case.data[case.truth][0], (900, 1))]))
    assert fit.n_inliers == 1100


@pytest.mark.parametrize("rows", [2048, 2049, 2100, 3000])
def test_a_subsample_holds_no_row_twice(rows):
    assert len(set(spread_index(np.arange(2048), rows, 2048, 0.3))) == 2048


def test_a_hopeless_search_ends_once_no_model_of_min_inliers_can_be_left():
    pair = unrelated(np.random.default_rng(0), 200)
    fit = gr.fit(gr.Affine(), pair, 1, min_inliers=60)
    needed = np.log(1 - 0.999) / np.log1p(-comb(60, 3) / comb(200, 3))
    assert (fit.reason, fit.converged) == ("too_few_inliers", True)
    assert needed <= fit.iterations < 2 * needed


def test_detect_takes_no_instance_that_chance_explains():
    case = planted.line(rows=300, share=1)
    clutter = np.random.default_rng(0).uniform(case.data.min(0), case.data.max(0), (3000, 2))
    points = np.vstack([case.data, clutter])
    assert len(gr.detect(gr.Line(), points, 0.1, min_inliers=60)) == 1
    assert gr.detect(gr.Line(), clutter, 0.1, min_inliers=60).reason == "no_structure"
    assert len(gr.detect(gr.Line(), points, 0.1, min_inliers=60, max_false_alarms=None)) > 1


@pytest.mark.parametrize("threshold", [0.02, "auto"])
def test_a_regression_on_noise_has_no_structure(threshold):
    rng = np.random.default_rng(0)
    tables = [(rng.random((rows, 2)), rng.random(rows)) for rows in (20, 50) for _ in range(50)]
    assert gr.fit_many(gr.Linear(), tables, threshold, max_iterations=1000).ok.sum() <= 1


def test_a_small_table_with_a_clear_trend_is_ok():
    rng = np.random.default_rng(0)
    X = rng.random((100, 21, 3))
    y = X @ [25, 10, 0] + rng.normal(0, 1.2, (100, 21))
    y[:, :4] += rng.choice([-8, 8], (100, 4))
    assert (
        gr.fit_many(gr.Linear(), (X, y), "auto").ok.sum() >= 75
    )  # of 100; 45 by the threshold alone
