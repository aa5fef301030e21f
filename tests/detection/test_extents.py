import pickle

import numpy as np
import pytest

import gpuransac as gr
from gpuransac import models
from gpuransac.extents import extent_of
from tests import planted, scans
from tests.planted import AXES

ORIGIN = np.array([5e5, 4e6, 30])
PLANE = models.PlaneParams(AXES[2], -AXES[2] @ ORIGIN)


def area_vector(mesh):
    a, b, c = mesh.vertices[mesh.faces].swapaxes(0, 1)
    return np.cross(b - a, c - a) / 2


@pytest.mark.parametrize(("rows", "error"), [(1500, 0.08), (200_000, 0.015)])
def test_a_polygon_follows_a_corner_and_leaves_out_holes_and_strays(rows, error):
    rng = np.random.default_rng(0)
    flat = rng.uniform(0, 4, (rows, 2))
    flat = flat[(flat.min(axis=1) < 2) & (abs(flat - 1).max(axis=1) > 0.5)]
    flat = np.vstack([flat, rng.uniform(-20, 20, (rows // 100, 2))])
    extent = extent_of(PLANE, ORIGIN + flat @ AXES[:2])
    assert extent.area == pytest.approx(11, rel=error)
    corners = extent.polygon - ORIGIN
    enclosed = np.cross(corners, np.roll(corners, -1, axis=0)).sum(axis=0) / 2
    assert enclosed @ AXES[2] == pytest.approx(12, rel=error)
    assert len(extent.lines) == 2
    assert (area_vector(extent.mesh) @ AXES[2]).sum() == pytest.approx(extent.area)


def test_a_plane_in_two_pieces_has_the_area_of_both():
    flat = np.random.default_rng(0).uniform(0, [7, 2], (20_000, 2))
    extent = extent_of(PLANE, ORIGIN + flat[abs(flat[:, 0] - 4) > 1] @ AXES[:2])
    assert extent.area == pytest.approx(10, rel=0.03)
    assert np.ptp(extent.polygon @ AXES[0]) == pytest.approx(3, abs=0.05)


def test_points_on_one_line_cover_nothing():
    assert extent_of(PLANE, ORIGIN + np.arange(9)[:, None] * AXES[0]).area == pytest.approx(
        0, abs=1e-6
    )


@pytest.mark.parametrize("arc", [40, 180, 300, 360])
@pytest.mark.parametrize("lines", [None, 24], ids=["scattered", "in scan lines"])
def test_a_cylinder_has_its_ends_and_its_arc(arc, lines):
    rng = np.random.default_rng(0)
    turns = rng.choice(np.linspace(0, 1, lines), 3000) if lines else rng.random(3000)
    angles, heights = np.radians(170 + arc * turns), rng.uniform(-1, 4, 3000)
    heights[:10] = 30
    points = ORIGIN + np.c_[np.cos(angles), np.sin(angles), heights] @ AXES
    extent = extent_of(models.CylinderParams(ORIGIN, AXES[2], 1.0), points)
    np.testing.assert_allclose(extent.ends, ORIGIN + np.outer([-1, 4], AXES[2]), atol=0.02)
    assert (extent.length, extent.arc) == pytest.approx((5, arc), rel=0.01)
    area = np.linalg.norm(area_vector(extent.mesh), axis=1).sum()
    assert area == pytest.approx(5 * np.radians(arc), rel=0.01)


def test_the_extents_of_a_detection_are_those_of_its_shapes():
    points, _ = scans.one_of_each()
    kinds = [gr.Plane(), gr.Sphere(), gr.Cylinder(), gr.Cone(), gr.Torus()]
    found = pickle.loads(pickle.dumps(gr.detect(kinds, points, 0.01, min_inliers=300)))
    extents = {type(fit.model): fit.extent for fit in found}
    assert extents[gr.Plane].area == pytest.approx(4, rel=0.04)
    assert (extents[gr.Sphere].arc, extents[gr.Torus].arc) == pytest.approx((360, 180), abs=3)
    assert (extents[gr.Cone].length, extents[gr.Cone].arc) == pytest.approx((1.12, 360), abs=0.03)
    for fit in found:
        assert fit.distance(fit.extent.mesh.vertices).max() < 1e-9


@pytest.mark.parametrize(
    ("plant", "name", "value"),
    [
        (planted.line, "length", 10),
        (planted.catenary, "length", 30 * (np.sinh(0.5) + np.sinh(25 / 30))),
        (planted.circle, "arc", 360),
        (planted.circle_3d, "arc", 360),
        (planted.ellipse, "arc", 360),
    ],
)
def test_a_curve_has_its_length_or_arc(plant, name, value):
    case = plant(rows=1000, share=0.9)
    [fit] = gr.detect(case.model, case.data, 0.1, min_inliers=500)
    assert getattr(fit.extent, name) == pytest.approx(value, rel=0.01)
    assert fit.distance(fit.extent.lines[0]).max() < 1e-8
