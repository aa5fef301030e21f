"""Pruned forests against full ones, and batched CM-RF against a loop."""

import tracemalloc
from collections.abc import Callable, Iterator
from pathlib import Path
from time import perf_counter

import numpy as np
from sklearn import datasets
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.model_selection import train_test_split

from benchmarks.limits import median_seconds
from gpuransac import forest
from gpuransac.forest.tabular import encoder
from gpuransac.io import read_labelled
from tests.forest import plain_loops

SETS = ("vehicle", "segment", "spambase", "waveform", "letter")
_PREDICTED = {"vehicle": 0, "segment": 1, "waveform": 6}


def splits(folder: Path, name: str, count: int, trees: int) -> Iterator[tuple]:
    """For each stratified 70/30 split: a forest, its training rows and the test rows."""
    features, labels, *_ = read_labelled(folder / "uci" / f"{name}.arff")
    X, y = encoder(features).fit_transform(features), np.unique(labels, return_inverse=True)[1]
    for seed in range(count):
        parts = train_test_split(X, y, test_size=0.3, stratify=y, random_state=seed)
        grown = RandomForestClassifier(trees, random_state=seed).fit(parts[0], parts[2])
        yield grown, parts[0::2], parts[1::2]


def pruning(folder: Path) -> None:
    print("\npruning 256 trees: accuracy points against the full forest, mean of 10 splits")
    each = ("pruned", "first", "predicts", "takes, s")
    print(f"  {'':10}{'full, %':>9}", *[f"| {k} trees:{_cells(each, '')}" for k in (16, 32)])
    table = {}
    for name in SETS:
        table[name] = np.mean([_trial(*split) for split in splits(folder, name, 10, 256)], axis=0)
    for name, row in (table | {"mean": np.mean(list(table.values()), axis=0)}).items():
        sizes = [f"|{'':10}{_cells(part, '.2f')}" for part in (row[1:5], row[5:])]
        print(f"  {name:10}{row[0]:9.2f}", *sizes)


def _trial(grown, training, test) -> list[float]:
    full, slow = grown.score(*test), median_seconds(lambda: grown.predict(test[0]), 3)
    row = [100 * full]
    for count in (16, 32):
        small, seconds = _timed(forest.prune, grown, *training, count)
        first = forest.keep_trees(grown, range(count))
        quick = median_seconds(lambda small=small: small.predict(test[0]), 3)
        row += [*[100 * (x.score(*test) - full) for x in (small, first)], slow / quick, seconds]
    return row


def regressors(folder: Path) -> None:
    """The UCI sets have classes, so one feature of each is predicted from its others."""
    tables = {
        "friedman1": datasets.make_friedman1(2000, noise=1, random_state=0),
        "friedman3": datasets.make_friedman3(2000, noise=0.1, random_state=0),
        "diabetes": datasets.load_diabetes(return_X_y=True),
    }
    for name in ("vehicle", "segment", "waveform"):
        X = read_labelled(folder / "uci" / f"{name}.arff").features.to_numpy(float)
        tables[name] = np.delete(X, _PREDICTED[name], axis=1), X[:, _PREDICTED[name]]
    print("\n256 trees of a regressor, pruned to 32: points of R^2 lost, mean of 5 splits")
    print(f"  {'':10}{_cells(('full, %', 'pruned', 'first'), '')}")
    for name, (X, y) in tables.items():
        scores = []
        for seed in range(5):
            training, test = (
                train_test_split(X, y, test_size=0.3, random_state=seed)[at::2] for at in (0, 1)
            )
            grown = RandomForestRegressor(256, random_state=seed).fit(*training)
            each = grown, forest.prune(grown, *training), forest.keep_trees(grown, range(32))
            scores.append([100 * x.score(*test) for x in each])
        full, *small = np.mean(scores, axis=0)
        print(f"  {name:10}{_cells([full, *(full - np.array(small))], '.2f')}", flush=True)


def cmrf(folder: Path) -> None:
    [(grown, training, _)] = splits(folder, "letter", 1, 1000)
    expected, slow = _timed(plain_loops.prune, grown, *training)
    seeds = [grown.estimators_[at].random_state for at in expected]
    print(f"\nCM-RF on 1,000 trees of letter: a loop takes {slow:.2f} s and keeps {len(seeds)}")
    for backend in ("cpu", "numpy"):

        def prune(backend=backend):
            return forest.prune(grown, *training, method="cmrf", backend=backend)

        same = [tree.random_state for tree in prune().estimators_] == seeds
        seconds = median_seconds(prune, 3)
        print(f"  {backend:8}{seconds:6.2f} s{slow / seconds:7.1f}x   the same trees: {same}")


def distances() -> None:
    small, large = (_tensor(trees, classes) for trees, classes in ((1000, 26), (5000, 100)))
    _, slow = _timed(plain_loops.distances, small)
    print(f"\ndistances of 1,000 trees and 26 classes: a loop takes {slow:.2f} s")
    for backend in ("cpu", "numpy"):
        seconds = median_seconds(lambda b=backend: forest.pairwise_distances(small, backend=b), 3)
        peak = _peak(small, backend)
        print(f"  {backend:8}{seconds:6.3f} s{slow / seconds:7.1f}x{peak:6.0f} MB with the result")
    peak, seconds = _timed(_peak, large, "cpu")
    print(f"  5,000 trees and 100 classes: {seconds:.1f} s, {peak:.0f} MB with the result", end="")
    print(f", beside the tensor's {large.nbytes / 1e6:.0f} MB")


def _tensor(trees: int, classes: int) -> np.ndarray:
    shares = 0.8 * np.eye(classes) + 0.2 / classes
    return np.random.default_rng(0).multinomial(200, shares, (trees, classes))


def _peak(cm: np.ndarray, backend: str) -> float:
    tracemalloc.start()
    forest.pairwise_distances(cm, backend=backend)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def _timed(function: Callable, *arguments) -> tuple:
    start = perf_counter()
    return function(*arguments), perf_counter() - start


def _cells(values, form: str) -> str:
    return "".join(f"{value:>9{form}}" for value in values)
