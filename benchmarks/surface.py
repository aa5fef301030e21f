"""Every model at every size and share of inliers, beside its quickest rival."""

import warnings
from collections.abc import Iterator
from functools import partial
from importlib import import_module
from itertools import product

import numpy as np

import gpuransac as gr
from benchmarks import child
from benchmarks.rivals import RIVALS, Rival
from benchmarks.tools import SETTINGS
from benchmarks.trial import ABSENT, Trial, print_heads, print_row, trial
from tests import planted
from tests.planted import Planted

PLANTS = {plant.__name__: plant for plant in planted.EVERY_MODEL}
_SHARES = ((0.1, False), (0.5, False), (0.5, True), (0.9, False))
_NOISE = 0.06
_ROWS_AT_ONCE = 20_000


def every_model(sizes: tuple[int, ...]) -> None:
    for name, plant in PLANTS.items():
        rival = ready(name)
        print_heads(name, rival.name if rival else "no rival", "cpu", "cpu, fit_many", "numpy")
        for label, case in cases(plant, sizes):
            print_row(label, *_trials(case, rival))


def ready(name: str) -> Rival | None:
    """Compiles a model's kernels and loads its rival, if that is installed, before any fork."""
    warnings.simplefilter("ignore")
    for backend in ("cpu", "numpy"):
        PLANTS[name](rows=10_000, share=0.4).fit(backend, max_iterations=1000)
    rival = RIVALS.get(name)
    if rival is None or not child.is_installed(rival.module.partition(".")[0]):
        return None
    if rival.module not in child.PEERS:
        import_module(rival.module)
    return rival


def cases(plant, sizes: tuple[int, ...]) -> Iterator[tuple[str, Planted]]:
    for rows, (share, is_sorted) in product(sizes, _SHARES):
        case = plant(rows=rows, share=share, seed=101, noise=_NOISE)
        if is_sorted:  # the outliers first, and then from left to right
            first = case.data[0] if isinstance(case.data, tuple) else case.data
            case = rows_of(case, np.lexsort((first[:, 0], case.truth)))
        yield f"{rows:>11,} {share:.0%}{' sorted' * is_sorted}", case


def rows_of(case: Planted, chosen: np.ndarray) -> Planted:
    return case._replace(data=case.mapped(lambda array: array[chosen]), truth=case.truth[chosen])


def _trials(case: Planted, rival: Rival | None) -> list[Trial]:
    judge, count = partial(overlap, case.truth), _ROWS_AT_ONCE // len(case.truth)

    def one(backend, seed):
        return case.fit(backend, seed=seed, **SETTINGS).inliers

    def many(seed):
        settings = {"seed": seed, "backend": "cpu", **SETTINGS}
        return gr.fit_many(case.model, [case.data] * count, case.threshold, **settings)[0].inliers

    return [
        trial(partial(rival.inliers, case), judge) if rival else ABSENT,
        trial(partial(one, "cpu"), judge),
        trial(many, judge)._replace(problems=count) if count else ABSENT,
        trial(partial(one, "numpy"), judge),
    ]


def overlap(truth: np.ndarray, inliers) -> float:
    """Intersection over union, from a mask or from positions."""
    found = np.zeros(len(truth), bool)
    if inliers is not None and len(inliers):
        found[np.ravel(inliers)] = True
    return np.count_nonzero(found & truth) / np.count_nonzero(found | truth)
