"""How ``threshold="auto"`` compares with a threshold that is set from the known noise."""

from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

import gpuransac as gr
from benchmarks import matching, scenes
from benchmarks.cpu import MATCHING
from benchmarks.limits import median_seconds
from benchmarks.tools import estimate

SHARES = (0.2, 0.5, 0.8)


def _error(model, scene, threshold, seed=0) -> float:
    fit = gr.fit(model(*scene.cameras), scene.data, threshold, seed=seed, backend="cpu")
    return scene.error(estimate(fit)) if fit.ok else np.inf


def generated() -> None:
    families = {
        gr.Line: (partial(scenes.hyperplane, 2), 3 * scenes.NOISE),
        gr.Plane: (partial(scenes.hyperplane, 3), 3 * scenes.NOISE),
        gr.Homography: (partial(matching.generated, "homography"), 3 * matching.PIXEL_NOISE),
    }
    print('\nmean error with "auto" over that at 3 sigmas, in 30 scenes; and ms for one')
    print(f"  {'inliers':22}", *[f"{share:12.0%}" for share in SHARES])
    for (model, (make, threshold)), rows in product(families.items(), (100, 2000)):
        cells = []
        for share in SHARES:
            own = [make(rows, share, seed).shuffled(seed) for seed in range(100, 130)]
            auto, by_hand = (sum(_error(model, x, t) for x in own) for t in ("auto", threshold))
            seconds = median_seconds(partial(_error, model, own[0], "auto"))
            cells.append(f"{auto / by_hand:7.2f}{1e3 * seconds:5.0f}")
        print(f"  {f'{model.__name__}, {rows:,} rows':22}", *cells)


def tables(folder: Path) -> None:
    print("\nRANSACRegressor's defaults on classic tables, at the worst of ten seeds")
    for path in sorted((folder / "regression").glob("*.csv")):
        table = np.loadtxt(path, delimiter=",", skiprows=1)
        X, y, known = table[:, :-2], table[:, -2], table[:, -1] > 0
        flags = ~np.array(
            [gr.RANSACRegressor(random_state=x).fit(X, y).inlier_mask_ for x in range(10)]
        )
        print(
            f"  {path.stem:10} flags {flags[:, known].sum(axis=1).min()} of {known.sum()} known "
            f"outliers, and {flags[:, ~known].sum(axis=1).max()} of {(~known).sum()} other rows"
        )


def matches(folder: Path) -> None:
    print('\nmAA on real matches, over five seeds: with "auto", and with the set\'s threshold')
    for kind, (model, limits) in MATCHING.items():
        runs = list(product(matching.real(folder, kind), range(5)))
        errors = [
            [_error(model, x, t or x.threshold, seed) for x, seed in runs] for t in ("auto", None)
        ]
        accuracy = (np.array(errors)[..., None] <= np.geomspace(*limits, 10)).mean(axis=(1, 2))
        print(f"  {kind:12}", *[f"{value:7.3f}" for value in accuracy])
