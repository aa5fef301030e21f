"""Each part of the search earns its place: one of these tests fails without it."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from scipy.special import comb

import gpuransac as gr
from gpuransac.ransac.estimators.formulas import FormulaEstimator
from tests import planted, views
from tests.views import directions, room, two_views


def similarity_error(noise, threshold):
    """Against that of least squares on all of the true matches, in 200 problems."""
    exact = np.random.default_rng(0).uniform(0, 500, (200, 100, 2))
    source, target = (x[..., 0] + 1j * x[..., 1] for x in (exact, exact + noise))
    centered = source - source.mean(axis=1, keepdims=True)
    factor = np.vecdot(centered, target) / np.vecdot(centered, centered)
    best = abs(factor[:, None] * centered + target.mean(axis=1, keepdims=True) - source)
    fits = gr.fit_many(gr.Similarity(), (exact, exact + noise), threshold)
    moved = np.array([fit.transform(x) for fit, x in zip(fits, exact, strict=True)])
    return np.linalg.norm(moved - exact, axis=2).mean() / best.mean()


def test_the_polish_is_least_squares_for_gaussian_noise_under_a_tight_threshold():
    assert similarity_error(np.random.default_rng(1).normal(size=(200, 100, 2)), 2) < 1.05


def test_the_polish_beats_least_squares_for_heavy_tails():
    rng = np.random.default_rng(1)
    noise = rng.normal(size=(200, 100, 2)) * rng.choice([0.2, 0.2, 1.2], (200, 100, 1))
    assert similarity_error(noise, 3) < 0.55


def test_the_polish_uses_the_rows_beyond_the_subsample():
    rng, errors = np.random.default_rng(0), []
    for _ in range(5):
        ground = rng.normal(0, [1, 1, 0.01], (400_000, 3))
        errors.append(gr.fit(gr.Plane(), ground, 0.04).params.normal[:2])
    assert np.sqrt(np.mean(np.square(errors))) < 2 * 0.01 / np.sqrt(400_000)


def test_local_optimisation_reaches_the_rows_that_noisy_samples_miss():
    case, rng = views.homography(problems=100, rows=60), np.random.default_rng(0)
    source, target = case.data[0], case.data[1] + rng.normal(0, 1, case.data[1].shape)
    target[:, 30:] = rng.uniform(-500, 500, (100, 30, 2))
    fits = gr.fit_many(case.model, (source, target), 1, max_iterations=100, max_false_alarms=None)
    assert fits.n_inliers.mean() > 13.3  # it is 12 without


def test_local_optimisation_reaches_a_markers_fourth_corner():
    rng, corners = np.random.default_rng(0), np.array([[0, 0, 0], [1, 0, 0], [1, 1, 0], [0, 1, 0]])
    turns = Rotation.from_rotvec(rng.normal(0, 0.2, (200, 3))).as_matrix()
    seen = views.pixels(corners @ turns.mT + np.array([-0.5, -0.5, 4])) + rng.normal(
        0, 0.5, (200, 4, 2)
    )
    fits = gr.fit_many(gr.AbsolutePose(views.K), [(x, corners) for x in seen], 2)
    assert (fits.reason == "no_structure").sum() <= 12  # of 200; 44 are without


def test_a_search_that_is_cut_short_still_completes_a_partial_model():
    rng, pairs = np.random.default_rng(0), []
    for move in directions(rng, 60):
        points = room(rng, 1000, on_wall=950)
        points[:, 2] += rng.normal(0, 0.3, 1000)  # too rough to count as a plane
        pairs.append(two_views(rng, points, move, outliers=800))
    fits = gr.fit_many(gr.Fundamental(), pairs, 1, max_iterations=2000)
    assert sum(fit.inliers[950:].mean() > 0.8 for fit in fits) >= 54  # it is 49 without


@pytest.fixture
def share_scored(monkeypatch):
    """With too little memory to replay: the mean share of the rows that a model was scored on."""
    counts, score = [], FormulaEstimator.score

    def counted(self, models, lanes, rows, *rest, **keywords):
        counts.append(lanes.width * rows.lanes.width)
        return score(self, models, lanes, rows, *rest, **keywords)

    def share(source, target):
        fit = gr.fit(gr.Affine(), (source, target), 0.001, backend="cpu", memory_budget=4 << 20)
        return sum(counts) / fit.iterations / len(source)

    monkeypatch.setattr(FormulaEstimator, "score", counted)
    return share


def test_preverification_spares_most_models_most_rows(share_scored):
    source, target = np.random.default_rng(0).random((2, 8200, 3))
    target[::10] = source[::10]
    assert share_scored(source, target) < 0.1


def test_preverification_spares_them_without_a_good_model_to_beat_too(share_scored):
    assert share_scored(*np.random.default_rng(0).random((2, 8200, 3))) < 0.5


def test_a_lucky_subsample_does_not_end_the_search_early():
    case = planted.plane(rows=100_000, share=0.1)
    needed = np.log(1 - 0.999) / np.log1p(-comb(10_000, 3) / comb(100_000, 3))
    assert min(case.fit("cpu", seed=seed).iterations for seed in range(12)) >= needed
