"""Host data on cuda and on cpu. Where cuda becomes the quicker, "auto" should take the device."""

from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

import gpuransac as gr
from benchmarks.limits import median_seconds
from gpuransac.forest import prune
from gpuransac.powerline import survey
from tests import corridors, planted, scans, views

BACKENDS = ("cuda", "cpu")
SIZES = (10_000, 30_000, 100_000, 300_000, 1_000_000, 3_000_000, 10_000_000)
_ROWS_A_PROBLEM = 1000
_POINTS_A_SPAN = 33_000


def one_fit(plant, rows: int) -> Callable:
    return plant(rows=rows, share=0.5).fit


def many_fits(plant, rows: int) -> Callable:
    count = rows // _ROWS_A_PROBLEM
    case = plant(rows=count * _ROWS_A_PROBLEM, share=0.5)
    stacked = case.mapped(lambda array: array.reshape(count, _ROWS_A_PROBLEM, -1))
    return partial(gr.fit_many, case.model, stacked, case.threshold)


def detecting(rows: int) -> Callable:
    points, _ = scans.patches(20, rows // 40, clutter=rows // 2)
    return partial(gr.detect, gr.Plane(), points, 0.015, min_inliers=rows // 200)


def normals(rows: int) -> Callable:
    return partial(gr.estimate_normals, scans.patches(20, rows // 20)[0])


def surveying(rows: int) -> Callable:
    return partial(survey, corridors.corridor(max(rows // _POINTS_A_SPAN, 1)).points)


def pruning(rows: int) -> Callable:
    X, y = make_classification(rows, n_informative=8, n_classes=4, random_state=0)
    forest = RandomForestClassifier(100, max_samples=min(rows, 5000), n_jobs=-1, random_state=0)
    return partial(prune, forest.fit(X.astype(np.float32), y), X, y, 16, refit=None)


_MODELS = planted.plane, planted.cylinder, planted.homography, planted.matched(views.relative_pose)
WORKS = {
    **{f"fit {x.__name__}": (partial(one_fit, x), 10_000_000) for x in _MODELS},
    **{f"fit_many {x.__name__}": (partial(many_fits, x), 3_000_000) for x in _MODELS},
    "detect 20 planes": (detecting, 3_000_000),
    "estimate_normals": (normals, 3_000_000),
    "survey": (surveying, 1_000_000),
    "prune 100 trees": (pruning, 300_000),
}
"""What makes each call for so many rows, and the most rows to try."""


def crossover(scale: float, names: tuple[str, ...] = tuple(WORKS)) -> None:
    sizes = {size: max(round(size * scale), 2000) for size in SIZES}
    print(f"\n{'ms on cuda / cpu':26}", *[f"{rows:>16,}" for rows in sizes.values()])
    for name in names:
        make, most = WORKS[name]
        print(f"  {name:24}", *[_cell(make(sizes[x])) for x in SIZES if x <= most], flush=True)


def _cell(call: Callable) -> str:
    cuda, cpu = (1e3 * median_seconds(partial(call, backend=x), 3) for x in BACKENDS)
    return f"{cuda:7.1f} /{cpu:7.1f}"
