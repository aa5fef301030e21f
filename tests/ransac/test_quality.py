import numpy as np
import pytest

import gpuransac as gr
from tests import planted


def informed(case, seed=0):
    return case.truth + np.random.default_rng(seed).normal(0, 0.3, len(case.truth))


def test_good_scores_find_what_uniform_sampling_misses(backend):
    case = planted.homography(rows=1000, share=0.04)
    case.data[0][::50] = np.nan
    truth = case.truth & np.isfinite(case.data[0][:, 0])
    assert case.fit(backend, max_iterations=200).n_inliers < 15
    guided = case.fit(backend, max_iterations=200, quality=informed(case))
    np.testing.assert_array_equal(guided.inliers, truth)


@pytest.mark.parametrize("mislead", [np.negative, np.zeros_like, lambda x: x * np.nan])
def test_useless_scores_cost_little(backend, mislead):
    case = planted.plane(rows=300, share=0.2)
    plain, guided = (
        [case.fit(backend, quality=scores, seed=seed) for seed in range(5)]
        for scores in (None, mislead(informed(case)))
    )
    np.testing.assert_array_equal([fit.inliers for fit in guided], [case.truth] * 5)
    usual, misled = (np.median([fit.iterations for fit in fits]) for fits in (plain, guided))
    assert usual < misled < 1.5 * usual


def test_each_form_of_quality_gives_the_same_fits():
    cases = [planted.plane(rows=300, share=0.05, seed=seed) for seed in range(3)]
    data, scores = [case.data for case in cases], [informed(case) for case in cases]
    settings = {"threshold": 0.1, "max_iterations": 100, "backend": "cpu"}
    alone = [
        gr.fit(gr.Plane(), x, quality=q.tolist(), **settings)
        for x, q in zip(data, scores, strict=True)
    ]
    for problems in (data, np.array(data)):
        for quality in (scores, np.array(scores)):
            fits = gr.fit_many(gr.Plane(), problems, quality=quality, **settings)
            assert list(map(planted.bits, fits)) == list(map(planted.bits, alone))
        shared = gr.fit_many(gr.Plane(), problems, quality=scores[1], **settings)
        assert planted.bits(shared[1]) == planted.bits(alone[1])


def test_ragged_problems_take_a_list(backend):
    cases = [planted.line(rows) for rows in (40, 0, 90)]
    data, scores = [case.data for case in cases], [informed(case) for case in cases]
    fits = gr.fit_many(gr.Line(), data, 0.1, quality=scores, backend=backend)
    assert fits.n_inliers.tolist() == [20, 0, 45]


@pytest.mark.parametrize("quality", [1.0, [1, 2], np.ones((2, 200)), ["a"] * 200])
def test_malformed_quality_is_named(quality):
    with pytest.raises((ValueError, TypeError), match="quality must"):
        planted.line().fit("numpy", quality=quality)


def test_scores_guide_a_search_of_more_rows_than_its_pool(backend):
    case = planted.homography(rows=30_000, share=0.03)
    case.data[0][::50] = np.nan
    truth = case.truth & np.isfinite(case.data[0][:, 0])
    guided = case.fit(backend, max_iterations=200, quality=informed(case))
    np.testing.assert_array_equal(guided.inliers, truth)
