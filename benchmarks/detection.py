"""Shapes and detection, on scans and matches with known structure."""

from pathlib import Path

import numpy as np
from scipy.optimize import linear_sum_assignment

import gpuransac as gr
from benchmarks import child, older_peers
from benchmarks.limits import median_seconds

SEEDS = range(10)


def wires(folder: Path) -> None:
    points = np.loadtxt(folder / "clouds" / "powerline_span.xyz")

    def detect(seed=0):
        return gr.detect(gr.Catenary(), points, 0.8, min_inliers=50, seed=seed, backend="cpu")

    runs = [detect(seed) for seed in SEEDS]
    sags = [fit.params.sag(points[runs[0].labels == at]) for at, fit in enumerate(runs[0])]
    counts, seconds = sorted({len(run) for run in runs}), median_seconds(detect)
    print(f"\nwires: {counts} found in {1e3 * seconds:.0f} ms")
    print(f"  at least {min(np.mean(run.labels >= 0) for run in runs):.1%} of the points labelled")
    print(f"  sags of {min(sags):.1f} to {max(sags):.1f} m")


def cans(folder: Path) -> None:
    """Also how well other radii fit."""
    with np.load(folder / "clouds" / "osd_learn43.npz") as file:
        cloud, labels = file["points"], file["labels"]
    up = gr.fit(gr.Plane(), cloud, 0.005).params.normal
    print("\ncans, at 5 mm and without normals")
    for label in (20, 40):
        points = cloud[labels == label]
        fits = [gr.fit(gr.Cylinder(), points, 0.005, seed=seed) for seed in SEEDS]
        radii = [100 * fit.params.radius for fit in fits]
        tilt = max(np.degrees(np.arccos(abs(fit.params.direction @ up))) for fit in fits)
        print(
            f"  {label}: radius {min(radii):.2f} to {max(radii):.2f} cm, at least "
            f"{min(fit.inliers.mean() for fit in fits):.1%} held, {tilt:.1f} degrees from upright"
        )
        print(f"    {'radius, cm':12}{'held':>8}{'RMS of those, mm':>18}")
        for radius in np.round(radii[0], 1) + np.array([-1.2, -0.8, -0.4, 0, 0.4]):
            fit = gr.fit(gr.Cylinder(radius=radius / 100), points, 0.005, min_iterations=2000)
            rms = 1e3 * np.sqrt(np.mean(fit.residuals[fit.inliers] ** 2))
            print(f"    {radius:<12.1f}{fit.inliers.mean():8.1%}{rms:18.2f}")


def facades(folder: Path) -> None:
    scenes = [dict(np.load(path)) for path in sorted(folder.glob("multimodel/planes_*.npz"))]

    def detect(scene, seed=0):
        matches = scene["x1"], scene["x2"]
        return gr.detect(gr.Homography(), matches, 3.0, min_inliers=15, seed=seed, backend="cpu")

    errors = [[_mislabelled(detect(x, seed).labels, x["labels"]) for x in scenes] for seed in SEEDS]
    seconds = median_seconds(lambda: [detect(scene) for scene in scenes]) / len(scenes)
    print(f"\nfacades: {len(scenes)} scenes at 3 px and 15 inliers, {1e3 * seconds:.0f} ms each")
    print(f"  {np.mean(errors):.1%} mislabelled; in the worst, {np.mean(errors, axis=0).max():.1%}")


def _mislabelled(found: np.ndarray, truth: np.ndarray) -> float:
    """Under the best matching of instances to structures. Outliers match only outliers."""
    table = np.zeros((found.max() + 2, truth.max() + 1))
    np.add.at(table, (found + 1, truth), 1)
    agreed = table[1:, 1:][linear_sum_assignment(table[1:, 1:], maximize=True)].sum()
    return 1 - (table[0, 0] + agreed) / len(truth)


def patches() -> None:
    print("\n20 patches of 5 m, with 2% of 1M points each, in a cube of 50 m")
    for seed in range(3):
        rng = np.random.default_rng(seed)
        flat = np.dstack(
            [rng.uniform(-2.5, 2.5, (20, 20_000, 2)), rng.normal(0, 0.01, (20, 20_000))]
        )
        placed = flat @ np.linalg.qr(rng.normal(size=(20, 3, 3)))[0] + rng.uniform(
            4, 46, (20, 1, 3)
        )
        order = rng.permutation(1_000_000)
        points = np.vstack([*placed, rng.uniform(0, 50, (600_000, 3))])[order]
        for gap in (None, 0.3):
            _time_patches(points, np.argsort(order)[:400_000].reshape(20, -1), gap)
        if child.is_installed("open3d"):
            print(f"  one plane by Open3D, in 1,000 iterations: {_open3d_seconds(points):.2f} s")


def _time_patches(points: np.ndarray, planted: np.ndarray, gap: float | None) -> None:
    def detect():
        return gr.detect(gr.Plane(), points, 0.03, min_inliers=5000, max_gap=gap, backend="cpu")

    found = detect()
    owners = [np.bincount(found.labels[rows] + 1) for rows in planted]
    whole = {own.argmax() for own in owners if own[1:].max(initial=0) > 0.9 * own.sum()}
    print(
        f"  max_gap={gap}: {len(whole)} found and {len(found) - len(whole)} spurious, in "
        f"{median_seconds(detect, 3):.2f} s"
    )


def _open3d_seconds(points: np.ndarray) -> float:
    start = child.clock()
    child.call(older_peers.open3d_plane, points, 0.03, 0, 1 - 1e-8, 1000)  # its own confidence
    return child.clock() - start
