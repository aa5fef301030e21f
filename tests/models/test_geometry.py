import numpy as np
import pytest

import gpuransac as gr
from tests import planted, views
from tests.views import OTHER_K, K

pytestmark = pytest.mark.slow

every_model = pytest.mark.parametrize("plant", views.EVERY_MODEL)


def error(fit, truth):
    return np.linalg.norm(planted.numbers(fit.params) - truth) / np.linalg.norm(truth)


def assert_is_rotation(matrix):
    np.testing.assert_allclose(matrix @ matrix.T, np.eye(len(matrix)), atol=1e-12)
    assert np.linalg.det(matrix) > 0


@every_model
def test_a_model_among_outliers(backend, plant):
    case = plant()
    data, truth = case.spoiled(share=0.6)
    fit = gr.fit(case.model, data, 1.0, backend=backend)
    assert fit.inliers[truth].all()
    assert fit.inliers[~truth].sum() <= 4
    assert error(fit, case.params[0]) < 0.02
    np.testing.assert_array_equal(fit.distance(data), fit.residuals)


@every_model
def test_noise_free_inliers_give_the_exact_model(backend, plant):
    case = plant()
    fit = gr.fit(case.model, case.spoiled(share=0.8, noise=0)[0], 0.05, backend=backend)
    assert error(fit, case.params[0]) < 1e-8


@every_model
def test_exactly_the_minimal_number_of_matches(backend, plant):
    case = plant()
    size = case.model.for_columns(tuple(x.shape[2] for x in case.data)).sample_size
    problems = [tuple(x[0, :rows] for x in case.data) for rows in (size, size - 1)]
    enough, too_few = gr.fit_many(case.model, problems, 1.0, backend=backend)
    assert enough.residuals.max() < 1e-6
    assert too_few.reason == "too_few_rows"


@pytest.mark.parametrize("plant", [*views.AFFINE[:2], *views.EVERY_MODEL[-4:]])
def test_collinear_matches_are_degenerate(backend, plant):
    case, along = plant(), np.linspace(0, 1, 30)[:, None]
    data = tuple(x[0, 0] + along * (x[0, 1] - x[0, 0]) for x in case.data)
    assert gr.fit(case.model, data, 1.0, max_iterations=2, backend=backend).reason == "degenerate"


@pytest.mark.parametrize("plant", [views.homography, views.fundamental, views.relative_pose])
def test_opencvs_arrays(backend, plant):
    case = plant()
    data, truth = case.spoiled(share=0.8)
    arrays = tuple(x[:, None].astype(np.float32) for x in data)
    assert gr.fit(case.model, arrays, 1.0, backend=backend).inliers[truth].all()


@pytest.mark.parametrize("plant", [*views.AFFINE[::2], views.homography, views.fundamental])
@pytest.mark.parametrize("blur", [0, 0.2])
def test_many_sources_matched_to_one_target_collapse_no_model(backend, plant, blur):
    case, rng = plant(rows=100), np.random.default_rng(0)
    (sources, targets), truth = case.spoiled(share=0.4)
    targets[~truth] = targets[-1] + rng.normal(0, blur, targets[~truth].shape)
    fit = gr.fit(case.model, (sources, targets), 1.0, max_iterations=6000, backend=backend)
    assert fit.inliers[truth].all()
    assert fit.inliers[~truth].sum() < 10


@pytest.mark.parametrize("plant", views.AFFINE[2:])
def test_a_mirror_image_never_gives_a_reflection(backend, plant):
    case = plant()
    sources, targets = (x[0] for x in case.data)
    fit = gr.fit(case.model, (sources, targets[:, ::-1]), 30.0, max_iterations=200, backend=backend)
    linear = fit.params.matrix[:-1, :-1]
    assert_is_rotation(linear / (1 if type(case.model) is gr.Rigid else np.linalg.norm(linear[0])))


