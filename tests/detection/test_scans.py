import numpy as np
import pytest

import gpuransac as gr
from gpuransac.detection.kinds import Kind
from tests import scans

pytestmark = pytest.mark.slow

SHAPES = [gr.Plane(), gr.Sphere(), gr.Cylinder(), gr.Cone(), gr.Torus()]


class Bowl(gr.Model):
    """A user's surface, which says nothing of normals."""

    sample_size = 2

    def solve(self, p, q):
        steepness = (q[2] - p[2]) / (q[:2] @ q[:2] - p[:2] @ p[:2])
        return [(steepness, p[2] - steepness * (p[:2] @ p[:2]))]

    def residual(self, params, point):
        return point[2] - params[0] * (point[:2] @ point[:2]) - params[1]


def sheet(height, rows=20_000, seed=0):
    rng = np.random.default_rng(seed)
    x, y = rng.uniform(-5, 5, (2, rows))
    return np.c_[x, y, rng.normal(height(x, y), 0.003)]


def kinds_of(found):
    return [type(fit.model) for fit in found]


@pytest.mark.parametrize("models", [SHAPES, SHAPES[::-1]], ids=["simplest first", "last"])
def test_each_shape_gets_its_own_kind(models):
    points, truth = scans.one_of_each()
    found = gr.detect(models, points, 0.01, min_inliers=300)
    assert scans.mislabelled(found.labels, truth) < 0.01
    owners = scans.overlaps(found.labels, truth)[1:, 1:].argmax(axis=0)
    assert [kinds_of(found)[at] for at in owners] == [type(x) for x in SHAPES]
    assert "Torus, " in repr(found)


def test_pipes_and_plates_come_apart(backend):
    points, truth = scans.plant(4, 4000)
    found = gr.detect(SHAPES[:3:2], points, 0.01, min_inliers=200, backend=backend)
    assert (scans.recovered(found.labels, truth, 0.97), len(found)) == (4, 4)
    assert kinds_of(found).count(gr.Cylinder) == 2
    for number, fit in enumerate(found):
        assert fit.inliers[found.labels == number].all()


def test_flat_ground_is_no_huge_cylinder():
    points, truth = scans.plant(4, 4000)
    found = gr.detect(gr.Cylinder(), points, 0.01, min_inliers=200)
    assert (len(found), set(truth[found.labels >= 0]) - {-1}) == (2, {1, 3})
    found = gr.detect(gr.Cylinder(), points[truth == 0], 0.01, min_inliers=200)
    assert (found.reason, "flat" in found.message) == ("too_few_inliers", True)


def test_a_users_surface_competes_and_has_normals():
    bowl = sheet(lambda x, y: 0.05 * (x * x + y * y), 5000)
    points = np.vstack([bowl, sheet(lambda x, y: 0 * x - 2, 4000)])
    found = gr.detect([Bowl(), gr.Plane()], points, 0.01, min_inliers=300)
    assert kinds_of(found)[0] is Bowl
    assert found[0].params == pytest.approx([0.05, 0], abs=1e-3)
    assert not gr.detect(Bowl(), bowl, 0.01, min_inliers=300, normals=0 * bowl + [1, 0, 0]).ok


def test_a_slice_through_a_ceiling_is_no_wall():
    wall = sheet(lambda x, y: 0 * x, 3000)[:, ::-1] * [1, 1, 0.2] - [5, 0, 1]
    points = np.vstack([sheet(lambda x, y: 0 * x, 60_000) * [1, 0.2, 1], wall])
    walls = gr.Plane(axis=(0, 0, 1), angle=90)
    keywords = {"min_inliers": 500, "max_false_alarms": None, "max_instances": 3}
    assert len(gr.detect(walls, points, 0.02, normals=None, **keywords)) == 3
    assert np.abs([x.params.normal for x in gr.detect(walls, points, 0.02, **keywords)]).round(
        2
    ).tolist() == [[1, 0, 0]]


def test_rows_at_edges_keep_their_labels():
    rng = np.random.default_rng(0)
    faces = rng.random((6, 1500, 3))
    for at, face in enumerate(faces):
        face[:, at % 3] = at // 3
    points, truth = scans.shuffled(rng, rng.normal(faces, 0.002), np.empty((0, 3)))
    found = gr.detect(SHAPES[:3], points, 0.01, min_inliers=200)
    assert kinds_of(found) == [gr.Plane] * 6
    assert (found.labels >= 0).all()
    assert scans.mislabelled(found.labels, truth) < 0.015


