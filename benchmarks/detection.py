"""Shapes and detection, on scans and matches with known structure."""

from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

import gpuransac as gr
from benchmarks import child, older_peers
from benchmarks.limits import median_seconds, use_cores
from benchmarks.tools import CONFIDENCE, MAX_ITERATIONS, SETTINGS
from tests import planted, scans

SEEDS = range(10)
_SHAPES = [gr.Plane(), gr.Cylinder()]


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
    with np.load(folder / "clouds" / "osd_learn43.npz") as file:
        cloud, labels = file["points"], file["labels"]
    print("\na table with three cans, at 4 mm, 200 rows and a gap of 15 mm")
    for name, (owners, are_round), seconds in _beside_cgal(cloud, 0.004, 200, 0.015, SEEDS):
        held = [np.bincount(owners[labels == x] + 1)[1:] for x in (1, 20, 30, 40)]
        walls = [x[are_round[: len(x)]].max(initial=0) >= 200 for x in held[1:]]
        print(
            f"  {name:10}{seconds:6.2f} s  {held[0].max() / np.sum(labels == 1):.0%} of the table, "
            f"{sum(walls)} cans, {are_round.sum()} cylinders in all"
        )


def plant(cores: list[int]) -> None:
    print("\nplants of pipes and plates, at 1 cm, 2,000 rows and a gap of 20 cm")
    points, truth = scans.plant(50, 1_000_000, seed=1)
    for name, (owners, are_round), seconds in _beside_cgal(points, 0.01, 2000, 0.2, [0]):
        right = scans.recovered(owners, truth)
        print(
            f"  1M points, {name:10}{seconds:6.1f} s  {right} of 50 right, {len(are_round)} found"
        )
    points, truth = scans.plant(500, 10_000_000, seed=1)
    use_cores(cores[:2])
    for gap in (0.2, None):
        start = child.clock()
        found = gr.detect(_SHAPES, points, 0.01, min_inliers=2000, max_gap=gap, backend="cpu")
        print(
            f"  10M points on two cores, max_gap={gap}: {child.clock() - start:.0f} s, "
            f"{scans.recovered(found.labels, truth)} of 500 right, {len(found)} found"
        )
    use_cores(cores[:1])


def _beside_cgal(points, threshold, least, gap, seeds):
    """For each tool: the last run's labels and which are cylinders, and the median time."""

    def ours(seed):
        settings = {"min_inliers": least, "max_gap": gap, "seed": seed, "backend": "cpu"}
        found = gr.detect(_SHAPES, points, threshold, **settings)
        return found.labels, np.array([isinstance(x.model, gr.Cylinder) for x in found])

    def cgal(seed):
        return child.call(older_peers.CGAL_shapes, points, threshold, least, gap)

    ours(0)
    for name, call in [("gpuransac", ours), *[("CGAL", cgal)] * child.is_installed("CGAL")]:
        times = []
        for seed in seeds:
            start, result = child.clock(), call(seed)
            times.append(child.clock() - start)
        yield name, result, np.median(times)


def instances() -> None:
    print("\npatches of 200 points each")
    for gap, count in product((None, 0.5), (100, 1000)):
        points, truth = scans.patches(count, 200, seed=1)
        detect = partial(gr.detect, gr.Plane(), points, 0.015, min_inliers=100, max_gap=gap)
        right, seconds = scans.recovered(detect().labels, truth), median_seconds(detect, 3)
        print(f"  max_gap={gap}: {right} of {count} in {seconds:.2f} s")


def multimodel(folder: Path) -> None:
    print("\nseveral structures among matches, with 15 inliers")
    for family, model, threshold in (
        ("planes", gr.Homography(), 5),
        ("motions", gr.Fundamental(), 2),
    ):
        scenes = [dict(np.load(x)) for x in sorted(folder.glob(f"multimodel/{family}_*.npz"))]
        errors, start = np.empty((len(scenes), len(SEEDS))), child.clock()
        for (at, scene), seed in product(enumerate(scenes), SEEDS):
            matches = scene["x1"], scene["x2"]
            found = gr.detect(model, matches, threshold, min_inliers=15, seed=seed, backend="cpu")
            errors[at, seed] = scans.mislabelled(found.labels, scene["labels"].astype(int) - 1)
        print(
            f"  {len(scenes)} {family} at {threshold} px: {errors.mean():.1%} mislabelled, "
            f"{errors.mean(axis=1).max():.1%} in the worst pair, "
            f"{1e3 * (child.clock() - start) / errors.size:.0f} ms each"
        )


def ellipses() -> None:
    from skimage.measure import EllipseModel, ransac

    def ours(case, seed):
        return case.fit("cpu", seed=seed, **SETTINGS).params[:2]

    def theirs(case, seed):
        limits = {"max_trials": MAX_ITERATIONS, "stop_probability": CONFIDENCE, "rng": seed}
        found, _ = ransac(case.data, EllipseModel, 5, case.threshold, **limits)
        return found.center, sorted(found.axis_lengths, reverse=True)

    print("\nan ellipse in 100 points, half outliers: ms, and the RMS error of its centre and axes")
    cases = [planted.ellipse(100, seed=seed, noise=0.06) for seed in SEEDS]
    for name, call in ("scikit-image", theirs), ("gpuransac", ours):
        call(cases[0], 0)
        start, found = child.clock(), np.array([*map(call, cases, SEEDS, strict=True)])
        seconds = (child.clock() - start) / len(cases)
        error = np.sqrt(np.mean((found - [[2, 2], [12, planted.RADIUS]]) ** 2))
        print(f"  {name:14}{1e3 * seconds:9.2f}{error:9.5f}")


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


def _time_patches(points: np.ndarray, members: np.ndarray, gap: float | None) -> None:
    def detect():
        return gr.detect(gr.Plane(), points, 0.03, min_inliers=5000, max_gap=gap, backend="cpu")

    found = detect()
    owners = [np.bincount(found.labels[rows] + 1) for rows in members]
    whole = {own.argmax() for own in owners if own[1:].max(initial=0) > 0.9 * own.sum()}
    print(
        f"  max_gap={gap}: {len(whole)} found and {len(found) - len(whole)} spurious, in "
        f"{median_seconds(detect, 3):.2f} s"
    )


def _open3d_seconds(points: np.ndarray) -> float:
    start = child.clock()
    child.call(older_peers.open3d_plane, points, 0.03, 0, 1 - 1e-8, 1000)  # its own confidence
    return child.clock() - start
