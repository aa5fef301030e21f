"""Telling the homography of a camera that only turned from that of a plane.

It is then ``K R inv(K)``. An unknown K is fitted too, as one that is usual: with pixels that are
about square, and a principal point near the middle of the matches.
"""

from typing import Any

import numpy as np
lazy from scipy.spatial.transform import Rotation

from gpuransac.backends import Array
from gpuransac.models import RelativePose, TransformParams
from gpuransac.models.lenses import Lens
from gpuransac.models.options import for_problem
from gpuransac.pairs.planes import Planes
from gpuransac.ransac import Fits

_FOCALS = 0.5, 12.0  # in half widths of the matches; a longer lens could as well have slid
_USUAL_FOCAL = 2.5
_PRIORS = np.array([3.0, 0.3, 0.3, 0.02])  # of the logarithm of that, the centre, and the aspect
_STEPS, _NUDGE = 20, 1e-6
_MOST_COUNTED = 200  # inliers; beyond them, a real lens is what limits the fit
_NOISE = 1 / 3.5  # of a homography's threshold
_LARGEST_COST = 25.0  # as a chi-square


def are_rotations(fits: Fits, planes: Planes) -> Array:
    """By how far the best rotation takes some inliers from where the homography does."""
    matrices = np.array([x.params.matrix for x in planes.fits])
    counts, thresholds = np.array([(x.n_inliers, x.threshold) for x in planes.fits]).T
    weights = np.sqrt(counts.clip(max=_MOST_COUNTED) / planes.inliers.shape[1])
    weights = (weights / (_NOISE * thresholds))[:, None, None]
    if not isinstance(fits.model, RelativePose):
        sources = planes.inliers
        return _cost_of_unknown_camera(sources, _mapped(matrices, sources), weights) < _LARGEST_COST

    cameras = for_problem(fits.model, planes.members)
    sources = _undistorted(planes.inliers, cameras)
    first, second = _rays(sources, cameras.K1), _rays(_mapped(matrices, sources), cameras.K2)
    misses = (first @ _nearest_rotation(second.mT @ first).mT - second) * cameras.K2[..., :1, :1]
    has_stayed = (fits.params.translation[planes.members] == 0).all(axis=1)
    return has_stayed | (((misses * weights) ** 2).sum(axis=(1, 2)) < _LARGEST_COST)


def _undistorted(pixels: Array, cameras: Any) -> Array:
    if cameras.lens1 is None:
        return pixels
    each = (for_problem(cameras, at) for at in range(len(pixels)))
    return np.array(
        [
            Lens(x.K1, x.lens1[0]).undistorted(own.T)[0].T
            for x, own in zip(each, pixels, strict=True)
        ]
    )


def _rays(pixels: Array, camera: Array) -> Array:
    rays = np.append(pixels, np.ones_like(pixels[..., :1]), -1) @ np.linalg.inv(camera).mT
    return rays / np.linalg.norm(rays, axis=-1, keepdims=True)


@np.errstate(all="ignore")
def _cost_of_unknown_camera(sources: Array, targets: Array, weights: Array) -> Array:
    """By Levenberg and Marquardt's method, over a rotation vector and the four numbers of K."""
    both = np.concatenate([sources, targets], axis=1)
    low, high = both.min(axis=1, keepdims=True), both.max(axis=1, keepdims=True)
    middle, half = (low + high) / 2, (high - low).max(axis=2, keepdims=True) / 2
    sources, targets, weights = (sources - middle) / half, (targets - middle) / half, weights * half

    def residuals(numbers: Array) -> Array:
        misses = (_mapped(_turn(numbers), sources) - targets) * weights
        return np.concatenate(
            [misses.reshape(*numbers.shape[:-1], -1), numbers[..., 3:] / _PRIORS], -1
        )

    numbers, damping = np.zeros((len(sources), 7)), np.full((len(sources), 1, 1), 1e-3)
    first, second = (_rays(x, np.diag([_USUAL_FOCAL, _USUAL_FOCAL, 1])) for x in (sources, targets))
    numbers[:, :3] = Rotation.from_matrix(_nearest_rotation(second.mT @ first)).as_rotvec()
    for _ in range(_STEPS):
        here, *nudged = residuals(numbers + _NUDGE * np.eye(8, 7, -1)[:, None])
        slopes = np.nan_to_num((np.stack(nudged, axis=1) - here[:, None]) / _NUDGE)
        normal = slopes @ slopes.mT
        normal += damping * normal * np.eye(7) + 1e-9 * np.eye(7)
        tried = numbers - np.linalg.solve(normal, slopes @ np.nan_to_num(here)[..., None])[..., 0]
        tried[:, 3] = tried[:, 3].clip(*np.log(np.divide(_FOCALS, _USUAL_FOCAL)))
        is_better = (residuals(tried) ** 2).sum(axis=1) < (here**2).sum(axis=1)
        numbers[is_better] = tried[is_better]
        damping *= np.where(is_better, 0.1, 30)[:, None, None]
    return (residuals(numbers) ** 2).sum(axis=1)


def _turn(numbers: Array) -> Array:
    camera = np.tile(np.eye(3), (*numbers.shape[:-1], 1, 1))
    focal = _USUAL_FOCAL * np.exp(numbers[..., 3])
    camera[..., 0, 0], camera[..., 1, 1] = focal, focal * np.exp(numbers[..., 6])
    camera[..., :2, 2] = numbers[..., 4:6]
    return camera @ Rotation.from_rotvec(numbers[..., :3]).as_matrix() @ np.linalg.inv(camera)


def _nearest_rotation(matrices: Array) -> Array:
    left, _, right = np.linalg.svd(matrices)
    left[..., 2] *= np.linalg.det(left @ right)[:, None]
    return left @ right


def _mapped(matrices: Array, points: Array) -> Array:
    return TransformParams(matrices).transform(points)
