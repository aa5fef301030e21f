"""The contests on one core."""

from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path

import gpuransac as gr
from benchmarks import matching, peers, scenes
from benchmarks.contest import Contest
from benchmarks.tools import Tool, ours, ours_at_once, regressor, useless_quality, with_quality

# For each kind of matches: the model, and the limits of mAA.
MATCHING = {
    "homography": (gr.Homography, (0.5, 10)),
    "fundamental": (gr.Fundamental, (0.1, 5)),
    "essential": (gr.RelativePose, (0.05, 5)),
    "pnp": (gr.AbsolutePose, (0.005, 0.25)),
    "rigid": (gr.Rigid, (0.02, 0.2)),
}


def _hyperplanes(dimension: int, rows: int, share: float, count: int) -> Contest:
    model, peer = (gr.Line, peers.SKIMAGE) if dimension == 2 else (gr.Plane, peers.OPEN3D)
    tools = [peer, ours(model, "cpu"), ours(model, "numpy")]
    if count > 1:
        tools.insert(2, ours_at_once(model, "cpu"))
    # Least squares on the true inliers errs by about this many sigmas.
    ideal = (dimension / (share * rows)) ** 0.5
    return Contest(
        f"{model.__name__.lower()}, {rows:,} points, {share:.0%} inliers",
        [scenes.hyperplane(dimension, rows, share, seed) for seed in range(count)],
        (ideal, 30 * ideal),
        tools,
    )


def _regression(rows: int, count: int, features: int = 3, share: float = 0.5) -> Contest:
    trials = {} if features == 3 else {"max_trials": 500}  # no sample is clean, so all are tried
    tools = [
        regressor("scikit-learn", "sklearn.linear_model", **trials),
        *[
            regressor(f"RANSACRegressor {x}", "gpuransac", backend=x, **trials)
            for x in ("cpu", "numpy")
        ],
        regressor(
            'RANSACRegressor cpu, "auto"',
            "gpuransac",
            backend="cpu",
            residual_threshold="auto",
            **trials,
        ),
        *([] if trials else [ours(gr.Linear, "cpu")]),
    ]
    ideal = ((features + 1) / (share * rows)) ** 0.5
    return Contest(
        f"regression, {rows:,} rows, {features} features, {share:.0%} inliers",
        [scenes.regression(rows, share, seed, features) for seed in range(count)],
        (ideal, 30 * ideal),
        tools,
    )


def _real_planes(folder: Path) -> Contest:
    tools = [peers.OPEN3D, ours(gr.Plane, "cpu"), ours(gr.Plane, "numpy")]
    return Contest("planes in real scans", scenes.real_planes(folder), (0.001, 0.2), tools)


def _matching_tools(kind: str) -> list[Tool]:
    model = MATCHING[kind][0]
    others = [peers.PYCOLMAP] if kind == "rigid" else [peers.opencv(kind), peers.poselib(kind)]
    return [*others, ours(model, "cpu"), ours_at_once(model, "cpu")]


def _real_matches(kind: str, folder: Path) -> Contest:
    model, limits = MATCHING[kind]
    guided = [ours_at_once(model, "cpu", quality) for quality in (with_quality, useless_quality)]
    return Contest(kind, matching.real(folder, kind), limits, _matching_tools(kind) + guided)


def _generated_matches(kind: str) -> Contest:
    sizes = product((100, 500, 3000), (0.3, 0.5, 0.8))
    pairs = [matching.generated(kind, *size, seed) for seed, size in enumerate(sizes)]
    low, high = MATCHING[kind][1]
    return Contest(f"{kind}, generated", pairs, (low / 10, high / 10), _matching_tools(kind))


GENERATED: dict[str, Callable[[], Contest]] = {
    "line-1k": lambda: _hyperplanes(2, 1000, 0.3, 20),
    "line-1m": lambda: _hyperplanes(2, 1_000_000, 0.3, 1),
    "plane-1k": lambda: _hyperplanes(3, 1000, 0.2, 20),
    "plane-1m": lambda: _hyperplanes(3, 1_000_000, 0.2, 1),
    "regression-1k": lambda: _regression(1000, 10),
    "regression-1m": lambda: _regression(1_000_000, 1),
    "regression-wide": lambda: _regression(5000, 1, features=200, share=0.8),
    **{f"{kind}-generated": partial(_generated_matches, kind) for kind in MATCHING},
}
REAL: dict[str, Callable[[Path], Contest]] = {
    "planes": _real_planes,
    **{kind: partial(_real_matches, kind) for kind in MATCHING},
}
