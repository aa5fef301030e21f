"""The other libraries' calls, on the same settings as ours."""

from dataclasses import replace

import numpy as np

from benchmarks import child, older_peers
from benchmarks.tools import CONFIDENCE, MAX_ITERATIONS, Tool, hyperplane_of_line

_LIMITS = CONFIDENCE, MAX_ITERATIONS


def open3d_fit(scene, seed: int) -> tuple:
    return child.call(older_peers.open3d_plane, scene.data, scene.threshold, seed, *_LIMITS)


def pycolmap_fit(name: str, scene, seed: int) -> tuple:
    settings = scene.threshold, seed, *_LIMITS
    return child.call(older_peers.pycolmap_transform, name, scene.data, *settings)


def _finite(scene):
    return replace(scene, data=scene.data[np.isfinite(scene.data).all(axis=1)])


def _skimage_line(scene, seed):
    from skimage.measure import LineModelND, ransac

    limits = {"max_trials": MAX_ITERATIONS, "stop_probability": CONFIDENCE}
    line, _ = ransac(scene.data, LineModelND, 2, scene.threshold, rng=seed, **limits)
    return hyperplane_of_line(line.origin, line.direction)


def opencv(kind: str) -> Tool:
    def call(scene, seed):
        import cv2

        (a, b), fast, threshold = scene.data, cv2.USAC_FAST, scene.threshold
        limits = {"maxIters": MAX_ITERATIONS, "confidence": CONFIDENCE}
        if kind == "homography":
            return cv2.findHomography(a, b, fast, threshold, **limits)[0]
        if kind == "fundamental":
            return cv2.findFundamentalMat(a, b, fast, threshold, **limits)[0]
        if kind == "essential":
            camera = scene.cameras[0]  # the benchmark's pairs have one camera each
            found = cv2.findEssentialMat(a, b, camera, fast, CONFIDENCE, threshold, MAX_ITERATIONS)
            if found[0] is None:
                return None
            return np.column_stack(cv2.recoverPose(found[0], a, b, camera, mask=found[1])[1:3])
        limits = MAX_ITERATIONS, threshold, CONFIDENCE
        ok, turn, shift, _ = cv2.solvePnPRansac(
            b, a, scene.cameras[0], None, None, None, False, *limits, flags=fast
        )
        return np.column_stack([cv2.Rodrigues(turn)[0], shift]) if ok else None

    return Tool("OpenCV USAC_FAST", "cv2", call)


def poselib(kind: str) -> Tool:
    name = {"essential": "relative_pose", "pnp": "absolute_pose"}.get(kind, kind)

    def call(scene, seed):
        settings = scene.threshold, seed, *_LIMITS
        return child.call(older_peers.poselib_model, name, scene.data, scene.cameras, *settings)

    return Tool("PoseLib", "poselib", call)


def kornia(kind: str) -> Tool:
    def call(scene, seed):
        import torch
        from kornia.geometry.ransac import RANSAC

        torch.manual_seed(seed)
        ransac = RANSAC(kind, scene.threshold, confidence=CONFIDENCE, max_samples=MAX_ITERATIONS)
        on_device = [torch.as_tensor(x, dtype=torch.float32, device="cuda") for x in scene.data]
        return ransac(*on_device)[0].cpu().numpy()

    return Tool("kornia", "kornia", call)


OPEN3D = Tool("Open3D", "open3d", lambda *x: open3d_fit(*x)[0], prepare=_finite)
SKIMAGE = Tool("scikit-image", "skimage", _skimage_line)
PYCOLMAP = Tool("pycolmap", "pycolmap", lambda *x: pycolmap_fit("rigid3d", *x)[0])
