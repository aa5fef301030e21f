import pickle

import numpy as np
import pytest

import gpuransac as gr
from tests import planted


def twice(case, gap=100):
    """The case, and a copy of most of it that lies elsewhere; with the true labels."""

    def doubled(array, shift):
        return np.vstack([array, array[:150] + shift * np.arange(1, array.shape[1] + 1) ** 2])

    data = case.data if isinstance(case.data, tuple) else (case.data,)
    moving = 0 if isinstance(case.model, gr.Cylinder | gr.AbsolutePose) else len(data) - 1
    data = tuple(doubled(array, gap * (at == moving)) for at, array in enumerate(data))
    return data, np.r_[case.truth - 1, 2 * case.truth[:150] - 1]


@pytest.mark.parametrize(
    "plant", [*planted.BUILT_IN, *planted.SHAPES, planted.linear, planted.array_line]
)
def test_each_instance_gets_its_rows(backend, plant):
    case = plant(share=0.8)
    data, labels = twice(case)
    found = gr.detect(case.model, data, 0.1, min_inliers=90, backend=backend)
    np.testing.assert_array_equal(found.labels, labels)
    assert found.counts.tolist() == np.bincount(labels + 1)[1:].tolist()
    assert (found.ok, found.converged, found.backend, len(found)) == (True, True, backend, 2)
    for number, fit in enumerate(found):
        np.testing.assert_array_equal(fit.inliers, labels == number)
        np.testing.assert_array_equal(fit.residuals, fit.distance(data))
        assert fit.n_inliers == fit.inliers.sum()


def patches(count, each, clutter, seed=0, side=50):
    rng = np.random.default_rng(seed)
    flat = rng.uniform(-1, 1, (count, each, 3)) * [1, 1, 0.01]
    axes = np.linalg.qr(rng.normal(size=(count, 3, 3)))[0]
    points = (flat @ axes + rng.uniform(0, side, (count, 1, 3))).reshape(-1, 3)
    return np.vstack([points, rng.uniform(0, side, (clutter, 3))])


def test_small_patches_are_found_in_a_large_cloud():
    found = gr.detect(gr.Plane(), patches(12, 300, 40_000), 0.02, min_inliers=250)
    owners = found.labels[:3600].reshape(12, 300)
    assert len(found) == 12
    assert sorted(np.median(owners, axis=1)) == list(range(12))


def test_a_row_goes_to_its_nearest_instance(backend):
    rng = np.random.default_rng(0)
    x = rng.uniform(-5, 5, 600)
    points = np.c_[x, x * np.repeat([0.1, -0.1], 300) + rng.normal(0, 0.02, 600)]
    found = gr.detect(gr.Line(), points, 0.1, min_inliers=100, backend=backend)
    residuals = np.array([fit.residuals for fit in found])
    assert (residuals <= 0.1).all(axis=0).sum() > 30
    nearest = np.where(residuals.min(axis=0) <= 0.1, residuals.argmin(axis=0), -1)
    np.testing.assert_array_equal(found.labels, nearest)


def test_a_gap_separates_patches_of_one_plane(backend):
    rng = np.random.default_rng(0)
    tiles = [
        rng.uniform([x, 0, 0], [x + 2, 2, 0.01], (n, 3)) for x, n in ((0, 500), (3, 400), (6, 50))
    ]
    points = np.vstack(tiles)
    whole = gr.detect(gr.Plane(), points, 0.02, min_inliers=100, backend=backend)
    assert whole.counts.tolist() == [950]
    apart = gr.detect(gr.Plane(), points, 0.02, min_inliers=100, max_gap=0.6, backend=backend)
    assert apart.labels.tolist() == [0] * 500 + [1] * 400 + [-1] * 50


def test_max_instances_keeps_the_largest():
    rng = np.random.default_rng(0)
    lines = [np.c_[rng.uniform(0, 9, n), np.full(n, y)] for y, n in enumerate((40, 90, 60, 75))]
    found = gr.detect(gr.Line(), np.vstack(lines), 0.01, min_inliers=0.1, max_instances=2)
    assert found.counts.tolist() == [90, 75]


def test_odd_rows_keep_their_places_and_the_data_may_change_later(backend):
    case = planted.plane(share=0.8)
    points = np.vstack([case.data, case.data[:150] + 20 * case.fit("cpu").params.normal])
    labels = twice(case)[1]
    points, labels = (
        np.insert(points + 5e6, [0, 9], [[np.nan], [1e30]], axis=0),
        np.insert(labels, [0, 9], -1),
    )
    found = gr.detect(gr.Plane(), points, "auto", min_inliers=90, quality=labels, backend=backend)
    points[:] = 0
    np.testing.assert_array_equal(found.labels, labels)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(found)).fits[1].inliers, labels == 1)
    assert "2 instances hold" in repr(found)


def test_the_same_seed_gives_the_same_bits(monkeypatch):
    results = []
    for threads in "12":
        monkeypatch.setenv("GPURANSAC_THREADS", threads)
        found = gr.detect(
            gr.Plane(), patches(5, 2000, 60_000), 0.02, min_inliers=1000, backend="cpu"
        )
        results.append([found.labels.tobytes(), *map(planted.bits, found)])
    assert results[0] == results[1]


