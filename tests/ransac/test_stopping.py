import math

import numpy as np
import pytest

import gpuransac as gr
from gpuransac.backends import module_of
from gpuransac.ransac.stages import verification
from gpuransac.ransac.stages.termination import all_inlier_chance
from gpuransac.ransac.stages.verification import PREVERIFICATION_RISK
from tests import planted


@pytest.mark.parametrize(("inliers", "size"), [(5, 3), (2, 3), (60, 3), (50, 20), (15, 20)])
def test_the_chance_of_an_all_inlier_sample_is_hypergeometric(inliers, size):
    exact = math.comb(inliers, size) / math.comb(60, size)
    assert all_inlier_chance(inliers, 60, size) == pytest.approx(exact, rel=1e-3)


@pytest.mark.parametrize(("rows", "inliers", "confidence"), [(20, 6, 0.999999), (500, 100, 0.9999)])
def test_the_trial_count_adapts_to_the_support(backend, rows, inliers, confidence):
    case = planted.plane(rows, inliers / rows, noise=0)
    fits = [case.fit(backend, threshold=1e-3, confidence=confidence, seed=x) for x in range(4)]
    fit = min(fits, key=lambda x: x.iterations)  # one that finds it late finishes a larger round
    chance = (1 - PREVERIFICATION_RISK) * math.comb(inliers, 3) / math.comb(rows, 3)
    assert fit.iterations == math.ceil(math.log(1 - confidence) / math.log(1 - chance))
    assert fit.confidence == pytest.approx(1 - (1 - chance) ** fit.iterations)


@pytest.mark.parametrize("cap", [1, 7, 129, 1000])
def test_the_cap_is_exact_and_shows(backend, cap):
    fit = planted.line().fit(backend, confidence=1, max_iterations=cap, max_false_alarms=None)
    assert (fit.iterations, fit.converged) == (cap, False)
    assert "Not converged" in repr(fit)


def test_the_pass_mark_of_preverification_keeps_its_stated_risk():
    mean, mark = verification._EXPECTED_SCORE, verification._PASS_MARK
    assert math.exp(-mean) * (math.e * mean / mark) ** mark <= verification.PREVERIFICATION_RISK


def test_min_iterations_is_honoured(backend):
    assert planted.line(share=1).fit(backend, min_iterations=777).iterations == 777


class Spy:
    """A model of one number, whose degenerate samples and models the test dictates."""

    def __init__(self, degenerate=lambda x: x < -np.inf, model=lambda x, calls: x):
        self.drawn, self.calls = 0, 0

        def is_degenerate(samples):
            self.drawn += len(samples)
            return degenerate(samples[:, 0, 0])

        def fit(samples):
            self.calls += 1
            return model(samples[:, 0], self.calls)

        self.model = gr.ArrayModel(
            sample_size=1, fit=fit, degenerate=is_degenerate, distance=lambda m, x: m - x.T
        )


def test_degenerate_samples_are_redrawn_without_counting(backend):
    spy = Spy(degenerate=lambda x: x >= 100)
    fit = gr.fit(
        spy.model, np.arange(1000.0), 0.1, confidence=1, max_iterations=200, backend=backend
    )
    assert fit.iterations == 200
    assert spy.drawn > 1500
    assert fit.candidates[0].params[0] < 100


def test_redraws_are_bounded(backend):
    spy = Spy(degenerate=lambda x: x >= 0)
    fit = gr.fit(spy.model, np.arange(1000.0), 0.1, max_iterations=7, backend=backend)
    assert (fit.reason, fit.iterations, spy.drawn, spy.calls) == ("degenerate", 7, 700, 0)


def test_early_samples_without_support_do_not_end_the_search(backend):
    spy = Spy(model=lambda x, calls: x if calls > 2 else module_of(x).full_like(x, 1e9))
    fit = gr.fit(spy.model, np.zeros(50), 0.1, min_iterations=0, backend=backend)
    assert fit.n_inliers == 50


def test_a_tiny_share_with_a_large_sample_runs_to_the_cap(backend):
    # The chance of an all-inlier sample underflows, and log(1 - q) with it.
    case = planted.line(rows=600, share=0.02)
    fit = case.fit(backend, sample_size=300, min_iterations=0, max_iterations=40)
    assert (fit.iterations, fit.converged, fit.confidence) == (40, False, 0)


@pytest.mark.parametrize(("rows", "share"), [(20, 0.25), (20_000, 0.15)])
def test_the_confidence_is_kept(backend, rows, share):
    confidence = 0.9
    runs = 300 if backend == "cpu" else 150 if rows == 20 else 20 if backend == "cupy" else 60
    found, iterations = [], []
    for seed in range(0, runs, 10):  # problems share their draws, but hold their inliers elsewhere
        cases = [planted.plane(rows, share, seed + extra, noise=0) for extra in range(10)]
        settings = {"confidence": confidence, "min_iterations": 0, "seed": seed, "backend": backend}
        fits = gr.fit_many(gr.Plane(), [case.data for case in cases], 1e-3, **settings)
        found += [fit.inliers[case.truth].all() for fit, case in zip(fits, cases, strict=True)]
        iterations += fits.iterations.tolist()
    assert np.mean(found) >= confidence - 3 * math.sqrt(confidence * (1 - confidence) / runs)
    chance = math.comb(round(share * rows), 3) / math.comb(rows, 3)
    # That is not owed to running on: the search only finishes the round that it is in.
    assert np.median(iterations) < 4 * math.log(1 - confidence) / math.log(1 - chance)


def test_copies_that_fool_nothing_do_not_prolong_a_search(backend):
    case = planted.linear(rows=700, share=0.9, features=8)
    as_outliers = case.mapped(lambda array: np.vstack([array, np.zeros_like(array[:300])]))
    levels = np.random.default_rng(0).integers(4, size=300)
    fits = [
        case.fit(backend, as_outliers),
        case.fit(backend, (levels, 2 * levels + 1), sample_size=15),
        case.fit(backend, (np.ones((20, 8)), np.ones(20))),
    ]
    assert [(fit.converged, fit.iterations < 5000) for fit in fits] == [(True, True)] * 3
