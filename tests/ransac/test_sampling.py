import math
from types import SimpleNamespace

import numpy as np
import pytest

import gpuransac as gr
from gpuransac import backends
from gpuransac.ransac.data.rows import Rows
from gpuransac.ransac.estimators.base import Hypotheses
from gpuransac.ransac.estimators.choosing import estimator_for
from gpuransac.ransac.stages import sampling
from gpuransac.ransac.stages.verification import (
    PREVERIFICATION_RISK,
    preverified,
    rows_to_preverify,
)
from gpuransac.ransac.state import Search
from tests import planted


def a_round(name, size, problems=1, **counts):
    estimator, _ = estimator_for(gr.Plane(), (3,), backends.get(name))
    tables = {
        key: estimator.backend.filled((problems, 1, 1), x, np.int32) for key, x in counts.items()
    }
    return Search(estimator, size, np.float64), SimpleNamespace(**tables)


def draw(name, rows, size, count):
    search, state = a_round(name, size, draws=count, key=12345)
    samples, _ = sampling.draw(search, state, Rows(None, search.backend.full_lanes(1, rows), None))
    return np.sort(search.backend.to_host(samples)[0].T)


@pytest.mark.parametrize(("rows", "size"), [(6, 3), (4, 4), (15, 14)])
def test_every_subset_is_equally_likely(backend, rows, size):
    subsets, counts = np.unique(draw(backend, rows, size, 8000), axis=0, return_counts=True)
    assert (np.diff(subsets) > 0).all()
    assert len(subsets) == math.comb(rows, size)
    assert abs(counts - counts.mean()).max() < 4 * math.sqrt(counts.mean())


def test_large_samples_are_distinct_and_even(backend):
    samples = draw(backend, 100, 20, 4000)
    assert (np.diff(samples) > 0).all()
    assert abs(np.bincount(samples.ravel()) - 800).max() < 4 * math.sqrt(800)


def test_preverification_drops_poor_models_and_rarely_a_good_one(backend):
    problems, rng = 400, np.random.default_rng(0)
    search, state = a_round(
        backend, 3, problems, preverified=rows_to_preverify(100, 1000), key=12345
    )
    device, xp = search.backend, search.backend.xp
    table = np.ones((problems, 3, 1000))
    table[:, 2] = rng.permuted(np.tile(np.arange(1000) >= 100, (problems, 1)), axis=1)
    rows = Rows(
        xp.asarray(table), device.full_lanes(problems, 1000), xp.full((problems, 20), 100.0)
    )
    as_good_and_hopeless = xp.asarray(np.tile([[0, 0], [0, 0], [1, 1], [0, 5.0]], (problems, 1, 1)))
    origins = xp.asarray(np.tile(np.int32([0, 1]), (problems, 1, 1)))
    models = Hypotheses(as_good_and_hopeless, origins, device.full_lanes(problems, 2))
    kept = preverified(search, state, models, rows)
    assert not kept.origins.any()
    assert kept.lanes.counts.mean() >= 1 - PREVERIFICATION_RISK


def total_least_squares(points):
    direction = np.linalg.svd(points - points.mean(axis=0))[2][0]
    slope = direction[1] / direction[0]
    return slope, points[:, 1].mean() - slope * points[:, 0].mean()


def test_the_textbook_line_fit(backend):
    rng = np.random.default_rng(0)
    x = rng.uniform(0, 100, 200)
    points = np.c_[x, 0.8 * x + 10 + rng.uniform(-3, 3, 200)]
    points[:60, 1] = rng.uniform(0, 140, 60)
    textbook = {"sample_size": 0.05, "min_iterations": 50, "max_iterations": 50, "min_inliers": 0.4}
    fit = gr.fit(gr.Line(), points, 5, backend=backend, **textbook)
    assert fit.iterations == 50
    assert fit.inliers[60:].all()
    found = fit.params.slope, fit.params.intercept
    np.testing.assert_allclose(found, total_least_squares(points[fit.inliers]), rtol=1e-5)


@pytest.mark.parametrize("plant", [planted.line, planted.array_line])
@pytest.mark.parametrize("rows", [10, 40])
def test_a_large_sample_is_fitted_by_least_squares(backend, plant, rows):
    case = plant(rows=rows, share=1, noise=0.3)
    # Two iterations, so that the history shows the first before it is refined.
    fit = case.fit(backend, sample_size=1.0, max_iterations=2, history=True)
    params = fit.history[0].params
    slope = params.slope if plant is planted.line else -params[0] / params[1]
    assert slope == pytest.approx(total_least_squares(case.data)[0], rel=1e-3)


def test_a_share_gives_each_problem_its_own_sample_size(backend):
    cases = [planted.homography(rows, 0.95) for rows in (50, 100, 300)]
    fits = gr.fit_many(
        gr.Homography(), [x.data for x in cases], 0.1, sample_size=0.05, backend=backend
    )
    assert [mask.tolist() for mask in fits.inliers] == [case.truth.tolist() for case in cases]
