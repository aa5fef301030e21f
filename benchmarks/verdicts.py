"""How often data without structure is reported as a model, and a real model refused."""

from itertools import product
from pathlib import Path

import numpy as np

import gpuransac as gr
from benchmarks import matching
from benchmarks.cpu import MATCHING

_RUNS = {20: 200, 200: 100, 5000: 20, 100_000: 2}
_CAP = 10_000


def noise() -> None:
    print("\nruns on uniform noise in 640 x 480 x 500 that are ok")
    print(f"  {'rows (runs)':24}", *[f"{f'{rows:,} ({n})':>14}" for rows, n in _RUNS.items()])
    models = [
        (gr.Line(), [2]),
        (gr.Plane(), [3]),
        (gr.Circle(), [2]),
        (gr.Linear(), [3, 1]),
        (gr.Similarity(), [2, 2]),
        (gr.Homography(), [2, 2]),
        (gr.Fundamental(), [2, 2]),
        (gr.AbsolutePose(matching.CAMERA), [2, 3]),
    ]
    for (model, columns), threshold in product(models, (3, "auto")):
        rng, counts = np.random.default_rng(0), []
        for rows, runs in _RUNS.items():
            data = tuple(rng.random((runs, rows, x)) * [640, 480, 500][:x] for x in columns)
            counts.append(gr.fit_many(model, data, threshold, max_iterations=_CAP).ok.sum())
        print(f"  {f'{type(model).__name__}, {threshold}':24}", *[f"{n:14}" for n in counts])


def matches(folder: Path) -> None:
    print("\nreal matches that are ok, over three seeds: as they are, and with one side shuffled")
    for (kind, (make, _)), threshold in product(MATCHING.items(), (None, "auto")):
        scenes, rng = matching.real(folder, kind) * 3, np.random.default_rng(0)
        model = make(*zip(*[scene.cameras for scene in scenes], strict=True))
        pairs = [scene.shuffled(seed).data for seed, scene in enumerate(scenes)]
        threshold = threshold or scenes[0].threshold
        real, shuffled = (
            gr.fit_many(model, x, threshold, max_iterations=_CAP).ok.sum()
            for x in (pairs, [(x1, rng.permutation(x2)) for x1, x2 in pairs])
        )
        print(f"  {f'{kind}, {threshold}':20}{real:4} and {shuffled} of {len(scenes)}")