def test_scan_lines_that_are_far_apart_do_as_well_as_by_distance():
    rng, x = np.random.default_rng(0), np.linspace(0, 8, 600)
    floor = np.vstack([np.c_[x, 0 * x + y, 0 * x] for y in (1, 3, 5, 7)])
    wall = np.vstack([np.c_[x, 0 * x, 0 * x + z] for z in (0.8, 2.1, 3.7)])
    points, truth = scans.shuffled(
        rng, [rng.normal(x, 0.003) for x in (floor, wall)], x[:0, None] * [1, 1, 1]
    )
    np.testing.assert_array_equal(
        gr.detect(gr.Plane(), points, 0.015, min_inliers=1500).labels, truth
    )


@pytest.mark.parametrize("models", [SHAPES[:1], SHAPES[:3]], ids=["planes", "curved too"])
def test_a_warped_ceiling_is_one_plane_with_its_own_threshold(models):
    points = sheet(lambda x, y: 0.03 * np.cos(0.5 * x) * np.cos(0.4 * y))
    found = gr.detect(models, points, 0.01, min_inliers=200)
    assert kinds_of(found) == [gr.Plane]
    assert found.counts[0] > 0.95 * len(points)
    assert found.threshold < found[0].threshold < 0.05
    assert found[0].inliers[found.labels == 0].all()


@pytest.mark.parametrize("seed", range(8))
def test_a_ceiling_whose_pieces_barely_overlap_is_one_plane_too(seed):
    points = sheet(lambda x, y: 0.04 * np.cos(0.5 * x) * np.cos(0.4 * y), 10_000, seed)
    assert len(gr.detect(gr.Plane(), points, 0.01, min_inliers=100, seed=seed)) == 1


@pytest.mark.parametrize("seed", [16, 18, 28])
def test_lines_are_no_thin_ellipses_or_huge_circles(seed):
    rng = np.random.default_rng(seed)
    segments = [
        a + (b - a) * rng.random((100, 1)) + rng.normal(0, 0.02, (100, 2))
        for a, b in (rng.uniform(0, 20, (2, 2)) for _ in range(8))
    ]
    points, _ = scans.shuffled(rng, segments, rng.uniform(0, 20, (1000, 2)))
    models = [gr.Line(), gr.Circle(), gr.Ellipse()]
    assert kinds_of(gr.detect(models, points, 0.06, min_inliers=50, seed=seed)) == 8 * [gr.Line]


@pytest.mark.parametrize(
    "height",
    [lambda x, y: 0.03 * (x > 0), lambda x, y: 0.05 * abs(x)],
    ids=["a low step", "a shallow roof"],
)
def test_two_surfaces_are_no_warp(height):
    found = gr.detect(gr.Plane(), sheet(height), 0.01, min_inliers=200)
    assert [fit.threshold for fit in found] == [0.01, 0.01]


def test_many_like_instances_in_a_row_are_all_found():
    points, truth = scans.spans(120, 100)
    found = gr.detect(gr.Catenary(), points, 0.15, min_inliers=40)
    assert (scans.recovered(found.labels, truth), len(found)) == (120, 120)


def test_the_work_on_an_instance_does_not_grow_with_the_scene(monkeypatch):
    measured, table = [], Kind.table
    monkeypatch.setattr(Kind, "table", lambda *x: measured.append(len(x[1])) or table(*x))
    totals = []
    for count in (50, 200):
        points, truth = scans.patches(count, 200)
        found = gr.detect(gr.Plane(), points, 0.015, min_inliers=100, max_gap=0.5)
        assert scans.recovered(found.labels, truth) == count
        totals.append(sum(measured) - sum(totals))
    assert totals[1] < 6 * totals[0]


@pytest.mark.parametrize(("model", "depth"), [(gr.Fundamental(), 1), (gr.Homography(), 0)])
def test_objects_among_matches_are_told_apart(backend, model, depth):
    matches, truth = scans.motions(3, 80, 120, depth)
    found = gr.detect(model, matches, 2.5, min_inliers=25, max_iterations=2000, backend=backend)
    assert scans.mislabelled(found.labels, truth) < 0.012


def test_one_motion_in_two_clusters_is_one_instance():
    (x1, x2), _ = scans.motions(1, 400, 0, 1)
    is_aside = abs(x1[:, 0] - np.median(x1[:, 0])) > 40
    found = gr.detect(gr.Fundamental(), (x1[is_aside], x2[is_aside]), 2.0, min_inliers=25)
    assert found.counts.tolist() == [is_aside.sum()]


@pytest.mark.parametrize(
    ("models", "cause"), [([], "empty"), ([gr.Plane(), gr.Homography()], "Homography")]
)
def test_models_that_cannot_compete_are_refused(models, cause):
    with pytest.raises(ValueError, match=cause):
        gr.detect(models, np.eye(3), 1, min_inliers=3)
