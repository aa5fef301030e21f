"""Data with a known model, and models as a user would write them."""

from typing import NamedTuple

import numpy as np

import gpuransac as gr
from gpuransac.backends import module_of
from gpuransac.models import CatenaryParams
from gpuransac.models.revolved import Revolved
from tests import views

MATRIX = np.array([[1.1, 0.2, 3.0], [-0.1, 0.9, -2.0], [0.01, -0.02, 1.0]])


class Planted(NamedTuple):
    model: gr.Model
    data: object
    threshold: float
    truth: np.ndarray

    def mapped(self, function):
        """The data with a function applied to each of its arrays."""
        is_pair = isinstance(self.data, tuple)
        return tuple(map(function, self.data)) if is_pair else function(self.data)

    def moved(self, shift, scale):
        """The same problem in other coordinates."""
        data, model = self.mapped(lambda array: array * scale + shift), self.model
        if isinstance(model, Revolved) and isinstance(data, tuple):
            data = data[0], self.data[1]
        if cameras := [getattr(model, name) for name in model.per_problem if name[0] == "K"]:
            pixels = np.array([[scale, 0, shift], [0, scale, shift], [0, 0, 1]])
            model = type(model)(*[pixels @ camera for camera in cameras])
        return Planted(model, data, self.threshold * scale, self.truth)

    def fit(self, backend, data=None, **keywords):
        keywords.setdefault("threshold", self.threshold)
        return gr.fit(self.model, self.data if data is None else data, backend=backend, **keywords)


def _offsets(rng, truth, dimension, noise):
    """Inliers within a fifth of the threshold of 0.1, and outliers well beyond it."""
    directions = rng.normal(size=(len(truth), dimension))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    sizes = np.where(truth, noise * rng.random(len(truth)), rng.uniform(0.5, 6, len(truth)))
    return directions * sizes[:, None]


def _truth(rng, rows, share):
    return rng.permutation(rows) < round(rows * share)


def flat(model, span, dimension, rows, share, seed, noise):
    rng = np.random.default_rng(seed)
    truth = _truth(rng, rows, share)
    points = np.c_[rng.uniform(-5, 5, (rows, span)), _offsets(rng, truth, dimension - span, noise)]
    axes = np.linalg.qr(rng.normal(size=(dimension, dimension)))[0]
    return Planted(model, points @ axes + rng.normal(size=dimension), 0.1, truth)


def line(rows=200, share=0.5, seed=0, noise=0.02, dimension=2):
    return flat(gr.Line(), 1, dimension, rows, share, seed, noise)


def plane(rows=200, share=0.5, seed=0, noise=0.02):
    return flat(gr.Plane(), 2, 3, rows, share, seed, noise)


def homography(rows=200, share=0.5, seed=0, noise=0.02, matrix=MATRIX):
    rng = np.random.default_rng(seed)
    truth, x1 = _truth(rng, rows, share), rng.uniform(1, 11, (rows, 2))
    mapped = np.c_[x1, np.ones(rows)] @ matrix.T
    x2 = mapped[:, :2] / mapped[:, 2:] + _offsets(rng, truth, 2, noise)
    return Planted(gr.Homography(), (x1, x2), 0.1, truth)


def _beside(model, points, normals, rng, share, noise):
    """Rows off a shape, along its (rows, directions, D) unit normals, and then moved anywhere."""
    truth = _truth(rng, len(points), share)
    offsets = _offsets(rng, truth, normals.shape[1], noise)
    return Planted(model, points + np.einsum("rn,rnd->rd", offsets, normals) + 2, 0.1, truth)


def _spokes(rng, rows, dimension):
    spokes = rng.normal(size=(rows, dimension))
    return spokes / np.linalg.norm(spokes, axis=1, keepdims=True)


RADIUS = 8.0
AXES = np.array([[2, -2, 1], [1, 2, 2], [-2, -1, 2]]) / 3
"""The last is the planted circle's normal and the planted cylinder's direction."""


def sphere(rows=200, share=0.5, seed=0, noise=0.02, model=gr.Sphere, dimension=3):
    rng = np.random.default_rng(seed)
    spokes = _spokes(rng, rows, dimension)
    return _beside(model(), RADIUS * spokes, spokes[:, None], rng, share, noise)


def circle(*arguments, **keywords):
    return sphere(*arguments, model=gr.Circle, dimension=2, **keywords)


def circle_3d(rows=200, share=0.5, seed=0, noise=0.02):
    rng = np.random.default_rng(seed)
    spokes = _spokes(rng, rows, 2) @ AXES[:2]
    normals = np.stack([spokes, 0 * spokes + AXES[2]], axis=1)
    return _beside(gr.Circle(), RADIUS * spokes, normals, rng, share, noise)


def cylinder_with_normals(rows=200, share=0.5, seed=0, noise=0.02):
    rng = np.random.default_rng(seed)
    spokes = _spokes(rng, rows, 2) @ AXES[:2]
    points = RADIUS * spokes + rng.uniform(-10, 10, (rows, 1)) * AXES[2]
    case = _beside(gr.Cylinder(), points, spokes[:, None], rng, share, noise)
    normals = spokes * rng.choice([-1, 3], (rows, 1)) + rng.normal(0, noise, spokes.shape)
    return case._replace(data=(case.data, normals))


def cylinder(*arguments, **keywords):
    case = cylinder_with_normals(*arguments, **keywords)
    return case._replace(data=case.data[0])


