import numpy as np
import pytest

import gpuransac as gr
from tests import planted

STEPS = np.arange(-20.0, 30.0)


@pytest.mark.parametrize(
    ("points", "direction", "slope", "intercept"),
    [
        (np.c_[STEPS, 2 * STEPS + 1], np.array([1, 2]) / 5**0.5, 2, 1),
        (np.c_[STEPS, 7 - 3 * STEPS], np.array([-1, 3]) / 10**0.5, -3, 7),
        (np.c_[STEPS, STEPS * 0 + 4], [1, 0], 0, 4),
        (np.c_[STEPS * 0 + 4, STEPS], [0, 1], np.inf, np.nan),
    ],
    ids=["rising", "falling", "horizontal", "vertical"],
)
def test_noise_free_lines_are_exact(backend, points, direction, slope, intercept):
    fit = gr.fit(gr.Line(), np.vstack([points, [[11, -60], [-8, 19]]]), 0.01, backend=backend)
    assert fit.n_inliers == len(points)
    np.testing.assert_allclose(fit.params.direction, direction, atol=1e-11)
    found = fit.params.slope, fit.params.intercept
    np.testing.assert_allclose(found, [slope, intercept], atol=1e-10)


@pytest.mark.parametrize("dimension", [2, 3, 7, 8, 40])
@pytest.mark.slow
def test_a_line_in_any_dimension_is_its_inliers_principal_axis(backend, dimension):
    case = planted.line(dimension=dimension)
    case.data[np.flatnonzero(~case.truth)[:5]] = 1e30
    fit = case.fit(backend)
    np.testing.assert_array_equal(fit.inliers, case.truth)
    mean = case.data[case.truth].mean(axis=0)
    axis = np.linalg.svd(case.data[case.truth] - mean)[2][0]
    np.testing.assert_allclose(
        fit.params.direction, axis * np.sign(axis[abs(axis).argmax()]), atol=1e-6
    )
    assert fit.distance([mean]) < 1e-6
    assert hasattr(fit.params, "slope") == (dimension == 2)


@pytest.mark.parametrize("seed", range(3))
def test_a_plane_is_its_inliers_least_squares_plane(backend, seed):
    case = planted.plane(seed=seed)
    normal, offset = case.fit(backend).params
    mean = case.data[case.truth].mean(axis=0)
    best = np.linalg.svd(case.data[case.truth] - mean)[2][2]
    best *= np.sign(best[abs(best).argmax()])
    np.testing.assert_allclose([*normal, offset], [*best, -best @ mean], atol=1e-6)
    assert isinstance(offset, np.float64)


@pytest.mark.parametrize("plant", planted.BUILT_IN)
def test_a_minimal_sample_is_enough(backend, plant):
    rows = plant().model.sample_size
    fit = plant(rows, share=1).fit(backend)
    assert fit.n_inliers == rows
    assert fit.residuals.max() < 1e-8


@pytest.mark.parametrize(
    "matrix", [planted.MATRIX, planted.MATRIX * [-1, 1, 1]], ids=["kept", "mirrored"]
)
def test_a_noise_free_homography_is_exact(backend, matrix):
    case = planted.homography(noise=0, matrix=matrix)
    fit = case.fit(backend)
    np.testing.assert_allclose(fit.params.matrix, matrix, atol=1e-9)
    x1, x2 = case.data
    np.testing.assert_allclose(
        np.linalg.norm(fit.transform(x1) - x2, axis=1), fit.residuals, atol=1e-12
    )


def test_a_homography_that_ends_in_zero_has_unit_norm(backend):
    matrix = np.array([[1, 0, 3], [0, 2, -9], [0.05, 0.1, 0]])
    fit = planted.homography(noise=0, matrix=matrix).fit(backend)
    np.testing.assert_allclose(fit.params.matrix, -matrix / np.linalg.norm(matrix), atol=1e-9)


def test_the_two_images_may_have_unrelated_units(backend):
    case = planted.homography()
    degrees, pixels = case.data[0] * 1e-5 + 52, case.data[1] * 300
    np.testing.assert_array_equal(
        case.fit(backend, (degrees, pixels), threshold=30).inliers, case.truth
    )


def test_only_a_transform_maps_points():
    with pytest.raises(TypeError, match="Line is not a transform"):
        planted.line().fit("cpu").transform([[0, 0]])


def test_a_line_in_many_dimensions_tells_apart_what_its_products_round_away(backend):
    case = planted.line(dimension=20, noise=0)
    spoilt = np.flatnonzero(case.truth)[:20]
    case.data[spoilt] += 1e-8 * np.random.default_rng(0).normal(size=(20, 20))
    case.truth[spoilt] = False
    np.testing.assert_array_equal(case.fit(backend, threshold=1e-10).inliers, case.truth)


@pytest.mark.parametrize("scale", [1e-60, 1, 1e60])
def test_a_nearly_round_cloud_in_many_dimensions_gives_its_principal_axis(backend, scale):
    points = np.random.default_rng(0).normal(size=(300, 10))
    fit = gr.fit(gr.Line(), scale * points, scale * 100, backend=backend)
    axis = np.linalg.svd(points - points.mean(axis=0))[2][0]
    assert abs(fit.params.direction @ axis) == pytest.approx(1, abs=1e-9)
