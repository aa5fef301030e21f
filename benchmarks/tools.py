"""Each library's public call, from host arrays to an estimate, on equal settings."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from typing import Any

import numpy as np

import gpuransac as gr

CONFIDENCE = 0.999
MAX_ITERATIONS = 10_000
SETTINGS = {"confidence": CONFIDENCE, "max_iterations": MAX_ITERATIONS}


@dataclass(frozen=True)
class Tool:
    name: str
    module: str
    call: Callable[[Any, Any, int], Any]
    """(data, threshold, seed) to an estimate or None; lists of each, if `takes_many`."""
    takes_many: bool = False
    prepare: Callable[[Any], Any] = lambda data: data
    """What the tool needs done to the data first, which is not timed."""

    @property
    def is_installed(self) -> bool:
        return find_spec(self.module) is not None


def ours(model: gr.Model, backend: str) -> Tool:
    def call(data, threshold, seed):
        return estimate(gr.fit(model, data, threshold, seed=seed, backend=backend, **SETTINGS))

    return Tool(f"gpuransac {backend}", "gpuransac", call)


def ours_at_once(model: gr.Model, backend: str) -> Tool:
    def call(problems, thresholds, seed):
        fits = gr.fit_many(model, problems, thresholds, seed=seed, backend=backend, **SETTINGS)
        return [estimate(fit) for fit in fits]

    return Tool(f"gpuransac {backend} fit_many", "gpuransac", call, takes_many=True)


def estimate(fit: gr.Fit) -> np.ndarray | None:
    if not fit.ok:
        return None
    if isinstance(fit.model, gr.Line):
        return _line(*fit.params)
    return np.append(*fit.params) if isinstance(fit.model, gr.Plane) else fit.params.matrix


def _line(point, direction):
    normal = np.array([-direction[1], direction[0]])
    return np.append(normal, -normal @ point)


def _open3d_plane(points, threshold, seed):
    import open3d

    open3d.utility.random.seed(seed)
    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))
    return cloud.segment_plane(threshold, 3, MAX_ITERATIONS, CONFIDENCE)[0]


def _skimage_line(points, threshold, seed):
    from skimage.measure import LineModelND, ransac

    limits = {"max_trials": MAX_ITERATIONS, "stop_probability": CONFIDENCE}
    line, _ = ransac(points, LineModelND, 2, threshold, rng=seed, **limits)
    return _line(line.origin, line.direction)


def _opencv_homography(matches, threshold, seed):
    import cv2

    limits = {"maxIters": MAX_ITERATIONS, "confidence": CONFIDENCE}
    return cv2.findHomography(*matches, cv2.USAC_FAST, threshold, **limits)[0]


def _poselib_homography(matches, threshold, seed):
    import poselib

    options = {
        "max_reproj_error": threshold,
        "success_prob": CONFIDENCE,
        "min_iterations": 100,
        "max_iterations": MAX_ITERATIONS,
        "dyn_num_trials_mult": 1,
        "seed": seed,
    }
    return poselib.estimate_homography(*matches, options)[0]


def _kornia_homography(matches, threshold, seed):
    import torch
    from kornia.geometry.ransac import RANSAC

    torch.manual_seed(seed)
    batch = 2048
    rounds = -(-MAX_ITERATIONS // batch)
    ransac = RANSAC("homography", threshold, batch, rounds, confidence=CONFIDENCE)
    on_device = [torch.as_tensor(x, dtype=torch.float32, device="cuda") for x in matches]
    return ransac(*on_device)[0].cpu().numpy()


def _finite(points):
    return points[np.isfinite(points).all(axis=1)]


OPEN3D = Tool("Open3D", "open3d", _open3d_plane, prepare=_finite)
SKIMAGE = Tool("scikit-image", "skimage", _skimage_line)
OPENCV = Tool("OpenCV USAC_FAST", "cv2", _opencv_homography)
POSELIB = Tool("PoseLib", "poselib", _poselib_homography)
KORNIA = Tool("kornia", "kornia", _kornia_homography)
