import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.spatial import KDTree

import gpuransac as gr
from tests import planted
from tests.planted import AXES, RADIUS, WIRE

ROUND = planted.SHAPES[:-1]


def degrees_between(a, b):
    return np.degrees(np.arctan2(np.linalg.norm(np.cross(a, b)), abs(np.dot(a, b))))


@pytest.mark.parametrize("plant", ROUND)
def test_noise_free_round_shapes_are_exact(backend, plant):
    params = plant(noise=0).fit(backend).params
    assert params.radius == pytest.approx(RADIUS, abs=1e-9)
    if hasattr(params, "direction"):
        np.testing.assert_allclose(
            params.direction * np.sign(params.direction[2]), AXES[2], atol=1e-9
        )
        np.testing.assert_allclose(np.cross(params.point - 2, AXES[2]), 0, atol=1e-8)
    else:
        np.testing.assert_allclose(params.center, 2, atol=1e-9)
    if hasattr(params, "normal"):
        assert degrees_between(params.normal, AXES[2]) < 1e-7


@pytest.mark.parametrize(
    "plant", [planted.circle, planted.sphere, planted.cylinder, planted.catenary]
)
def test_nearly_every_minimal_sample_is_solved_exactly(plant):
    model = plant().model
    size = 5 if plant is planted.cylinder else model.sample_size
    samples = plant(rows=300 * size, share=1, noise=0).data.reshape(300, size, -1)
    fits = gr.fit_many(model, samples, 1e-7, max_iterations=1)
    assert np.mean(fits.n_inliers == size) > 0.98


def test_a_small_cylinder_is_found_without_normals():
    pipe = planted.cylinder(rows=600, share=1).data
    clutter = np.random.default_rng(0).uniform(-100, 100, (14_000, 3))
    fit = gr.fit(gr.Cylinder(), np.vstack([pipe, clutter]), 0.1)
    assert fit.inliers[:600].all()  # a uniform sample is clean once in eight million


@pytest.mark.parametrize("model", [gr.Sphere(), gr.Cylinder(), gr.Circle()], ids=repr)
def test_a_huge_radius_cannot_claim_every_point_by_rounding(model):
    case = planted.plane(rows=400, noise=1e-5)
    assert gr.fit(model, case.data, 0.01, max_iterations=3000).inliers[~case.truth].sum() < 20


@pytest.mark.parametrize("plant", ROUND)
@pytest.mark.parametrize("radius", [(8.02, 9), (7.97, 7.97), 8.01, (0, np.inf)])
def test_a_radius_limit_holds_exactly(backend, plant, radius):
    case = plant()
    fit = case._replace(model=type(case.model)(radius=radius)).fit(backend)
    np.testing.assert_array_equal(fit.inliers, case.truth)
    low, high = np.broadcast_to(radius, 2)
    assert low <= fit.params.radius <= high
    assert fit.params.radius == pytest.approx(np.clip(RADIUS, low, high), abs=5e-3)


def test_refinement_slides_along_a_radius_limit(backend):
    angles = np.linspace(0, 1, 100)
    arc = np.c_[np.cos(angles), np.sin(angles)]
    center = gr.fit(gr.Circle(radius=(1.1, 2)), arc, 0.1, backend=backend).params.center
    best = minimize(lambda c: ((np.hypot(*(arc - c).T) - 1.1) ** 2).sum(), [0, 0], tol=1e-12).x
    np.testing.assert_allclose(center, best, atol=1e-5)


def test_a_radius_limit_picks_the_lesser_circle(backend):
    ring = planted.circle(share=1).data
    fit = gr.fit(gr.Circle(radius=(1, 3)), np.vstack([ring, ring[:90] / 4]), 0.1, backend=backend)
    assert fit.inliers.tolist() == [False] * 200 + [True] * 90


def room():
    points = np.random.default_rng(0).uniform(-5, 5, (600, 3))
    noise = np.random.default_rng(1).normal(0, 0.01, 600)
    points[:300, 0], points[300:500, 2] = 6 + noise[:300], -6 + noise[300:500]
    points[500:, 2] = 20 + points[500:, 1] + noise[500:]
    return points


@pytest.mark.parametrize("tolerance", [0, 5])
@pytest.mark.parametrize(("angle", "rows"), [(90, (0, 300)), (0, (300, 500)), (45, (500, 600))])
def test_an_axis_picks_the_wall_the_floor_or_the_roof(backend, angle, tolerance, rows):
    model = gr.Plane(axis=(0, 0, -2), angle=angle, tolerance=tolerance)
    fit = gr.fit(model, room(), 0.05, backend=backend)
    assert np.flatnonzero(fit.inliers).tolist() == list(range(*rows))
    assert abs(degrees_between(fit.params.normal, [0, 0, 1]) - angle) <= tolerance + 1e-12
    assert fit.params.normal[2] < 1e-12


