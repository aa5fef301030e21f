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


def _poselib_options(threshold, seed, confidence, cap):
    return {
        "max_reproj_error": threshold,
        "max_epipolar_error": threshold,
        "success_prob": confidence,
        "min_iterations": 100,
        "max_iterations": cap,
        "dyn_num_trials_mult": 1,
        "seed": seed,
    }


def poselib_shared_focal(poselib, data, principal_point, *settings):
    options = _poselib_options(*settings)
    found = poselib.estimate_shared_focal_relative_pose(*data, principal_point, options)[0]
    return np.array(found.pose.Rt)


def poselib_model(poselib, name, data, cameras, *settings):
    options = _poselib_options(*settings)
    cameras = [
        {"model": "PINHOLE", "width": 0, "height": 0, "params": [*K.diagonal()[:2], *K[:2, 2]]}
        for K in cameras
    ]
    found = getattr(poselib, f"estimate_{name}")(*data, *cameras, options)[0]
    return np.array(found.Rt) if cameras else found


def _colmap_options(pycolmap, threshold, seed, confidence, cap):
    return pycolmap.RANSACOptions(
        max_error=threshold,
        confidence=confidence,
        min_num_trials=100,
        max_num_trials=cap,
        dyn_num_trials_multiplier=1,
        random_seed=seed,
    )


def _colmap_camera(pycolmap, model, K, focals):
    width, height = (round(2 * x) for x in K[:2, 2])
    return pycolmap.Camera(model=model, width=width, height=height, params=[*focals, *K[:2, 2]])


def pycolmap_two_views(pycolmap, data, cameras, *settings):
    first, second = (_colmap_camera(pycolmap, "PINHOLE", K, K.diagonal()[:2]) for K in cameras)
    first.has_prior_focal_length = second.has_prior_focal_length = True
    options = pycolmap.TwoViewGeometryOptions(compute_relative_pose=True)
    options.ransac = _colmap_options(pycolmap, *settings)
    matches = np.arange(len(data[0]), dtype=np.uint32).repeat(2).reshape(-1, 2)
    found = pycolmap.estimate_two_view_geometry(first, data[0], second, data[1], matches, options)
    return found.cam2_from_cam1 and found.cam2_from_cam1.matrix()


def pycolmap_focal_pose(pycolmap, data, K, *settings):
    """From COLMAP's own first guess at the focal length."""
    camera = _colmap_camera(pycolmap, "SIMPLE_PINHOLE", K, [2.4 * K[:2, 2].max()])
    search = pycolmap.AbsolutePoseEstimationOptions(estimate_focal_length=True)
    search.ransac = _colmap_options(pycolmap, *settings)
    polish = pycolmap.AbsolutePoseRefinementOptions(refine_focal_length=True)
    found = pycolmap.estimate_and_refine_absolute_pose(*data, camera, search, polish)
    return found and found["cam_from_world"].matrix()


def pycolmap_transform(pycolmap, name, data, *settings):
    """The matrix, and the mask of its inliers."""
    options = _colmap_options(pycolmap, *settings)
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
