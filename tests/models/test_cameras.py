import cv2
import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import gpuransac as gr

pytestmark = pytest.mark.slow

K = np.array([[700.0, 0, 650], [0, 690, 470], [0, 0, 1]])
RATIONAL = (0.9, 0.1, 1e-3, -2e-3, 0.003, 1.2, 0.22, 0.008)
FISHEYE = gr.Camera(K, (0.06, -0.02, 0.004, -0.001), fisheye=True)
WIDE = gr.Camera(K, RATIONAL)
CORNERS = np.mgrid[0:1280:17j, 0:960:17j].reshape(2, -1).T


def by_opencv(camera, points):
    project = cv2.fisheye.projectPoints if camera.fisheye else cv2.projectPoints
    return project(points[None], np.zeros(3), np.zeros(3), camera.K, camera.distortion)[0].reshape(
        -1, 2
    )


def rays_of(camera, pixels):
    return np.c_[camera.undistort(pixels), np.ones(len(pixels))] @ np.linalg.inv(K).T


def scene(camera, seed=0, turn=0.15, shift=(0.8, 0, 0.6), depths=(4, 12), noise=0.3):
    """Matches over the whole image, of which the first 100 are wrong; the points; and the pose."""
    rng = np.random.default_rng(seed)
    rays = rays_of(camera, rng.uniform(0, [1280, 960], (300, 2)))
    points, rotation = (
        rays * rng.uniform(*depths, (300, 1)),
        Rotation.from_rotvec(rng.normal(0, turn, 3)),
    )
    x1, x2 = (
        rng.normal(by_opencv(camera, x), noise) for x in (points, rotation.apply(points) + shift)
    )
    x2[:100] = rng.uniform(0, [1280, 960], (100, 2))
    return x1, x2, points, rotation.as_matrix()


@pytest.mark.parametrize(
    "camera",
    [
        gr.Camera(K, (-0.1, 0.02, 1e-3, 2e-3)),
        gr.Camera(K, [[-0.3, 0.12, 0, 0, -0.015]]),
        WIDE,
        FISHEYE,
    ],
    ids=["4", "5", "8", "fisheye"],
)
def test_a_lens_is_opencvs_to_the_corners(camera):
    rays = rays_of(camera, CORNERS)
    np.testing.assert_allclose(by_opencv(camera, rays), CORNERS, atol=1e-6)
    np.testing.assert_allclose(camera.project(3 * rays), CORNERS, atol=1e-6)


def test_nothing_is_seen_behind_a_camera_or_where_its_polynomial_folds_back():
    camera = gr.Camera(K, (-0.3, 0, 0, 0))
    assert np.isnan(camera.project([[0, 0, -1], [1.7, 0, 1], [3, 0, 1]])).all()
    assert np.isnan(camera.undistort([[1300, 470]])).all()


@pytest.mark.parametrize("camera", [WIDE, FISHEYE], ids=["wide", "fisheye"])
def test_an_absolute_poses_threshold_is_in_the_real_pixels(camera):
    _, pixels, points, rotation = scene(camera, turn=0.03)
    fit = gr.fit(gr.AbsolutePose(camera), (pixels, points), 1.2)
    np.testing.assert_allclose(fit.params.rotation, rotation, atol=5e-4)
    seen = by_opencv(camera, points @ fit.params.rotation.T + fit.params.translation)
    np.testing.assert_allclose(fit.residuals, np.linalg.norm(seen - pixels, axis=1), atol=1e-6)
    assert fit.inliers.tolist() == [False] * 100 + [True] * 200


def test_a_relative_poses_distances_are_the_noise_even_in_the_corners(backend):
    x1, x2, points, rotation = scene(WIDE, turn=0.03)
    fit = gr.fit(gr.RelativePose(WIDE), (x1, x2), 1.0, backend=backend)
    np.testing.assert_allclose(fit.params.rotation, rotation, atol=1e-3)
    outer = 100 + np.linalg.norm(x1[100:] - K[:2, 2], axis=1).argsort()[-60:]
    assert np.sqrt(np.mean(fit.residuals[outer] ** 2)) == pytest.approx(0.3, abs=0.06)
    assert np.nanmedian(abs(fit.triangulate((x1, x2)) - points)[outer]) < 0.1


