"""Each model's distance in plain NumPy, from the parameters that users are given."""

import numpy as np
from numpy.linalg import inv, norm

import gpuransac as gr


def distance(model, params, data):
    a, b = data if isinstance(data, tuple) else (data, None)
    match model:
        case gr.Line():
            return _from_axis(a - params.point, params.direction)
        case gr.Plane():
            return abs(a @ params.normal + params.offset)
        case gr.Circle() if a.shape[1] == 3:
            across = _from_axis(a - params.center, params.normal) - params.radius
            return np.hypot(across, (a - params.center) @ params.normal)
        case gr.Circle() | gr.Sphere():
            return abs(norm(a - params.center, axis=1) - params.radius)
        case gr.Cylinder():
            return abs(_from_axis(a - params.point, params.direction) - params.radius)
        case gr.Catenary():
            return _from_wire(a, params)
        case gr.Linear():
            return norm(a @ params.coef.T + params.intercept - b, axis=1)
        case gr.Fundamental():
            return _sampson(params.matrix, a, b)
        case gr.RelativePose():
            essential = np.cross(params.translation, params.rotation.T).T
            return _sampson(inv(model.K2).T @ essential @ inv(model.K1), a, b)
        case gr.AbsolutePose():
            seen = (b @ params.rotation.T + params.translation) @ model.K.T
            return np.where(seen[:, 2] < 0, np.inf, norm(_flattened(seen) - a, axis=1))
    return norm(_flattened(_lifted(a) @ params.matrix.T) - b, axis=1)


def _lifted(points):
    return np.column_stack([points, np.ones(len(points))])


def _flattened(points):
    return points[:, :-1] / points[:, -1:]


def _from_axis(offsets, direction):
    return norm(offsets - np.outer(offsets @ direction, direction), axis=1)


def _sampson(matrix, x1, x2):
    lines2, lines1 = _lifted(x1) @ matrix.T, _lifted(x2) @ matrix
    slopes = norm(np.hstack([lines1[:, :2], lines2[:, :2]]), axis=1)
    return abs((lines2 * _lifted(x2)).sum(axis=1)) / slopes


def _from_wire(points, wire):
    """By looking along the wire, ever more closely."""
    best = (points - wire.vertex) @ wire.direction
    for reach in wire.a * 0.1 ** np.arange(9):
        places = best[:, None] + np.linspace(-reach, reach, 21)
        gaps = norm(wire.at(places) - points[:, None], axis=2)
        best = places[np.arange(len(best)), gaps.argmin(axis=1)]
    return gaps.min(axis=1)
