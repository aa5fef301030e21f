import pickle
from functools import cache

import numpy as np
import pytest

import gpuransac as gr
from tests import views
from tests.views import K

pytestmark = pytest.mark.slow

KINDS = ["general", "planar", "rotation", "none"]
CAMERAS = pytest.mark.parametrize("cameras", [None, (K, K)], ids=["uncalibrated", "calibrated"])


@cache
def one_of_each():
    return tuple(np.stack([views.pair(kind) for kind in KINDS], axis=1))


@CAMERAS
@pytest.mark.parametrize("kind", KINDS)
def test_nearly_every_pair_gets_its_kind(kind, cameras):
    problems = [views.pair(kind, seed, 200 + seed) for seed in range(30)]
    pairs = gr.verify_pairs(problems, cameras=cameras, max_iterations=2000)
    assert (pairs.kind == kind).sum() >= 29
    assert pairs.n_inliers.tolist() == [x.sum() for x in pairs.inliers]


@CAMERAS
def test_each_pair_has_the_inliers_of_its_own_model(backend, cameras):
    pairs = gr.verify_pairs(one_of_each(), 1.0, cameras, backend=backend, max_iterations=600)
    assert pairs.kind.tolist() == KINDS
    assert [x.homography is not None for x in pairs] == [False, True, True, False]
    assert pairs.inliers[:3, 120:].mean(axis=1).min() > 0.95
    assert pairs.inliers[:, :120].mean() < 0.02
    assert (pairs.ok.tolist(), bool(pairs[-1])) == ([True, True, True, False], False)
    assert "1 general, 1 planar, 1 rotation, 1 none" in repr(pairs)


def test_a_few_matches_off_a_wall_make_a_pair_general():
    rng = np.random.default_rng(0)
    problems = [views.two_views(rng, views.room(rng, 400, 350), [1, 0, 0], 100) for _ in range(5)]
    for cameras in None, (K, K):
        assert set(gr.verify_pairs(problems, cameras=cameras).kind) == {"general"}


def test_identical_images_have_no_baseline():
    x = one_of_each()[0][0]
    assert gr.verify_pairs([(x, x)]).kind == gr.verify_pairs([(x, x)], cameras=K).kind == "rotation"


def test_padding_scores_and_an_automatic_threshold_keep_the_kinds():
    padded = tuple(np.pad(x, [(0, 0), (0, 50), (0, 0)]) for x in one_of_each())
    mask = np.tile(np.arange(350) < 300, (4, 1))
    pairs = gr.verify_pairs(padded, "auto", mask=mask, quality=np.arange(350), max_iterations=1000)
    assert pairs.kind.tolist() == KINDS
    assert not pairs.inliers[:, 300:].any()
    assert pickle.loads(pickle.dumps(pairs[1])).message == pairs[1].message


def test_pairs_with_too_few_matches_are_unrelated():
    x1, x2 = views.pair("general")
    pairs = gr.verify_pairs([(x1[:n], x2[:n]) for n in (0, 3, 6, 300)] + [(x1 * np.nan, x2)])
    assert pairs.kind.tolist() == ["none", "none", "none", "general", "none"]
    assert len(gr.verify_pairs([])) == 0


def test_a_handful_of_matches_is_neither_trusted_nor_taken_for_a_plane():
    rng = np.random.default_rng(0)
    assert not gr.verify_pairs(tuple(rng.uniform(0, 500, (2, 50, 5, 2))), cameras=K).ok.any()
    scenes = rng.uniform([-3, -2, 6], [3, 2, 12], (50, 10, 3))
    pairs = gr.verify_pairs((views.pixels(scenes), views.pixels(scenes + np.eye(3)[0])), cameras=K)
    assert (pairs.kind == "general").sum() >= 47


def test_cameras_come_as_a_tuple():
    with pytest.raises(TypeError, match=r"tuple \(K1, K2\)"):
        gr.verify_pairs(one_of_each(), cameras=[K, K])


@pytest.mark.parametrize("kind", KINDS[:3])
def test_a_pair_through_a_lens_keeps_its_kind(kind):
    camera = gr.Camera(K, (-0.4, 0.2, 0, 0))
    rays = (np.c_[x, np.ones(300)] @ np.linalg.inv(K).T for x in views.pair(kind))
    [pair] = gr.verify_pairs([tuple(map(camera.project, rays))], cameras=camera)
    assert (pair.kind, pair.inliers[120:].mean() > 0.95) == (kind, True)
