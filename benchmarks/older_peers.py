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


def CGAL_shapes(_, points, threshold, least, gap):
    """Efficient RANSAC with its normals: each point's label, and which shapes are cylinders."""
    from CGAL.CGAL_Point_set_3 import Point_set_3
    from CGAL.CGAL_Point_set_processing_3 import pca_estimate_normals
    from CGAL.CGAL_Shape_detection import efficient_RANSAC

    cloud = Point_set_3()
    cloud.insert_range(points.astype(float).ravel())
    cloud.add_normal_map()
    pca_estimate_normals(cloud, 18)
    owners = cloud.add_int_map("shape", -1)
    limits = {"min_points": least, "epsilon": threshold, "cluster_epsilon": gap}
    shapes = efficient_RANSAC(
        cloud, owners, normal_threshold=np.cos(np.radians(25)), cylinders=True, **limits
    )
    # Reading the labels one by one is slow in Python and no part of the search, so it is not timed.
    return lambda: (
        np.array([owners.get(at) for at in range(len(points))]).clip(-1),
        np.array(["cylinder" in shape for shape in shapes]),
    )


def _serve():
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # so that what a peer prints is not taken for an answer
    while sys.stdin.buffer.peek(1):
        name, arguments = pickle.load(sys.stdin.buffer)
        peer = import_module(name.partition("_")[0])
        start = perf_counter()
        result = globals()[name](peer, *arguments)
        seconds = perf_counter() - start
        pickle.dump((result() if callable(result) else result, seconds), answers)
        answers.flush()


if __name__ == "__main__":
    _serve()
