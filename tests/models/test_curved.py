import numpy as np
import pytest
from scipy.spatial import KDTree

import gpuransac as gr
from tests import planted
from tests.planted import AXES, RADIUS, numbers

pytestmark = pytest.mark.slow

TRUTHS = {
    planted.ellipse: [2, 2, 12, RADIUS, np.degrees(np.arctan2(0.6, 0.8))],
    planted.cone: [2, 2, 2, *AXES[2], np.degrees(np.arctan2(0.6, 0.8))],
    planted.torus: [2, 2, 2, *AXES[2], 20, RADIUS],
}


@pytest.mark.parametrize("plant", TRUTHS)
def test_noise_free_shapes_are_exact(backend, plant):
    found = numbers(plant(noise=0).fit(backend).params)
    np.testing.assert_allclose(abs(found), np.abs(TRUTHS[plant]), atol=1e-7)


@pytest.mark.parametrize("plant", [planted.cone, planted.torus])
@pytest.mark.parametrize("normals", ["auto", None])
def test_points_alone_are_enough(plant, normals):
    case = plant(rows=1500, share=0.7)
    fit = case.fit("cpu", case.data[0], normals=normals)
    np.testing.assert_array_equal(fit.inliers, case.truth)
    np.testing.assert_array_equal(fit.distance(case.data[0]), fit.residuals)


@pytest.mark.parametrize("shorter", [1, 0.6, 0.03])
def test_the_distance_from_an_ellipse_is_exact_everywhere(shorter):
    turn = np.linspace(0, 2 * np.pi, 100_000)
    curve = np.c_[np.cos(turn), shorter * np.sin(turn)]
    points = np.random.default_rng(0).uniform(-2, 2, (500, 2)) * [1, shorter]
    points[:50, 0] = points[40:100, 1] = 0
    found = gr.fit(gr.Ellipse(), curve[::1000], 1e-4).distance(points)
    np.testing.assert_allclose(found, KDTree(curve).query(points)[0], atol=4e-5)


@pytest.mark.parametrize("half_angle", [0, 2])
def test_a_narrow_cone_seen_from_one_side_gets_its_angle(half_angle):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        height, turn = rng.uniform(0, 2, (2, 2000))
        radius = 0.3 + height * np.tan(np.radians(half_angle))
        points = rng.normal(np.c_[radius * np.cos(turn), radius * np.sin(turn), height], 0.003)
        fit = gr.fit(gr.Cone(), points, 0.01, seed=seed)
        assert fit.params.half_angle == pytest.approx(half_angle, abs=0.15)


def test_behind_its_apex_a_cone_is_as_far_as_the_apex():
    case = planted.cone(noise=0)
    behind = 2 - 5 * AXES[2] + AXES[:2]
    np.testing.assert_allclose(case.fit("cpu").distance((behind, behind)), np.sqrt(26))


@pytest.mark.parametrize(
    ("plant", "name", "given", "expected"),
    [(planted.cone, "half_angle", (36.9, 50), 36.9), (planted.torus, "tube_radius", 7.98, 7.98)],
)
def test_a_limit_holds_exactly(plant, name, given, expected):
    case = plant()
    fit = case._replace(model=type(case.model)(**{name: given})).fit("cpu")
    np.testing.assert_array_equal(fit.inliers, case.truth)
    assert getattr(fit.params, name) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (gr.Cone, {"half_angle": 90}),
        (gr.Cone, {"half_angle": (30, 20)}),
        (gr.Torus, {"tube_radius": -1}),
        (gr.Torus, {"tube_radius": 2, "radius": 1}),
    ],
)
def test_impossible_limits_are_refused(model, options):
    with pytest.raises(ValueError, match=next(iter(options))):
        model(**options)


@pytest.mark.parametrize("threshold", [0.03, "auto"])
@pytest.mark.parametrize("seed", range(3))
def test_a_pole_with_a_sign_is_no_strip_of_a_wide_cylinder(threshold, seed):
    rng = np.random.default_rng(seed)
    turn = rng.uniform(0, np.pi, 1200)
    pole = np.c_[0.04 * np.cos(turn), 0.04 * np.sin(turn), rng.uniform(0, 5, 1200)]
    sign = rng.uniform([-0.5, 0.03, 3], [0.5, 0.03, 3.2], (400, 3))
    points = rng.normal(np.vstack([pole, sign]), 0.01)
    fit = gr.fit(gr.Cylinder(), points, threshold, seed=seed)
    assert fit.params.radius == pytest.approx(0.04, abs=0.01)
    assert fit.standard_errors.radius < 0.01
    np.testing.assert_array_equal(fit.inliers, fit.distance(points) <= fit.threshold)
