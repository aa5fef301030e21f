from dataclasses import replace

import numpy as np
import pytest

import gpuransac as gr
from tests import planted

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("plant", [*planted.EVERY_MODEL, planted.array_line])
@pytest.mark.parametrize("noise", [0.02, 0])
def test_every_model_finds_its_threshold(plant, noise):
    case = plant(noise=noise)
    fit = case.fit("cpu", threshold="auto")
    np.testing.assert_array_equal(fit.inliers, case.truth)
    assert noise / 2 < fit.threshold < 3 * noise + 1e-6


def noisy_line(share, rows=1000, seed=0, sigma=0.02):
    rng = np.random.default_rng(seed)
    points, inliers = rng.uniform(-5, 5, (rows, 2)), round(share * rows)
    points[:inliers, 1] = 0.5 * points[:inliers, 0]
    return points + rng.normal(0, sigma, points.shape)


@pytest.mark.parametrize("share", [0.2, 0.8, 1])
def test_it_is_three_sigmas_and_repeats_the_fit(backend, share):
    fit = gr.fit(gr.Line(), noisy_line(share), "auto", backend=backend)
    assert fit.threshold == pytest.approx(0.06, rel=0.15)
    again = gr.fit(gr.Line(), noisy_line(share), fit.threshold, backend=backend)
    assert planted.bits(fit) == planted.bits(again)


def test_each_problem_of_a_batch_has_its_own(backend):
    noise = np.random.default_rng(0).random((150, 2))
    problems = [noisy_line(0.5, 300) * 1e4 + 1e9, [], noise, np.ones((9, 2)), noisy_line(0.5, 80)]
    fits = gr.fit_many(gr.Line(), problems, "auto", max_iterations=2000, backend=backend)
    assert fits.reason.tolist() == [None, "too_few_rows", "no_structure", "degenerate", None]
    np.testing.assert_allclose(fits.threshold[[0, 4]], [600, 0.06], rtol=0.3)
    assert "chance" in fits[2].message
    if backend == "cpu":
        assert planted.bits(fits[4]) == planted.bits(gr.fit(gr.Line(), problems[4], "auto"))


@pytest.mark.parametrize(
    ("model", "columns"),
    [(gr.Line(), [2]), (gr.Plane(), [3]), (gr.Homography(), [2, 2]), (gr.Linear(), [2, 1])],
)
@pytest.mark.parametrize("rows", [25, 400])
def test_uniform_noise_holds_no_model(model, columns, rows):
    rng = np.random.default_rng(0)
    data = tuple(rng.random((20, rows, count)) * [640, 480, 500][:count] for count in columns)
    assert gr.fit_many(model, data, "auto", max_iterations=4000).ok.sum() <= 1


def test_gross_outliers_do_not_hide_moderate_ones():
    case = planted.linear(1000)
    case.data[1][np.flatnonzero(~case.truth)[:300]] *= 1e7
    np.testing.assert_array_equal(case.fit("cpu", threshold="auto").inliers, case.truth)


def test_a_thin_line_beats_the_blur_around_it():
    blob = np.random.default_rng(1).normal(0, [3, 1], (800, 2))
    fit = gr.fit(gr.Line(), np.vstack([noisy_line(1, 200), blob]), "auto")
    assert fit.params.slope == pytest.approx(0.5, abs=0.01)
    assert fit.threshold < 0.12


@pytest.mark.parametrize("rows", [30, 100, 1000])
@pytest.mark.parametrize("slope", [0.3, 3])
def test_clean_tables_keep_their_rows(rows, slope):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, rows, 2))
    y = np.round(slope * X.sum(axis=2) + rng.normal(size=(40, rows)), 1)
    fits = gr.fit_many(gr.Linear(), (X, y), "auto", max_iterations=2000)
    assert np.mean(fits.threshold > 2) >= 0.85


def test_a_model_must_say_how_its_noise_spreads():
    model = replace(planted.ARRAY_LINE, noise_dimensions=0)
    with pytest.raises(ValueError, match="noise_dimensions"):
        gr.fit(model, np.eye(2), "auto")


@pytest.mark.parametrize("value", [0, -999, 18])
def test_a_spike_of_equal_targets_is_not_the_model(backend, value):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 10, 1000)
    y = 2 * x + 5 + rng.normal(0, 0.5, 1000)
    y[:250] = value
    fit = gr.fit(gr.Linear(), (x, y), "auto", backend=backend)
    assert fit.params.coef == pytest.approx([2], abs=0.05)


def test_repeated_rows_are_no_evidence():
    points = noisy_line(1, rows=30)
    alone = gr.fit(gr.Line(), points, "auto").threshold
    assert gr.fit(gr.Line(), points.repeat(10, axis=0), "auto").threshold == pytest.approx(alone)
    with_no_data = np.vstack([noisy_line(1) + 9, np.zeros((400, 2))])
    assert gr.fit(gr.Line(), with_no_data, "auto").inliers[:1000].mean() > 0.99


def test_coarse_map_coordinates_do_not_widen_it():
    rng = np.random.default_rng(0)
    points = rng.uniform([5e5, 5e6, 101], [5e5 + 100, 5e6 + 100, 108], (1000, 3))
    points[:800, 2] = rng.normal(100, 0.02, 800)
    assert gr.fit(gr.Plane(), np.float32(points), "auto").threshold == pytest.approx(0.06, rel=0.1)


def test_one_stray_row_makes_no_structure_of_noise():
    points = np.vstack([np.random.default_rng(0).random((500, 2)), [[3, 3]]])
    assert gr.fit(gr.Line(), points, "auto").reason == "no_structure"


def test_one_coarse_column_is_noise_and_no_exact_model(backend):
    rng = np.random.default_rng(0)
    points = rng.uniform(-1, 1, (1500, 3))
    points[:1000, 2] = 0.03 * points[:1000, 0] + rng.normal(0, 0.01, 1000)
    points[:, 2] = np.round(32 * points[:, 2]) / 32
    fit = gr.fit(gr.Plane(), points, "auto", backend=backend)
    assert 0.03 < fit.threshold < 0.06
    assert fit.inliers[:1000].mean() > 0.98
