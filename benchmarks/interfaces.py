"""`detect`, the estimators and the command at every size, beside what users would write instead."""

import json
import os
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier

import gpuransac as gr
from benchmarks.rivals import Rival
from benchmarks.surface import PLANTS, cases, overlap, ready, rows_of
from benchmarks.tools import CONFIDENCE, MAX_ITERATIONS, SETTINGS
from benchmarks.trial import ABSENT, Trial, print_heads, print_row, trial, whole_process
from tests.planted import Planted

_INSTANCES = 3
_MOST_FOREST_ROWS = 5000
_SCRIPT = f"""
import sys, pandas
from skimage.measure import LineModelND, ransac
limits = dict(max_trials={MAX_ITERATIONS}, stop_probability={CONFIDENCE}, rng=0)
mask = ransac(pandas.read_csv(sys.argv[1]).to_numpy(), LineModelND, 2, 0.1, **limits)[1]
print('{{"n_inliers": %d}}' % mask.sum())
"""


def detections(sizes: tuple[int, ...]) -> None:
    for name in ("line", "plane", "affine_2d"):
        rival, plant = ready(name), partial(_several, PLANTS[name])
        print_heads(f"detect {name}", f"{rival.name} loop" if rival else "", "cpu", "numpy")
        for backend in ("cpu", "numpy"):
            _detected(plant(rows=10_000, share=0.5, seed=0, noise=0.06), backend, 0)
        for label, case in cases(plant, sizes):
            judge = partial(_mean_overlap, case.truth)
            theirs = trial(partial(_one_by_one, rival, case), judge) if rival else ABSENT
            ours = [trial(partial(_detected, case, backend), judge) for backend in ("cpu", "numpy")]
            print_row(label, theirs, *ours)


def _several(plant, rows: int, seed: int, **keywords) -> Planted:
    """Its truth is each row's instance, counted from 1."""
    parts = [plant(rows=rows // _INSTANCES, seed=seed + at, **keywords) for at in range(_INSTANCES)]
    is_pair = isinstance(parts[0].data, tuple)
    joined = np.concatenate([part.data for part in parts], axis=int(is_pair))
    truth = np.concatenate([part.truth * (1 + at) for at, part in enumerate(parts)])
    case = parts[0]._replace(data=tuple(joined) if is_pair else joined, truth=truth)
    return rows_of(case, np.random.default_rng(seed).permutation(len(truth)))


def _detected(case: Planted, backend: str, seed: int) -> list[np.ndarray]:
    least = max(np.count_nonzero(case.truth) * 3 // (4 * _INSTANCES), 4)
    settings = {"min_inliers": least, "max_instances": _INSTANCES, "seed": seed, **SETTINGS}
    labels = gr.detect(case.model, case.data, case.threshold, backend=backend, **settings).labels
    return [labels == number for number in range(_INSTANCES)]


def _one_by_one(rival: Rival, case: Planted, seed: int) -> list[np.ndarray]:
    left, found = np.arange(len(case.truth)), []
    for _ in range(_INSTANCES):
        if (inliers := rival.inliers(rows_of(case, left), seed)) is not None:
            found.append(left[np.ravel(inliers)])
            left = np.delete(left, np.ravel(inliers))
    return found


def _mean_overlap(truth: np.ndarray, found: list[np.ndarray]) -> float:
    instances = [truth == 1 + number for number in range(_INSTANCES)]
    return np.mean([max(overlap(own, rows) for rows in [None, *found]) for own in instances])


def estimators(sizes: tuple[int, ...]) -> None:
    rival = ready("linear")
    print_heads("RANSACRegressor", rival.name, "cpu", 'cpu, "auto"', "numpy")
    _regressed(PLANTS["linear"](rows=5000), "cpu", "auto", 0)
    for label, case in cases(PLANTS["linear"], sizes):
        settings = ("cpu", case.threshold), ("cpu", "auto"), ("numpy", case.threshold)
        calls = [partial(rival.inliers, case), *[partial(_regressed, case, *x) for x in settings]]
        print_row(label, *[trial(call, partial(overlap, case.truth)) for call in calls])

    print_heads("PrunedForestClassifier", "the full forest", "cpu", "numpy")
    for rows in [rows for rows in sizes if rows <= _MOST_FOREST_ROWS]:
        X, y = make_classification(rows + 2000, 10, n_informative=6, n_classes=4, random_state=0)
        pruned = partial(gr.forest.PrunedForestClassifier, n_trees=32)
        makers = [partial(RandomForestClassifier, 256)]
        makers += [partial(pruned, backend=backend) for backend in ("cpu", "numpy")]
        _grown(makers[1], X[:100], y[:100], 0)
        judge = partial(_accuracy, X[rows:], y[rows:])
        print_row(
            f"{rows:>11,}", *[trial(partial(_grown, x, X[:rows], y[:rows]), judge) for x in makers]
        )


def _regressed(case: Planted, backend: str, threshold: float | str, seed: int) -> np.ndarray:
    limits = {"max_trials": MAX_ITERATIONS, "stop_probability": CONFIDENCE, "random_state": seed}
    regressor = gr.RANSACRegressor(residual_threshold=threshold, backend=backend, **limits)
    return regressor.fit(*case.data).inlier_mask_


def _grown(make, X: np.ndarray, y: np.ndarray, seed: int):
    return make(random_state=seed).fit(X, y)


def _accuracy(X: np.ndarray, y: np.ndarray, classifier) -> float:
    return classifier.score(X, y)


def command(sizes: tuple[int, ...]) -> None:
    """Whole processes. The merit is the count of inliers, against the true one."""
    rival = ready("line")
    print_heads("fit line FILE.csv", "pandas, scikit-image", "cpu", "cpu, first run", "numpy")
    with TemporaryDirectory() as folder:
        path = Path(folder, "points.csv")
        ours = ["-m", "gpuransac", "fit", "line", path, "--threshold", "0.1", "--json", "--backend"]
        for label, case in cases(PLANTS["line"], sizes):
            pd.DataFrame(case.data, columns=["x", "y"]).to_csv(path, index=False)
            run = partial(_process, case.truth.sum())
            print_row(
                label,
                run(["-c", _SCRIPT, path]) if rival else ABSENT,
                run([*ours, "cpu"]),
                run([*ours, "cpu"], GPURANSAC_CACHE=""),
                run([*ours, "numpy"]),
            )


def _process(inliers: int, arguments: list, **variables: str) -> Trial:
    seconds, megabytes, printed = whole_process(arguments, os.environ | variables)
    found = json.loads(printed)["n_inliers"] if printed else 0
    return Trial(seconds, megabytes, min(found, inliers) / max(found, inliers))