def test_rigid_rejects_edges_of_other_lengths(backend):
    sources = views.rigid().data[0][0, :20]
    fit = gr.fit(gr.Rigid(), (sources, 1.5 * sources), 1.0, max_iterations=50, backend=backend)
    assert fit.reason == "rejected"


@pytest.mark.parametrize("plant", [views.absolute_pose, views.rigid])
def test_map_coordinates_lose_no_accuracy(backend, plant):
    case = plant()
    (first, second), _ = case.spoiled()
    near, far = (
        gr.fit(case.model, (first, second + origin), 1.0, backend=backend)
        for origin in (0, np.array([5e5, 5.4e6, 300]))
    )
    np.testing.assert_allclose(far.residuals[near.inliers], near.residuals[near.inliers], atol=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_a_dominant_plane_does_not_hide_the_fundamental_matrix(backend, seed):
    case = views.fundamental(rows=500, seed=seed, on_wall=0.63)
    data, truth = case.spoiled(share=0.7, noise=0.3, seed=seed)
    fit = gr.fit(case.model, data, 1.0, seed=seed, backend=backend)
    assert fit.inliers[315:][truth[315:]].mean() > 0.9
    largest, _, least = np.linalg.svd(fit.params.matrix, compute_uv=False)
    assert least < 1e-15 * largest


@pytest.mark.parametrize("noise", [0, 0.2])
def test_pure_rotation_gives_the_rotation(backend, noise):
    case = views.relative_pose(baseline=0)
    data, truth = case.spoiled(share=0.7, noise=noise)
    fit = gr.fit(case.model, data, 1.0, backend=backend)
    assert fit.inliers[truth].all()
    assert_is_rotation(fit.params.rotation)
    np.testing.assert_allclose(fit.params.rotation.ravel(), case.params[0, :9], atol=5e-3)
    assert not fit.params.translation.any()
    turned = views.pixels(
        np.c_[data[0], np.ones(200)] @ np.linalg.inv(K).T @ fit.params.rotation.T, OTHER_K
    )
    np.testing.assert_allclose(fit.residuals, np.linalg.norm(turned - data[1], axis=1), atol=1e-9)


@pytest.mark.parametrize(("relief", "baseline"), [(0, 2), (3, 0.2)])
def test_depth_decides_between_poses_that_fit_alike(backend, relief, baseline):
    """Flat ground has a twin pose, and a short flight fits as well backwards."""
    rng = np.random.default_rng(0)
    ground = rng.uniform([-4, -3, 9 - relief], [4, 3, 9 + relief], (8, 150, 3))
    x1, x2 = views.pixels(ground), views.pixels(ground + np.array([baseline, 0, 0]))
    x2 += rng.normal(0, 0.3, x2.shape)
    x2[:, :40] = rng.uniform(0, 600, (8, 40, 2))
    fits = gr.fit_many(gr.RelativePose(K), (x1, x2), 1.0, backend=backend)
    assert fits.params.translation[:, 0].min() > 0.95


def test_a_match_at_both_epipoles_is_an_inlier(backend):
    grid = np.mgrid[-2:3, -2:3, 6:10].reshape(3, -1).T
    data = views.pixels(grid), views.pixels(grid - [0, 0, 1])
    assert gr.fit(gr.RelativePose(K), data, 1.0, backend=backend).inliers.all()


def test_many_candidates_for_every_point_are_no_hubs(backend):
    sources, targets = (x[0].repeat(15, axis=0) for x in views.AFFINE[2](rows=12).data)
    is_wrong = np.arange(180) % 15 > 0
    targets[is_wrong] = np.random.default_rng(0).uniform(-500, 500, (168, 2))
    fit = gr.fit(gr.Similarity(), (sources, targets), 1.0, backend=backend)
    assert fit.inliers[~is_wrong].all()


@pytest.mark.parametrize("plant", views.EVERY_MODEL[-5:])
def test_on_cpu_a_small_problem_does_not_depend_on_its_batch(plant):
    cases = [plant(rows=rows, seed=rows) for rows in [*range(4, 16), 60, 900]]
    problems = [case.spoiled(share=0.9, noise=0.3)[0] for case in cases]
    together = gr.fit_many(cases[0].model, problems, 1.0, backend="cpu")
    alone = [gr.fit(cases[0].model, data, 1.0, backend="cpu") for data in problems]
    assert list(map(planted.bits, together)) == list(map(planted.bits, alone))


def test_a_point_behind_the_camera_is_no_inlier(backend):
    case = views.absolute_pose(rows=30)
    pixels, world = (x[0] for x in case.data)
    center = gr.fit(case.model, (pixels, world), 1.0, backend=backend).params.center
    world[:10] = 2 * center - world[:10]  # these project onto the same pixels
    fit = gr.fit(case.model, (pixels, world), 1.0, backend=backend)
    assert fit.inliers.tolist() == [False] * 10 + [True] * 20
    assert np.isposinf(fit.residuals[:10]).all()


def test_each_problem_has_its_own_cameras_and_threshold(backend):
    case, zooms = views.relative_pose(3, 60), np.array([1, 0.01, 30])
    cameras = [np.diag([zoom, zoom, 1]) @ [K, OTHER_K] for zoom in zooms]
    problems = [
        tuple(zoom * x[at, :rows] for x in case.data)
        for at, (zoom, rows) in enumerate(zip(zooms, (20, 60, 40), strict=True))
    ]
    model = gr.RelativePose(*zip(*cameras, strict=True))
    fits = gr.fit_many(model, problems, zooms, backend=backend)
    np.testing.assert_allclose(views.flat(*fits.params), case.params, atol=1e-6)
    np.testing.assert_array_equal(fits[2].distance(problems[2]), fits[2].residuals)
    rays1, rays2 = (
        np.linalg.solve(c, [*x[1, 0], 1]) for c, x in zip((K, OTHER_K), case.data, strict=True)
    )
    assert rays2 @ fits.params.essential[1] @ rays1 == pytest.approx(0, abs=1e-8)
    with pytest.raises(ValueError, match=r"K1 must be one matrix or one per problem \(2\)"):
        gr.fit_many(model, problems[:2], 1.0)


@pytest.mark.parametrize("plant", [views.relative_pose, views.absolute_pose])
def test_history_and_large_samples(backend, plant):
    case = plant(rows=100)
    data, truth = case.spoiled(share=0.9)
    fit = gr.fit(case.model, data, 1.0, sample_size=9, history=True, backend=backend)
    assert fit.inliers[truth].all()
    assert fit.history[-1].n_inliers == fit.n_inliers


def test_a_batch_from_no_rows_to_100000(backend):
    case = views.homography(rows=100_000)
    data, truth = case.spoiled(share=0.8)
    problems = [tuple(x[:rows] for x in data) for rows in (0, 100_000, 3, 50)]
    fits = gr.fit_many(case.model, problems, 1.0, backend=backend)
    assert fits.ok.tolist() == [False, True, False, True]
    assert fits[1].inliers[truth].all()


@pytest.mark.parametrize("camera", [K.T, K[:2], K * np.nan, np.diag([0, 1, 1]), "K"])
def test_a_malformed_camera_is_named(camera):
    with pytest.raises((ValueError, TypeError), match="K2 must be"):
        gr.RelativePose(K, camera)


@pytest.mark.parametrize("plant", [*views.AFFINE, views.homography])
@pytest.mark.parametrize("side", [0, 1])
def test_a_side_collapsed_to_one_point_is_degenerate(backend, plant, side):
    case = plant(rows=30)
    data = [array[0] for array in case.data]
    data[side] = np.ones_like(data[side])
    fit = gr.fit(case.model, tuple(data), 1.0, backend=backend, max_iterations=5)
    assert fit.reason == "degenerate"
