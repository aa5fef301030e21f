"""For each planted case, the quickest other library: from the case and a seed to its inliers."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from benchmarks.peers import open3d_fit, pycolmap_fit
from benchmarks.tools import CONFIDENCE, MAX_ITERATIONS
from tests.planted import Planted


class Rival(NamedTuple):
    name: str
    module: str
    inliers: Callable[[Planted, int], np.ndarray | None]
    """A mask, or the inliers' positions."""


def _skimage(name: str, size: int, case: Planted, seed: int):
    from skimage import measure

    limits = {"max_trials": MAX_ITERATIONS, "stop_probability": CONFIDENCE, "rng": seed}
    return measure.ransac(case.data, getattr(measure, name), size, case.threshold, **limits)[1]


def _open3d(case: Planted, seed: int):
    return open3d_fit(case, seed)[1]


def _pyransac3d(name: str, size: int, case: Planted, seed: int):
    """It has no stopping rule, so it is told the iterations that the true inliers need."""
    import pyransac3d

    needed = np.log(1 - CONFIDENCE) / np.log1p(-(case.truth.mean() ** size))
    points = case.data[0] if isinstance(case.data, tuple) else case.data
    shape = getattr(pyransac3d, name)()
    return shape.fit(points, case.threshold, min(int(needed) + 1, MAX_ITERATIONS))[-1]


def _sklearn(case: Planted, seed: int):
    from sklearn.linear_model import RANSACRegressor

    limits = {"max_trials": MAX_ITERATIONS, "stop_probability": CONFIDENCE, "random_state": seed}
    return RANSACRegressor(residual_threshold=case.threshold, **limits).fit(*case.data).inlier_mask_


def _opencv(name: str, case: Planted, seed: int):
    import cv2

    (a, b), fast, threshold = case.data, cv2.USAC_FAST, case.threshold
    limits = {"maxIters": MAX_ITERATIONS, "confidence": CONFIDENCE}
    match name:
        case "homography":
            found = cv2.findHomography(a, b, fast, threshold, **limits)[1]
        case "fundamental":
            found = cv2.findFundamentalMat(a, b, fast, threshold, **limits)[1]
        case "affine_2d":
            found = cv2.estimateAffine2D(a, b, None, fast, threshold, **limits)[1]
        case "similarity_2d":
            found = cv2.estimateAffinePartial2D(a, b, None, cv2.RANSAC, threshold, **limits)[1]
        case "affine_3d":  # its cap is fixed at 1,000
            found = cv2.estimateAffine3D(a, b, None, None, threshold, CONFIDENCE)[2]
        case "relative_pose":
            first, second = case.model.K1, case.model.K2  # it takes one camera, or no limit
            a = cv2.perspectiveTransform(a[None], second @ np.linalg.inv(first))[0]
            limits = CONFIDENCE, threshold, MAX_ITERATIONS
            essential, found = cv2.findEssentialMat(a, b, second, fast, *limits)
            if essential is not None:
                cv2.recoverPose(essential, a, b, second, mask=found.copy())
        case "absolute_pose":
            guess, limits = (None, None, None, False), (MAX_ITERATIONS, threshold, CONFIDENCE)
            return cv2.solvePnPRansac(b, a, case.model.K, *guess, *limits, flags=fast)[3]
    return None if found is None else found > 0


def _pycolmap(name: str, case: Planted, seed: int):
    return pycolmap_fit(name, case, seed)[1]


_IN_OPENCV = "homography fundamental affine_2d similarity_2d affine_3d relative_pose absolute_pose"
RIVALS = {
    "line": Rival("scikit-image", "skimage", partial(_skimage, "LineModelND", 2)),
    "circle": Rival("scikit-image", "skimage", partial(_skimage, "CircleModel", 3)),
    "plane": Rival("Open3D", "open3d", _open3d),
    "circle_3d": Rival("pyRANSAC-3D", "pyransac3d", partial(_pyransac3d, "Circle", 3)),
    "sphere": Rival("pyRANSAC-3D", "pyransac3d", partial(_pyransac3d, "Sphere", 4)),
    "cylinder": Rival("pyRANSAC-3D", "pyransac3d", partial(_pyransac3d, "Cylinder", 3)),
    "linear": Rival("scikit-learn", "sklearn.linear_model", _sklearn),
    "wide_linear": Rival("scikit-learn", "sklearn.linear_model", _sklearn),
    "rigid_3d": Rival("pycolmap", "pycolmap", partial(_pycolmap, "rigid3d")),
    "similarity_3d": Rival("pycolmap", "pycolmap", partial(_pycolmap, "sim3d")),
    **{name: Rival("OpenCV", "cv2", partial(_opencv, name)) for name in _IN_OPENCV.split()},
}
