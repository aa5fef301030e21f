"""Matches with known geometry, as stacks of problems."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

import gpuransac as gr

K = np.array([[800.0, 0, 320], [0, 790, 240], [0, 0, 1]])
OTHER_K = np.array([[500.0, 2, 400], [0, 520, 300], [0, 0, 1]])


class Views(NamedTuple):
    model: gr.Model
    data: tuple
    """Two (problems, rows, columns) arrays, without noise."""
    params: np.ndarray
    """The true parameters of each problem, flat and canonical."""

    def spoiled(self, share=0.5, noise=0.1, seed=0):
        """The first problem, with outliers in its later rows; and which rows are inliers."""
        rng, (a, b) = np.random.default_rng(seed), (array[0].copy() for array in self.data)
        measured = a if isinstance(self.model, gr.AbsolutePose) else b
        truth = np.arange(len(a)) < share * len(a)
        measured += rng.normal(0, noise, measured.shape)
        measured[~truth] += rng.uniform(-150, 150, measured[~truth].shape)
        return (a, b), truth


def flat(*parts):
    return np.concatenate([np.reshape(part, (len(part), -1)) for part in parts], axis=1)


def pixels(points, camera=K):
    mapped = points @ camera.T
    return mapped[..., :2] / mapped[..., 2:]


def two_views(rng, points, translation, outliers, noise=0.4):
    """Matches whose first rows are outliers."""
    turned = Rotation.from_rotvec(rng.normal(0, 0.05, 3)).apply(points)
    x1, x2 = (pixels(x) + rng.normal(0, noise, (len(x), 2)) for x in (points, turned + translation))
    x2[:outliers] = rng.uniform(x2.min(0), x2.max(0), (outliers, 2))
    return x1, x2


def room(rng, rows, on_wall=0):
    points = rng.uniform([-2, -1.5, 4], [2, 1.5, 9], (rows, 3))
    points[:on_wall, 2] = 8 + points[:on_wall, :2] @ rng.uniform(-0.4, 0.4, 2)
    return points


def pair(kind, seed=0, rows=300):
    """Noisy matches of one of the kinds that `verify_pairs` tells apart, with 40% outliers."""
    rng = np.random.default_rng(seed)
    points = room(rng, rows, on_wall=rows * (kind == "planar"))
    shift = directions(rng, 1)[0] * (kind != "rotation")
    return two_views(rng, points, shift, rows if kind == "none" else round(0.4 * rows))


def directions(rng, count):
    return Rotation.random(count, rng=rng).apply([1, 0, 0])


def _scene(problems, rows, seed, baseline=1.0, on_wall=0.0):
    rng = np.random.default_rng(seed)
    points = rng.uniform([-3, -2, 6], [3, 2, 11], (problems, rows, 3))
    wall = points[:, : round(on_wall * rows)]
    wall[..., 2] = 11 + 0.3 * wall[..., 0]
    rotations = Rotation.from_rotvec(rng.normal(0, 0.12, (problems, 3))).as_matrix()
    shifts = rng.normal(size=(problems, 3))
    shifts /= np.linalg.norm(shifts, axis=1, keepdims=True)
    return points, points @ rotations.mT + baseline * shifts[:, None], rotations, shifts


def relative_pose(problems=1, rows=200, seed=0, baseline=1.0):
    first, second, rotations, shifts = _scene(problems, rows, seed, baseline)
    data = pixels(first), pixels(second, OTHER_K)
    return Views(gr.RelativePose(K, OTHER_K), data, flat(rotations, shifts))


def fundamental(problems=1, rows=200, seed=0, on_wall=0.0):
    first, second, rotations, shifts = _scene(problems, rows, seed, on_wall=on_wall)
    essentials = np.cross(shifts[..., None], rotations, axis=1)
    entries = flat(np.linalg.inv(OTHER_K).T @ essentials @ np.linalg.inv(K))
    entries /= np.take_along_axis(entries, abs(entries).argmax(axis=1)[:, None], axis=1)
    entries /= np.linalg.norm(entries, axis=1, keepdims=True)
    return Views(gr.Fundamental(), (pixels(first), pixels(second, OTHER_K)), entries)


def absolute_pose(problems=1, rows=200, seed=0):
    _, seen, _, shifts = _scene(problems, rows, seed)
    rotations = Rotation.random(problems, seed).as_matrix()
    world = (seen - shifts[:, None]) @ rotations
    return Views(gr.AbsolutePose(K), (pixels(seen), world), flat(rotations, shifts))


def _transform(model, dimension):
    def views(problems=1, rows=200, seed=0):
        rng = np.random.default_rng(seed)
        turns = rng.normal(size=(problems, 3)) * ([0, 0, 2] if dimension == 2 else 2)
        linear = Rotation.from_rotvec(turns).as_matrix()[:, :dimension, :dimension]
        if model is not gr.Rigid:
            linear *= rng.uniform(0.5, 2, (problems, 1, 1))
        if model in (gr.Affine, gr.Homography):
            linear += rng.uniform(-0.1, 0.1, linear.shape)
        matrices = np.tile(np.eye(dimension + 1), (problems, 1, 1))
        matrices[:, :-1, :-1], matrices[:, :-1, -1] = linear, rng.normal(0, 50, linear.shape[:2])
        if model is gr.Homography:
            matrices[:, -1, :-1] = rng.uniform(-5e-4, 5e-4, (problems, 2))
        sources = rng.uniform(0, 500, (problems, rows, dimension))
        mapped = sources @ matrices[:, :, :-1].mT + matrices[:, None, :, -1]
        return Views(model(), (sources, mapped[..., :-1] / mapped[..., -1:]), flat(matrices))

    views.__name__ = f"{model.__name__.lower()}_{dimension}d"
    return views


homography, rigid = _transform(gr.Homography, 2), _transform(gr.Rigid, 3)
AFFINE = [
    _transform(model, size) for model in (gr.Affine, gr.Similarity, gr.Rigid) for size in (2, 3)
]
EVERY_MODEL = [*AFFINE, homography, fundamental, relative_pose, absolute_pose]
