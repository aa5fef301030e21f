"""Rows that do not single out a model, and rows that only just do."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import gpuransac as gr
from tests import views
from tests.views import K, directions, pixels, room, two_views


def degrees_between(a, b):
    return np.degrees(np.arccos(np.clip(a @ b, -1, 1)))


def test_a_plane_gives_no_fundamental_matrix():
    rng = np.random.default_rng(0)
    pairs = [two_views(rng, room(rng, 300, 300), t, 60) for t in directions(rng, 30)]
    fits = gr.fit_many(gr.Fundamental(), pairs, 1.5)
    assert (fits.reason == "ambiguous").sum() >= 28
    first = fits[fits.reason == "ambiguous"][0]
    assert "simpler model" in first.message
    assert all(x.inliers[60:].mean() > 0.95 for x in first.candidates)


def test_a_few_matches_off_a_dominant_plane_decide_the_fundamental_matrix():
    rng = np.random.default_rng(1)
    pairs = [two_views(rng, room(rng, 400, 388), t, 80) for t in directions(rng, 20)]
    fits = gr.fit_many(gr.Fundamental(), pairs, 1.5)
    assert sum(fit.inliers[388:].sum() >= 10 for fit in fits) >= 17


def test_a_plane_gives_its_true_pose_alone_or_among_the_candidates():
    rng = np.random.default_rng(0)
    moves = directions(rng, 60)
    pairs = [two_views(rng, room(rng, 300, 300), t, 60) for t in moves]
    fits = gr.fit_many(gr.RelativePose(K), pairs, 1.5)
    has_truth = [
        any(degrees_between(x.params.translation, t) < 10 for x in fit.candidates or [fit])
        for fit, t in zip(fits, moves, strict=True)
    ]
    assert sum(has_truth) >= 58
    assert (fits.ok & ~np.array(has_truth)).sum() <= 1
    assert 0 < fits.ok.sum() < 30  # depth rules out the other pose for some motions


def test_a_plane_with_two_poses_on_every_backend(backend):
    rng, forward = np.random.default_rng(0), np.array([0.6, 0, 0.8])
    pair = two_views(rng, room(rng, 100, 100), forward, 10, noise=0.2)
    fit = gr.fit(gr.RelativePose(K), pair, 1, backend=backend)
    errors = sorted(degrees_between(x.params.translation, forward) for x in fit.candidates)
    assert fit.reason == "ambiguous"
    assert errors[0] < 5 < 20 < errors[1]


@pytest.mark.parametrize(("side", "reason"), [(0.1, "ambiguous"), (1.5, None)])
def test_a_small_flat_target_can_be_flipped(side, reason):
    rng = np.random.default_rng(0)
    target = np.c_[rng.uniform(-side / 2, side / 2, (30, 2)), np.zeros(30)]
    seen = pixels(Rotation.from_rotvec([0.5, 0.2, 0]).apply(target) + np.array([0.1, 0, 5]))
    pairs = [(seen + rng.normal(0, 0.5, seen.shape), target) for _ in range(20)]
    assert (gr.fit_many(gr.AbsolutePose(K), pairs, 2).reason == reason).sum() >= 19


def tie_points(spread, rows=60, outliers=15):
    rng = np.random.default_rng(0)
    points = Rotation.random(rng=rng).apply(rng.uniform(-1, 1, (rows, 3)) * spread)
    source, target = (x + rng.normal(0, 0.001, x.shape) for x in (points, points + 1))
    target[:outliers] = rng.uniform(0, 2, (outliers, 3))
    return source, target


@pytest.mark.parametrize(
    ("model", "flat", "thin"),
    [
        (gr.Rigid(), [1, 0, 0], [1, 0.05, 0]),
        (gr.Similarity(), [1, 0, 0], [1, 0.05, 0]),
        (gr.Affine(), [1, 1, 0], [1, 1, 0.05]),
    ],
)
def test_only_a_spread_beyond_the_noise_determines_a_transform(model, flat, thin):
    assert gr.fit(model, tie_points(flat), 0.01).reason == "ambiguous"
    assert gr.fit(model, tie_points(thin), 0.01).n_inliers == 45


def test_tie_points_on_a_line_on_every_backend(backend):
    fit = gr.fit(gr.Rigid(), tie_points([1, 0, 0]), 0.01, backend=backend)
    assert (fit.reason, fit.candidates[0].n_inliers) == ("ambiguous", 45)


def test_a_users_model_is_judged_too():
    class Signature(gr.Rigid):
        pass

    assert gr.fit(Signature(), tie_points([1, 0, 0]), 0.01).reason == "ambiguous"


def test_a_distant_background_does_not_hide_the_heading():
    rng, forward, pairs = np.random.default_rng(0), np.array([0, 0, -1.0]), []
    for _ in range(50):
        points = room(rng, 200)
        points[:180] *= 1000
        pairs.append(two_views(rng, points, forward, 60))
    fits = gr.fit_many(gr.RelativePose(K), pairs, 1.5)
    assert (degrees_between(fits.params.translation, forward) < 10).sum() >= 49


@pytest.mark.parametrize("baseline", [0, 0.02, 0.05, 0.1])
def test_weak_parallax_gives_no_backward_translation(baseline):
    rng = np.random.default_rng(0)
    moves = directions(rng, 100)
    pairs = [two_views(rng, room(rng, 300), baseline * t, 60) for t in moves]
    translations = gr.fit_many(gr.RelativePose(K), pairs, 1.5).params.translation
    assert (np.vecdot(translations, moves) < 0).sum() <= 1
    assert baseline or (translations == 0).all(axis=1).sum() >= 96


@pytest.mark.parametrize("view", [views.fundamental, views.relative_pose, views.absolute_pose])
def test_scenes_with_depth_are_never_ambiguous(view):
    case = view(problems=50, rows=40)
    noisy = [
        x + np.random.default_rng(0).normal(0, 0.3, x.shape) * (x.shape[2] == 2) for x in case.data
    ]
    assert gr.fit_many(case.model, tuple(noisy), 1.5).ok.all()
