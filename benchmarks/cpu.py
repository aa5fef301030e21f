"""The contests on one core."""

from collections.abc import Callable
from pathlib import Path

import gpuransac as gr
from benchmarks import scenes
from benchmarks.contest import Contest
from benchmarks.tools import OPEN3D, OPENCV, POSELIB, SKIMAGE, ours, ours_at_once


def _hyperplanes(dimension: int, rows: int, share: float, count: int) -> Contest:
    model, peer = (gr.Line(), SKIMAGE) if dimension == 2 else (gr.Plane(), OPEN3D)
    tools = [peer, ours(model, "cpu"), ours(model, "numpy")]
    if count > 1:
        tools.insert(2, ours_at_once(model, "cpu"))
    # Least squares on the true inliers errs by about this many sigmas.
    ideal = (dimension / (share * rows)) ** 0.5
    return Contest(
        f"{type(model).__name__.lower()}, {rows:,} points, {share:.0%} inliers",
        [scenes.hyperplane(dimension, rows, share, seed) for seed in range(count)],
        (ideal, 30 * ideal),
        tools,
    )


def _real_planes(folder: Path) -> Contest:
    tools = [OPEN3D, ours(gr.Plane(), "cpu"), ours(gr.Plane(), "numpy")]
    return Contest("planes in real scans", scenes.real_planes(folder), (0.001, 0.2), tools)


def _real_homographies(folder: Path) -> Contest:
    model = gr.Homography()
    tools = [OPENCV, POSELIB, ours(model, "cpu"), ours_at_once(model, "cpu")]
    return Contest("real homographies", scenes.real_homographies(folder), (0.5, 10), tools)


GENERATED: dict[str, Callable[[], Contest]] = {
    "line-1k": lambda: _hyperplanes(2, 1000, 0.3, 20),
    "line-1m": lambda: _hyperplanes(2, 1_000_000, 0.3, 1),
    "plane-1k": lambda: _hyperplanes(3, 1000, 0.2, 20),
    "plane-1m": lambda: _hyperplanes(3, 1_000_000, 0.2, 1),
}
REAL: dict[str, Callable[[Path], Contest]] = {
    "planes": _real_planes,
    "homography": _real_homographies,
}
