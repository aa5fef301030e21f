"""The calls of peers that need an older Python. Run as a script, this file answers a parent.

It imports nothing of the project's, and has only the syntax that such a Python reads.
"""

import os
import pickle
import sys
from importlib import import_module
from time import perf_counter

import numpy as np


def open3d_plane(open3d, points, threshold, seed, confidence, cap):
    """The plane, and its inliers' positions."""
    open3d.utility.random.seed(seed)
    cloud = open3d.geometry.PointCloud(open3d.utility.Vector3dVector(points))
    return cloud.segment_plane(threshold, 3, cap, confidence)


def poselib_model(poselib, name, data, cameras, threshold, seed, confidence, cap):
    options = {
        "max_reproj_error": threshold,
        "max_epipolar_error": threshold,
        "success_prob": confidence,
        "min_iterations": 100,
        "max_iterations": cap,
        "dyn_num_trials_mult": 1,
        "seed": seed,
    }
    cameras = [
        {"model": "PINHOLE", "width": 0, "height": 0, "params": [*K.diagonal()[:2], *K[:2, 2]]}
        for K in cameras
    ]
    found = getattr(poselib, f"estimate_{name}")(*data, *cameras, options)[0]
    return np.array(found.Rt) if cameras else found


def pycolmap_transform(pycolmap, name, data, threshold, seed, confidence, cap):
    """The matrix, and the mask of its inliers."""
    options = pycolmap.RANSACOptions(
        max_error=threshold,
        confidence=confidence,
        min_num_trials=100,
        max_num_trials=cap,
        dyn_num_trials_multiplier=1,
        random_seed=seed,
    )
    found = getattr(pycolmap, f"estimate_{name}_robust")(*data, options)
    return (found["tgt_from_src"].matrix(), found["inlier_mask"]) if found else (None, None)


def _serve():
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that what a peer prints is not taken for an answer
    while sys.stdin.buffer.peek(1):
        name, arguments = pickle.load(sys.stdin.buffer)
        peer = import_module(name.partition("_")[0])
        start = perf_counter()
        result = globals()[name](peer, *arguments)
        pickle.dump((result, perf_counter() - start), answers)
        answers.flush()


if __name__ == "__main__":
    _serve()