@pytest.mark.parametrize("plant", [planted.cylinder, planted.cylinder_with_normals])
@pytest.mark.parametrize(("angle", "tolerance"), [(0, 0), (0, 0.1), (0.5, 0.1), (0.3, 0)])
def test_a_cylinder_ends_at_the_nearest_direction_allowed(backend, plant, angle, tolerance):
    case, axis = plant(), AXES[2] + np.radians(0.2) * AXES[0]
    model = gr.Cylinder(axis=axis, angle=angle, tolerance=tolerance, radius=(7, 9))
    fit = case._replace(model=model).fit(backend)
    np.testing.assert_array_equal(fit.inliers, case.truth)
    assert abs(degrees_between(fit.params.direction, axis) - angle) <= tolerance + 1e-12
    least = abs(angle - 0.2) - tolerance
    assert degrees_between(fit.params.direction, AXES[2]) == pytest.approx(least, abs=0.02)


def test_new_limits_compile_nothing():
    backend, case = gr.backends.get("cpu"), planted.cylinder()
    counts = []
    for radius in (7.99, (7, 9)):
        gr.fit(gr.Cylinder(axis=AXES[2] + 0.001 * np.max(radius), radius=radius), case.data, 0.1)
        counts.append(backend.kernel_count)
    assert counts[0] == counts[1]


@pytest.mark.parametrize("plant", [planted.cylinder, planted.circle_3d])
def test_a_subclass_keeps_its_own_formulas(plant):
    case = plant()

    class Thin(type(case.model)):
        def allows(self, params):
            return params.radius < 1

    assert gr.fit(Thin(), case.data, 0.1, max_iterations=500).n_inliers < 20


@pytest.mark.parametrize(
    ("name", "keywords"),
    [
        *[("axis", {"axis": axis}) for axis in ((0, 0, 0), (1, 0), (np.nan, 0, 1), "z")],
        ("axis", {"angle": 90}),
        ("angle", {"axis": (0, 0, 1), "angle": 120}),
        ("tolerance", {"axis": (0, 0, 1), "tolerance": -1}),
        *[("radius", {"radius": x}) for x in ((2, 1), -1, 0, (1, 2, 3), np.nan, np.inf, "wide")],
    ],
)
def test_bad_limits_are_named(name, keywords):
    with pytest.raises((ValueError, TypeError), match=name):
        gr.Cylinder(**keywords)


@pytest.mark.parametrize(
    ("wire", "span"),
    [
        (WIRE, (-15, 25)),
        (WIRE._replace(a=8.0, lean=-40.0), (-16, 14)),
        (WIRE._replace(a=2000.0, lean=0.0), (400, 700)),
    ],
    ids=["leaning", "slack", "uphill"],
)
def test_a_noise_free_wire_is_exact(backend, wire, span):
    found = planted.catenary(noise=0, wire=wire, span=span).fit(backend).params
    expected = planted.numbers(wire._replace(vertex=wire.vertex + 2))
    np.testing.assert_allclose(planted.numbers(found), expected, rtol=1e-7, atol=1e-5)


def test_a_wires_distance_is_exact_far_from_it(backend):
    fit = planted.catenary(noise=0).fit(backend)
    points = np.random.default_rng(0).uniform(-300, 300, (300, 3))
    nearest = KDTree(fit.params.at(np.linspace(-150, 150, 200_001))).query(points)[0]
    np.testing.assert_allclose(fit.distance(points), nearest, atol=1e-4)


def test_sag_is_the_largest_drop_below_the_chord():
    assert WIRE.sag(40) == pytest.approx(30 * (np.cosh(20 / 30) - 1))
    points = WIRE._replace(lean=0.0).points((-5, 35), 100_001)
    drops = np.linspace(points[0, 2], points[-1, 2], len(points)) - points[:, 2]
    assert WIRE.sag(points) == WIRE.sag(points[[-1, 0]]) == pytest.approx(drops.max())
    assert WIRE.ends(np.vstack([points, WIRE.at([-9, 40, 41])])) == pytest.approx((-5, 35))
    with pytest.raises(ValueError, match="span"):
        WIRE.sag(np.ones((5, 2)))


def test_length_is_measured_along_the_wire():
    points = WIRE.points((-5, 35), 10_001)
    assert WIRE.length(points) == pytest.approx(
        np.linalg.norm(np.diff(points, axis=0), axis=1).sum()
    )


@pytest.mark.parametrize("method", ["at", "points", "sag", "length", "ends"])
def test_a_batch_of_wires_says_how_to_measure_one(method):
    wires = type(WIRE)(*[np.stack([part] * 3) for part in WIRE])
    with pytest.raises(TypeError, match=r"fits\[i\]"):
        getattr(wires, method)(40.0)


def test_an_arch_is_no_wire(backend):
    case = planted.catenary(share=1)
    assert case.fit(backend, case.data * [1, 1, -1], max_iterations=500).n_inliers < 100
