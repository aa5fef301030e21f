"""Data with a known model, and models as a user would write them."""

from typing import NamedTuple

import numpy as np

import gpuransac as gr
from gpuransac.backends import module_of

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


ARRAY_LINE = gr.ArrayModel(sample_size=2, fit=_join, distance=_distance, refit=_refit)
BUILT_IN = [line, plane, homography]


def numbers(params):
    return np.concatenate([np.ravel(part) for part in params])


def bits(fit):
    return (
        fit.reason,
        fit.iterations,
        fit.residuals.tobytes(),
        fit.ok and numbers(fit.params).tobytes(),
    )