@pytest.mark.parametrize(
    ("data", "threshold", "reason"),
    [
        ([], 0.1, "too_few_rows"),
        (np.full((90, 2), np.nan), 0.1, "too_few_rows"),
        (np.ones((90, 2)), 0.1, "degenerate"),
        (np.random.default_rng(0).random((300, 2)), 0.001, "too_few_inliers"),
        (np.random.default_rng(0).random((300, 2)), "auto", "no_structure"),
    ],
)
@pytest.mark.parametrize("model", [gr.Line(), planted.ARRAY_LINE], ids=["formulas", "arrays"])
def test_finding_nothing_is_a_result(model, data, threshold, reason):
    found = gr.detect(model, data, threshold, min_inliers=50, max_iterations=500)
    assert (found.ok, found.reason, found.fits) == (False, reason, [])
    assert found.labels.tolist() == [-1] * len(data)
    assert reason in repr(found)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("min_inliers", None),
        ("min_inliers", 1.5),
        ("max_instances", 0),
        ("max_gap", 0),
        ("max_gap", "x"),
    ],
)
def test_a_malformed_call_names_the_argument(name, value):
    with pytest.raises((ValueError, TypeError), match=name):
        gr.detect(gr.Line(), np.eye(2), 1, **{"min_inliers": 2} | {name: value})


@pytest.mark.parametrize("sigmas", [2, 3])
def test_the_tail_of_the_noise_is_no_instance_but_a_small_wall_is(sigmas):
    rng = np.random.default_rng(0)
    floor = np.c_[rng.uniform(0, 10, (100_000, 2)), rng.normal(0, 0.01, 100_000)]
    wall = np.c_[rng.normal(5, 0.003, 120), rng.uniform(0.1, 1, (120, 2))]
    found = gr.detect(gr.Plane(), np.vstack([floor, wall]), 0.01 * sigmas, min_inliers=100)
    assert len(found) == 2
    assert abs(found[0].params.offset) < 1e-3
    assert (found.labels[-120:] == 1).all()


@pytest.mark.parametrize("threshold", [0.15, "auto"])
def test_consecutive_spans_are_not_joined(threshold):
    rng = np.random.default_rng(0)
    along = rng.uniform(0, 60, (10, 200))
    x, z = along + 60 * np.arange(10)[:, None], 600 * np.cosh((along - 30) / 600)
    points = np.c_[x.ravel(), np.zeros(2000), z.ravel()] + rng.normal(0, 0.03, (2000, 3))
    found = gr.detect(gr.Catenary(), points, threshold, min_inliers=50)
    np.testing.assert_allclose([fit.params.a for fit in found], [600] * 10, rtol=0.05)


@pytest.mark.parametrize("threshold", [0.01, "auto"])
def test_parallel_pipes_are_not_joined(threshold):
    rng = np.random.default_rng(0)
    angles, x = rng.uniform(0, np.pi, 5000), np.repeat(np.arange(5) * 0.3, 1000)
    points = np.c_[x + 0.1 * np.cos(angles), rng.uniform(0, 5, 5000), 0.1 * np.sin(angles)]
    found = gr.detect(gr.Cylinder(), rng.normal(points, 0.003), threshold, min_inliers=400)
    np.testing.assert_allclose([fit.params.radius for fit in found], [0.1] * 5, rtol=0.02)


def test_auto_does_not_take_whole_objects_for_noise(backend):
    rng = np.random.default_rng(0)
    balls = [planted.sphere(share=1, seed=x).data + rng.uniform(0, 900, 3) for x in range(4)]
    found = gr.detect(
        gr.Sphere(), np.vstack(balls), "auto", min_inliers=100, max_iterations=999, backend=backend
    )
    np.testing.assert_allclose(
        [fit.params.radius for fit in found], [planted.RADIUS] * 4, rtol=1e-3
    )


def test_max_instances_keeps_the_largest_patch_not_the_fullest_plane():
    rng = np.random.default_rng(0)
    places = [(2000, 0, 0), *[(600, 3 * at, 2) for at in range(6)]]
    points = np.vstack(
        [rng.uniform([x, 0, z], [x + 1, 1, z + 0.005], (n, 3)) for n, x, z in places]
    )
    found = gr.detect(gr.Plane(), points, 0.01, min_inliers=300, max_gap=0.3, max_instances=1)
    assert found.counts.tolist() == [2000]


def test_inliers_at_a_huge_no_data_value_are_another_patch(backend):
    points = np.column_stack([[*range(30), 1e300, -1e300], np.zeros(32)])
    found = gr.detect(planted.ARRAY_LINE, points, 0.1, min_inliers=10, max_gap=2, backend=backend)
    assert found.labels.tolist() == [0] * 30 + [-1, -1]


def test_a_single_match_has_no_neighbours():
    found = gr.detect(gr.Translation(), ([[0, 0]], [[1, 2]]), 1.0, min_inliers=1)
    np.testing.assert_allclose(found[0].params.translation, [1, 2])
