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
        case gr.Cone():
            offsets, half_angle = a - params.apex, np.radians(params.half_angle)
            angles = np.arctan2(_from_axis(offsets, params.direction), offsets @ params.direction)
            return norm(offsets, axis=1) * np.sin(np.minimum(abs(angles - half_angle), np.pi / 2))
        case gr.Torus():
            across = _from_axis(a - params.center, params.direction) - params.radius
            return abs(
                np.hypot(across, (a - params.center) @ params.direction) - params.tube_radius
            )
        case gr.Ellipse():
            return _from_ellipse(a, params)
        case gr.Catenary():
            starts = (a - params.vertex) @ params.direction
            return _from_curve(a, params.at, starts, params.a)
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


def _from_ellipse(points, ellipse):
    turn, (a, b) = np.exp(1j * np.radians(ellipse.angle)), ellipse.semi_axes

    def at(angles):
        found = turn * (a * np.cos(angles) + 1j * b * np.sin(angles))
        return ellipse.center + np.stack([found.real, found.imag], axis=-1)

    return _from_curve(points, at, np.zeros(len(points)), np.pi)


def _from_curve(points, at, best, widest):
    """By looking along it, ever more closely."""
    for reach in widest * 0.1 ** np.arange(9):
        places = best[:, None] + np.linspace(-reach, reach, 21)
        gaps = norm(at(places) - points[:, None], axis=2)
        best = places[np.arange(len(best)), gaps.argmin(axis=1)]
    return gaps.min(axis=1)
