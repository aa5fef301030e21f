import cv2
import numpy as np
import pytest

import gpuransac as gr
from tests import views
from tests.views import K, pixels

POINTS = views.room(np.random.default_rng(0), 200)


def matches(points, shift=(1, 0, 0)):
    return pixels(points), pixels(points + shift)


def test_exact_matches_give_their_points(backend):
    fit = gr.fit(gr.RelativePose(K), matches(POINTS, (0, 0.3, 0.4)), 0.01, backend=backend)
    np.testing.assert_allclose(
        fit.triangulate(matches(POINTS, (0, 0.3, 0.4))), 2 * POINTS, atol=1e-4
    )


def test_noisy_matches_give_the_points_of_least_reprojection_error():
    x1, x2 = views.two_views(np.random.default_rng(0), POINTS, [0.6, 0.2, 0.5], 0)
    fit = gr.fit(gr.RelativePose(K), (x1, x2), 1.5)
    inverse = np.linalg.inv(K)
    moved = cv2.correctMatches(inverse.T @ fit.params.essential @ inverse, x1[None], x2[None])
    best = cv2.triangulatePoints(
        K @ np.eye(3, 4), K @ np.column_stack(fit.params), *[x[0].T for x in moved]
    )
    np.testing.assert_allclose(fit.triangulate((x1, x2)), (best[:3] / best[3]).T, atol=1e-4)


def test_points_behind_a_camera_or_without_parallax_are_marked():
    fit = gr.fit(gr.RelativePose(K), matches(POINTS), 1.0)
    others = matches(np.array([[0, 0, 20], [0, 0, -5], [0, 0, 5000], [np.nan, 0, 1]]))
    assert np.isnan(fit.triangulate(others)).all(axis=1).tolist() == [False, True, True, True]
    assert fit.triangulate(others, min_parallax=0)[2, 2] == pytest.approx(5000)
    assert np.isnan(fit.triangulate(others, min_parallax=5)).all()
    assert fit.triangulate(([], [])).shape == (0, 3)


def test_a_rotation_has_no_points_and_other_models_refuse():
    data = views.pair("rotation")
    assert np.isnan(gr.fit(gr.RelativePose(K), data, 1.5).triangulate(data)).all()
    with pytest.raises(TypeError, match="only a RelativePose"):
        gr.fit(gr.Homography(), data, 1.5).triangulate(data)
