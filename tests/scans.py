"""Scenes of many instances, with each row's true label or -1."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.transform import Rotation


def turned(rng, count):
    return np.linalg.qr(rng.normal(size=(count, 3, 3)))[0]


def shuffled(rng, parts, clutter):
    labels = np.repeat([*range(len(parts)), -1], [*map(len, parts), len(clutter)])
    order = rng.permutation(len(labels))
    return np.vstack([*parts, clutter])[order], labels[order]


def patches(count, each, clutter=0, seed=0, noise=0.005):
    """Squares of side 2, as far apart whatever their number."""
    rng, side = np.random.default_rng(seed), 10 * count ** (1 / 3)
    flat = np.dstack([rng.uniform(-1, 1, (count, each, 2)), rng.normal(0, noise, (count, each))])
    placed = flat @ turned(rng, count) + rng.uniform(0, side, (count, 1, 3))
    return shuffled(rng, placed, rng.uniform(0, side, (clutter, 3)))


def plant(shapes, rows, seed=0, noise=0.003):
    """A floor, and a pipe or a plate in each bay above it. Odd labels are pipes; 2% is clutter."""
    rng, across = np.random.default_rng(seed), int(np.ceil(np.sqrt(shapes / 3)))
    sizes = rng.uniform(0.3, 1.7, shapes - 1)
    counts = (0.78 * rows * sizes / sizes.sum()).astype(int)
    parts = [rng.uniform(0, 5 * across, (rows // 5, 3)) * [1, 1, 0]]
    for at, (count, axes) in enumerate(zip(counts, turned(rng, shapes), strict=False)):
        along, around = rng.uniform(-1, 1, (2, count))
        if at % 2:
            own = np.c_[along * rng.uniform(0.5, 1.8), around * rng.uniform(0.4, 1.2), 0 * along]
        else:
            radius, angles = rng.uniform(0.05, 0.5), around * np.pi * rng.uniform(0.5, 1)
            own = np.c_[radius * np.cos(angles), radius * np.sin(angles), along * rng.uniform(1, 2)]
        bay = np.array(np.unravel_index(at, (3, across, across))[::-1])
        parts.append(own @ axes + 5 * bay + 2.5)
    for part in parts:
        part += rng.normal(0, noise, part.shape)
    clutter = rng.uniform(0, [5 * across, 5 * across, 15], (rows - sum(map(len, parts)), 3))
    return shuffled(rng, parts, clutter)


def spans(count, each=200, seed=0):
    """One wire, over so many spans of 60 m."""
    rng = np.random.default_rng(seed)
    along = rng.uniform(0, 60, (count, each))
    x, z = along + 60 * np.arange(count)[:, None], 600 * np.cosh((along - 30) / 600)
    return shuffled(rng, rng.normal(np.dstack([x, 0 * x, z]), 0.03), np.empty((0, 3)))


def overlaps(found, truth):
    """(1 + instances, 1 + structures) counts of rows, with those that have no label first."""
    shape = found.max() + 2, truth.max() + 2
    places = np.ravel_multi_index((found + 1, truth + 1), shape)
    return np.bincount(places, minlength=shape[0] * shape[1]).reshape(shape)


def recovered(found, truth, share=0.8):
    """How many structures have an instance that holds this share of them, and little else."""
    table = overlaps(found, truth)
    is_whole = table[1:, 1:] > share * table[:, 1:].sum(axis=0)
    return int((is_whole & (table[1:, 1:] > table[1:].sum(axis=1, keepdims=True) / 2)).sum())


def mislabelled(found, truth):
    """Under the best matching of instances to structures. Outliers match only outliers."""
    table = overlaps(found, truth)
    agreed = table[1:, 1:][linear_sum_assignment(table[1:, 1:], maximize=True)].sum()
    return 1 - (table[0, 0] + agreed) / len(truth)


def one_of_each(each=2000, seed=0, noise=0.003):
    """A plane, a sphere, a cylinder, a cone and half a torus, among clutter."""
    rng = np.random.default_rng(seed)
    (u, v), w = rng.uniform(0, 2 * np.pi, (2, each)), rng.uniform(-1, 1, each)
    ring, tube, slant = np.c_[np.cos(u), np.sin(u)], 1 + 0.3 * np.cos(v), np.sqrt(0.52 + 0.48 * w)
    parts = [
        np.c_[u / np.pi - 1, w, 0 * w],
        0.7 * np.c_[ring * np.sqrt(1 - w * w)[:, None], w],
        np.c_[0.4 * ring, w],
        np.c_[0.7 * ring, 0 * w + 1.4] * slant[:, None],
        np.c_[tube * np.cos(u / 2), tube * np.sin(u / 2), 0.3 * np.sin(v)],
    ]
    placed = np.array(parts) @ turned(rng, 5) + np.arange(5)[:, None, None] * [3, 0, 0]
    return shuffled(rng, rng.normal(placed, noise), rng.uniform(-2, [14, 2, 2], (each // 2, 3)))


def motions(count, each, clutter, depth, seed=0):
    """Matches of objects that move apart, which are flat if they have no `depth`."""
    rng, parts = np.random.default_rng(seed), []
    for at in range(count):
        turns = Rotation.from_rotvec(rng.normal(0, 0.25, (2, 3)))
        own = turns[0].apply(rng.uniform(-0.6, 0.6, (each, 3)) * [1, 1, depth])
        place = np.array([1.5 * at - 0.75 * (count - 1), 0, 5])
        views = own + place, turns[1].apply(own) + rng.normal(place, 0.5)
        parts.append(rng.normal(np.hstack([600 * x[:, :2] / x[:, 2:] for x in views]), 0.5))
    rows, labels = shuffled(rng, parts, rng.uniform(-300, 300, (clutter, 4)))
    return (rows[:, :2], rows[:, 2:]), labels