def ellipse(rows=200, share=0.5, seed=0, noise=0.02):
    rng = np.random.default_rng(seed)
    spokes, turn = _spokes(rng, rows, 2), np.array([[0.8, 0.6], [-0.6, 0.8]])
    normals = spokes / [12, RADIUS] @ turn
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    return _beside(gr.Ellipse(), spokes * [12, RADIUS] @ turn, normals[:, None], rng, share, noise)


def _revolved(model, profile, slopes, rng, share, noise):
    """From each row's radius and height, and its normal in those terms; with its normals."""
    spokes = _spokes(rng, len(profile), 2) @ AXES[:2]
    points, normals = (x[:, :1] * spokes + x[:, 1:] * AXES[2] for x in (profile, slopes))
    case = _beside(model, points, normals[:, None], rng, share, noise)
    return case._replace(data=(case.data, rng.normal(normals, noise)))


def cone(rows=200, share=0.5, seed=0, noise=0.02):
    rng = np.random.default_rng(seed)
    profile, slopes = rng.uniform(12, 30, (rows, 1)) * [0.6, 0.8], np.tile([0.8, -0.6], (rows, 1))
    return _revolved(gr.Cone(), profile, slopes, rng, share, noise)


def torus(rows=200, share=0.5, seed=0, noise=0.02):
    rng = np.random.default_rng(seed)
    slopes = _spokes(rng, rows, 2)
    return _revolved(gr.Torus(), [20, 0] + RADIUS * slopes, slopes, rng, share, noise)


WIRE = CatenaryParams(np.zeros(3), np.array([0.8, -0.6, 0]), 30.0, 12.0)


def catenary(rows=200, share=0.5, seed=0, noise=0.02, wire=WIRE, span=(-15, 25)):
    rng = np.random.default_rng(seed)
    s, lean = rng.uniform(*span, (rows, 1)), np.radians(wire.lean)
    left = np.cross([0, 0, 1], wire.direction)
    up = np.sin(lean) * left + [0, 0, np.cos(lean)]
    points = wire.vertex + s * wire.direction + wire.a * (np.cosh(s / wire.a) - 1) * up
    within = (up - np.sinh(s / wire.a) * wire.direction) / np.cosh(s / wire.a)
    normals = np.stack([within, 0 * within + np.cross(up, wire.direction)], axis=1)
    return _beside(gr.Catenary(), points, normals, rng, share, noise)


def linear(rows=200, share=0.5, seed=0, noise=0.02, features=3, targets=1):
    rng = np.random.default_rng(seed)
    truth, X = _truth(rng, rows, share), rng.uniform(-5, 5, (rows, features))
    y = X @ coefficients(features, targets).T + 4 + _offsets(rng, truth, targets, noise)
    return Planted(gr.Linear(), (X, y), 0.1, truth)


def coefficients(features, targets=1):
    return np.cos(np.arange(features * targets)).reshape(targets, features)


def wide_linear(rows=200, share=0.85, seed=0, noise=0.02):
    return linear(rows, share, seed, noise, features=7, targets=2)


def matched(view):
    def plant(rows=200, share=0.5, seed=0, noise=0.02):
        rng, case = np.random.default_rng(seed), view(rows=rows, seed=seed)
        (a, b), truth = (array[0] for array in case.data), _truth(rng, rows, share)
        if isinstance(case.model, gr.Fundamental | gr.RelativePose):
            matrix = views.fundamental(rows=rows, seed=seed).params.reshape(3, 3)
            across = np.c_[a, np.ones(rows)] @ matrix[:2].T
            offsets = across / np.hypot(*across.T)[:, None] * _offsets(rng, truth, 1, noise)
        else:
            offsets = _offsets(rng, truth, a.shape[1], noise)
        offsets[~truth] *= 10
        data = (a + offsets, b) if isinstance(case.model, gr.AbsolutePose) else (a, b + offsets)
        return Planted(case.model, data, 0.1, truth)

    plant.__name__ = view.__name__
    return plant


def array_line(**keywords):
    return line(**keywords)._replace(model=ARRAY_LINE)


def _join(pairs):
    xp = module_of(pairs)
    direction = pairs[:, 1] - pairs[:, 0]
    normal = direction[:, ::-1] * xp.array([-1, 1]) / xp.hypot(*direction.T)[:, None]
    return xp.hstack([normal, -(normal * pairs[:, 0]).sum(axis=1, keepdims=True)])


def _distance(lines, points):
    return abs(lines[:, :1] * points[:, 0] + lines[:, 1:2] * points[:, 1] + lines[:, 2:])


def _refit(points):
    xp, mean = module_of(points), points.mean(axis=0)
    normal = xp.linalg.svd(points - mean, full_matrices=False)[2][1]
    return xp.append(normal, -(normal * mean).sum())


ARRAY_LINE = gr.ArrayModel(
    sample_size=2, fit=_join, distance=_distance, refit=_refit, noise_dimensions=1
)
BUILT_IN = [line, plane, homography]
SHAPES = [circle, circle_3d, sphere, cylinder, cylinder_with_normals, catenary]
MATCHED = [matched(view) for view in views.EVERY_MODEL if view is not views.homography]
EVERY_MODEL = [*BUILT_IN, *SHAPES, ellipse, cone, torus, linear, wide_linear, *MATCHED]


def numbers(params):
    return np.concatenate([np.ravel(part) for part in params])


def bits(fit):
    return (
        fit.reason,
        fit.iterations,
        fit.residuals.tobytes(),
        fit.ok and numbers(fit.params).tobytes(),
    )