def test_each_problem_may_have_its_own_lens():
    cameras = [WIDE, gr.Camera(K, (-0.1, 0.02, 0, 0)), gr.Camera(K)]
    problems = [scene(x, turn=0.03)[1:3] for x in cameras]
    stacked = gr.Camera(K, [x.distortion for x in cameras])
    for model in gr.AbsolutePose(cameras), gr.AbsolutePose(stacked):
        fits = gr.fit_many(model, problems, 1.2)
        assert fits.n_inliers.tolist() == [200] * 3
        np.testing.assert_array_equal(fits[1].distance(problems[1]), fits[1].residuals)


def test_a_detection_sees_through_the_lens():
    found = gr.detect(gr.AbsolutePose(WIDE), scene(WIDE, turn=0.03)[1:3], 1.2, min_inliers=50)
    assert found.counts.tolist() == [200]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: gr.Camera(K, (1, 2, 3)), "4, 5 or 8 numbers"),
        (lambda: gr.Camera(K, RATIONAL, fisheye=True), "must be 4 numbers"),
        (lambda: gr.Camera(K, (0, 0, 0, np.nan)), "finite"),
        (lambda: gr.Camera([K] * 2, np.zeros((3, 5))), r"one per camera \(2\)"),
        (lambda: gr.AbsolutePose([WIDE, FISHEYE]), "mixes fisheyes"),
        (lambda: gr.AbsolutePose(), "either the camera K"),
        (lambda: gr.RelativePose(K, principal_point=(0, 0)), "either the camera K1"),
        (lambda: gr.RelativePose(principal_point=(0, 0, 1)), "two finite numbers"),
    ],
)
def test_a_bad_camera_is_refused(make, message):
    with pytest.raises((ValueError, TypeError), match=message):
        make()


SQUARE = gr.Camera(K * [1, 70 / 69, 1])
ABSOLUTE, RELATIVE = (x(principal_point=K[:2, 2]) for x in (gr.AbsolutePose, gr.RelativePose))


def problems_for(model, count, **keywords):
    return [scene(SQUARE, seed, **keywords)[model is ABSOLUTE :][:2] for seed in range(count)]


FOCAL = pytest.mark.parametrize("model", [ABSOLUTE, RELATIVE], ids=["absolute", "relative"])


@FOCAL
def test_an_unknown_focal_length_is_exact_without_noise(model, backend):
    fits = gr.fit_many(model, problems_for(model, 2, noise=0), 0.01, backend=backend)
    np.testing.assert_allclose(fits.params.focal, 700, rtol=1e-6)
    np.testing.assert_allclose(fits.params.translation, [[0.8, 0, 0.6]] * 2, atol=1e-6)


@FOCAL
def test_a_focal_length_is_mostly_within_two_standard_errors(model):
    fits = gr.fit_many(model, problems_for(model, 100), 1.2)
    assert (
        90 <= sum(abs(x.params.focal - 700) < 2 * x.standard_errors.focal for x in fits if x) <= 99
    )


@FOCAL
@pytest.mark.parametrize("noise", [0, 0.3])
def test_a_focal_length_that_the_motion_leaves_open_is_ambiguous(model, noise):
    depths = (8, 8) if model is ABSOLUTE else (4, 12)
    fits = gr.fit_many(model, problems_for(model, 10, turn=0, depths=depths, noise=noise), 1.2)
    assert set(fits.reason) == {"ambiguous"}
    assert any("focal length" in message for message in fits.message)


def test_a_slanted_plane_and_a_pure_rotation_give_the_focal_length():
    flat = gr.fit_many(ABSOLUTE, problems_for(ABSOLUTE, 5, turn=0.3, depths=(8, 8)), 1.2)
    turned = gr.fit_many(RELATIVE, problems_for(RELATIVE, 5, shift=(0, 0, 0)), 1.2)
    np.testing.assert_allclose([flat.params.focal, turned.params.focal], 700, rtol=0.03)
    assert not turned.params.translation.any()
