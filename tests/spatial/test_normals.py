import numpy as np
import pytest

import gpuransac as gr
from tests import planted


def degrees_off(normals, truth):
    return np.degrees(np.arccos(abs(np.vecdot(normals, truth)).clip(0, 1)))


def ball(rows, noise):
    rng = np.random.default_rng(0)
    spokes = rng.normal(size=(rows, 3))
    spokes /= np.linalg.norm(spokes, axis=1, keepdims=True)
    return spokes * rng.normal(1, noise, (rows, 1)), spokes


def test_normals_are_unit_vectors_that_face_the_viewpoint(backend):
    points, truth = ball(1001, 0.002)
    points[[3, 500]] = [[np.nan], [np.inf]]
    found = gr.estimate_normals(points + 5e6, viewpoint=[5e6] * 3, backend=backend)
    assert np.flatnonzero(np.isnan(found).any(axis=1)).tolist() == [3, 500]
    assert np.nanmax(abs(np.linalg.norm(found, axis=1) - 1)) < 1e-12
    assert np.nanmax(np.vecdot(found, truth)) < -np.cos(np.radians(2))


def test_noise_as_large_as_the_spacing_widens_the_neighbourhoods():
    points, truth = ball(100_000, 0.015)
    errors = degrees_off(gr.estimate_normals(points, backend="cpu"), truth)
    assert np.mean(errors < 12) > 0.97


def rings(rng):
    angles, heights = np.meshgrid(np.linspace(0, np.pi, 100), np.arange(4) * 3)
    return rng.normal(np.dstack([np.cos(angles), np.sin(angles), heights]), 0.01)


@pytest.mark.parametrize(
    "make",
    [
        lambda rng: rng.random((2000, 3)),
        lambda rng: rng.normal(rng.random((2000, 1)) * [1, 2, 3], 1e-4),
        lambda rng: np.ones((100, 3)),
        lambda rng: np.eye(3)[:2],
        rings,
    ],
    ids=["foliage", "wire", "one place", "two points", "scan lines around a pipe"],
)
def test_there_is_no_normal_where_there_is_no_surface(make):
    points = make(np.random.default_rng(0))
    found = gr.estimate_normals(points)
    assert found.shape == points.shape
    assert np.isnan(found).mean() > 0.97


def test_other_points_are_refused_and_none_give_none():
    assert gr.estimate_normals([]).shape == (0, 3)
    with pytest.raises(ValueError, match=r"\(N, 3\)"):
        gr.estimate_normals(np.eye(2))
    with pytest.raises(ValueError, match="viewpoint"):
        gr.estimate_normals(np.eye(3), viewpoint=1)


@pytest.mark.parametrize("call", [gr.fit, gr.detect])
@pytest.mark.parametrize(
    ("model", "keywords", "name"),
    [
        (gr.Plane(), {"normals": "yes"}, "normals"),
        (gr.Plane(), {"normals": np.ones((199, 3))}, "normals"),
        (gr.Plane(), {"normals": 3}, "normals"),
        (gr.Line(), {"normals": np.ones((200, 3))}, "surface"),
        (gr.Plane(), {"max_angle": 0}, "max_angle"),
    ],
)
def test_a_malformed_call_names_the_argument(call, model, keywords, name):
    with pytest.raises((ValueError, TypeError), match=name):
        call(model, planted.plane().data, 0.1, min_inliers=20, **keywords)


def test_given_normals_decide_a_fit(backend):
    points = np.random.default_rng(0).uniform(0, 9, (500, 3))
    points[:300, 2], points[300:, 0] = 0, 0
    normals = np.tile([-4.0, 0, 0], (500, 1))  # so the larger plane is no surface
    normals[-20:] = np.nan
    fits = gr.fit_many(gr.Plane(), [points] * 2, 0.01, normals=[normals] * 2, backend=backend)
    assert all(inliers[300:].all() for inliers in fits.inliers)
    assert gr.fit(gr.Plane(), points, 0.01, normals=normals, max_angle=90).inliers[:300].all()
