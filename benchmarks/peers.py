"""The other libraries' calls, on the same settings as ours."""

from dataclasses import replace

import numpy as np

from benchmarks.tools import CONFIDENCE, MAX_ITERATIONS, Tool, hyperplane_of_line


def _open3d_plane(scene, seed):
    import open3d

    open3d.utility.random.seed(seed)
    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(scene.data))
    return cloud.segment_plane(scene.threshold, 3, MAX_ITERATIONS, CONFIDENCE)[0]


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
    def call(scene, seed):
        import poselib

        options = {
            "max_reproj_error": scene.threshold,
            "max_epipolar_error": scene.threshold,
            "success_prob": CONFIDENCE,
            "min_iterations": 100,
            "max_iterations": MAX_ITERATIONS,
            "dyn_num_trials_mult": 1,
            "seed": seed,
        }
        cameras = [
            {"model": "PINHOLE", "width": 0, "height": 0, "params": [*K.diagonal()[:2], *K[:2, 2]]}
            for K in scene.cameras
        ]
        name = {"essential": "relative_pose", "pnp": "absolute_pose"}.get(kind, kind)
        found = getattr(poselib, f"estimate_{name}")(*scene.data, *cameras, options)[0]
        return found.Rt if cameras else found

    return Tool("PoseLib", "poselib", call)


def pycolmap_fit(name: str, scene, seed: int) -> dict | None:
    import pycolmap

    options = pycolmap.RANSACOptions(
        max_error=scene.threshold,
        confidence=CONFIDENCE,
        min_num_trials=100,
        max_num_trials=MAX_ITERATIONS,
        dyn_num_trials_multiplier=1,
        random_seed=seed,
    )
    return getattr(pycolmap, f"estimate_{name}_robust")(*scene.data, options)


def _pycolmap_rigid(scene, seed):
    found = pycolmap_fit("rigid3d", scene, seed)
    return found and found["tgt_from_src"].matrix()


def kornia(kind: str) -> Tool:
    def call(scene, seed):
        import torch
        from kornia.geometry.ransac import RANSAC

        torch.manual_seed(seed)
        batch = 2048
        rounds = -(-MAX_ITERATIONS // batch)
        ransac = RANSAC(kind, scene.threshold, batch, rounds, confidence=CONFIDENCE)
        on_device = [torch.as_tensor(x, dtype=torch.float32, device="cuda") for x in scene.data]
        return ransac(*on_device)[0].cpu().numpy()

    return Tool("kornia", "kornia", call)


OPEN3D = Tool("Open3D", "open3d", _open3d_plane, prepare=_finite)
SKIMAGE = Tool("scikit-image", "skimage", _skimage_line)
PYCOLMAP = Tool("pycolmap", "pycolmap", _pycolmap_rigid)
