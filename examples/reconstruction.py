"""From the matches among several views to their poses and a point cloud, in points.xyz."""

from itertools import combinations

import numpy as np

import gpuransac as gr

CAMERA = gr.Camera([[900, 0, 640], [0, 900, 480], [0, 0, 1]], distortion=(-0.2, 0.05, 0, 0))
VIEWS, THRESHOLD = 6, 1.0


def photographed(rng):
    """Stands in for a matcher: each view's keypoints, and for each pair its matches' indices."""
    scene, keypoints = rng.uniform(-3, 3, (1500, 3)), []
    for angle in np.linspace(0, 1, VIEWS):  # a walk around the scene
        cos, sin = np.cos(angle), np.sin(angle)
        seen = scene @ [[cos, 0, -sin], [0, 1, 0], [sin, 0, cos]] + [0, angle, 10]
        keypoints.append(rng.normal(CAMERA.project(seen), 0.3))
    matches = {}
    for pair in combinations(range(VIEWS), 2):
        own = rng.choice(len(scene), 400, replace=False)
        matches[pair] = own, np.append(own[:250], rng.choice(len(scene), 150))
    return keypoints, matches


def reconstruct(keypoints, matches):
    """Each view's rotation and centre, and a point for each of its keypoints or else NaN."""
    pixels = {(a, b): (keypoints[a][i], keypoints[b][j]) for (a, b), (i, j) in matches.items()}
    verified = gr.verify_pairs(list(pixels.values()), THRESHOLD, cameras=CAMERA)
    pairs = {views: x for views, x in zip(matches, verified, strict=True) if x.kind == "general"}
    points = [np.full((len(own), 3), np.nan) for own in keypoints]

    # The best pair sets the world: its first camera is the origin, and its baseline the unit.
    first, second = max(pairs, key=lambda views: pairs[views].n_inliers)
    rotation, translation = pairs[first, second].fit.params
    poses = {first: (np.eye(3), np.zeros(3)), second: (rotation, -rotation.T @ translation)}
    while True:
        for a, b in [views for views in pairs if set(views) <= poses.keys()]:
            pair, (rotation, center) = pairs.pop((a, b)), poses[a]
            local = pair.fit.triangulate(pixels[a, b], min_parallax=2)
            world = np.linalg.norm(poses[b][1] - center) * local @ rotation + center
            for view, own in zip((a, b), matches[a, b], strict=True):
                is_new = pair.inliers & np.isnan(points[view][own, 0])
                points[view][own[is_new]] = world[is_new]

        # Every other view is sought at once, among the points that its matches lead to.
        waiting = sorted({view for views in pairs for view in views} - poses.keys())
        problems = [
            (keypoints[view], known_points(view, pairs, matches, points)) for view in waiting
        ]
        fits = gr.fit_many(gr.AbsolutePose(CAMERA), problems, 3 * THRESHOLD)
        if not fits.ok.any():
            return poses, points
        best = fits.n_inliers.argmax()
        poses[waiting[best]] = fits[best].params.rotation, fits[best].params.center


def known_points(view, pairs, matches, points):
    found = points[view].copy()
    for views, pair in pairs.items():
        if view in views:
            side = views.index(view)
            theirs = points[views[1 - side]][matches[views][1 - side]]
            is_known = pair.inliers & np.isfinite(theirs[:, 0])
            found[matches[views][side][is_known]] = theirs[is_known]
    return found


poses, points = reconstruct(*photographed(np.random.default_rng(0)))
cloud = np.unique(np.concatenate([own[np.isfinite(own[:, 0])] for own in points]), axis=0)
np.savetxt("points.xyz", cloud)
print(f"{len(poses)} of {VIEWS} views, and {len(cloud):,} points")
for view, (_, center) in sorted(poses.items()):
    print(f"view {view} is at {center.round(2) + 0}")
