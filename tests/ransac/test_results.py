import pickle
import tracemalloc

import numpy as np
import pytest

import gpuransac as gr
from tests import planted


@pytest.mark.parametrize("memory_budget", [10**8, 10**5])
def test_stacked_problems_are_padded_with_nan(backend, memory_budget):
    cases = [planted.homography(rows, seed=rows) for rows in (80, 30, 55)]
    x1, x2 = np.full((2, 4, 80, 2), np.nan)
    truth = np.zeros((4, 80), bool)
    for at, case in enumerate(cases):
        rows = slice(len(case.truth))
        (x1[at, rows], x2[at, rows]), truth[at, rows] = case.data, case.truth
    fits = gr.fit_many(gr.Homography(), (x1, x2), 0.1, backend=backend, memory_budget=memory_budget)
    np.testing.assert_array_equal(fits.inliers, truth, strict=True)
    np.testing.assert_array_equal(np.isnan(fits.residuals), np.isnan(x1[..., 0]))
    np.testing.assert_allclose(fits.params.matrix[:3], [planted.MATRIX] * 3, atol=0.1)
    assert np.isnan(fits.params.matrix[3]).all()
    assert fits.ok.tolist() == fits.converged.tolist() == [True, True, True, False]
    for name in ("n_inliers", "iterations", "confidence", "threshold", "reason", "message"):
        assert list(getattr(fits, name)) == [getattr(fit, name) for fit in fits]
    assert [fit.n_inliers for fit in fits[1:3]] == [15, 28]


def test_each_problem_has_its_own_threshold(backend):
    case = planted.line()
    fits = gr.fit_many(gr.Line(), [case.data, 1000 * case.data], [0.1, 100], backend=backend)
    assert fits.n_inliers.tolist() == [100, 100]
    assert fits.params.slope.shape == (2,)


def test_the_threshold_is_inclusive(backend):
    points = [[x, 0] for x in range(9)] + [[4, 1], [4, -1], [4, 1.0001], [4, -1.0001]]
    fit = gr.fit(gr.Line(), points, 1, backend=backend)
    exact = gr.fit(gr.Line(), points, fit.residuals[9], backend=backend)
    assert exact.residuals[9] == exact.threshold
    assert exact.inliers[9]


@pytest.mark.parametrize("problems", [[], np.empty((0, 10, 3))])
def test_no_problems_give_empty_columns(backend, problems):
    fits = gr.fit_many(gr.Plane(), problems, 1, backend=backend)
    assert (len(fits), len(fits.inliers), fits.params.normal.shape) == (0, 0, (0, 3))


@pytest.mark.parametrize("plant", [planted.plane, planted.array_line])
@pytest.mark.parametrize("rows", [300, 30_000])
def test_history_rises_to_the_result_without_changing_it(backend, plant, rows):
    case = plant(rows=rows, share=0.15, noise=0.08)
    fit, plain = case.fit(backend, history=True), case.fit(backend)
    assert plain.history is None
    assert planted.bits(fit) == planted.bits(plain)
    iterations, params, inliers, scores = zip(*fit.history, strict=True)
    assert len(iterations) >= 3
    assert iterations[0] == 1
    assert (np.diff([iterations, scores]) > 0).all()
    assert (iterations[-1], inliers[-1]) == (fit.iterations, fit.n_inliers)
    np.testing.assert_array_equal(planted.numbers(params[-1]), planted.numbers(fit.params))
    for entry in fit.history:
        numbers = planted.numbers(entry.params)
        assert entry.n_inliers == (abs(case.data @ numbers[:-1] + numbers[-1]) <= 0.1).sum()


def test_results_survive_pickling(backend):
    case = planted.plane()
    fits = gr.fit_many(case.model, [case.data], 0.1, backend=backend, history=True)
    for copy in (pickle.loads(pickle.dumps(fits))[0], pickle.loads(pickle.dumps(fits[0]))):
        np.testing.assert_array_equal(copy.distance(case.data), fits.residuals[0])


def test_distance_wants_the_columns_of_the_fit():
    with pytest.raises(ValueError, match=r"must be an \(N, 2\) array"):
        planted.line().fit("cpu").distance(np.eye(3))


def test_progress_goes_to_standard_error(capsys):
    case = planted.line()
    case.fit("cpu", progress=True, min_iterations=700)
    gr.fit_many(case.model, [case.data] * 3, 0.1, progress=True)
    printed = capsys.readouterr()
    assert not printed.out
    assert "700/700" in printed.err
    assert "3/3" in printed.err


def test_the_memory_budget_bounds_a_long_search():
    problems = [planted.homography(50, seed=seed).data for seed in range(30)]
    gr.fit_many(gr.Homography(), problems, 0.1, backend="cpu", min_iterations=1000)
    tracemalloc.start()
    gr.fit_many(
        gr.Homography(),
        problems,
        0.1,
        backend="cpu",
        min_iterations=50_000,
        memory_budget=30 * 2**20,
    )
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 30 * 2**20


def test_problems_may_come_from_an_iterator_and_fits_be_picked_by_a_mask():
    fits = gr.fit_many(gr.Line(), (planted.line(rows).data for rows in (20, 1, 40)), 0.1)
    assert [fit.n_inliers for fit in fits[fits.ok]] == [10, 20]
