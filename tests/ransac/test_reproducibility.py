import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from pathlib import Path

import numpy as np
import pytest

import gpuransac as gr
from tests import planted
from tests.planted import bits

pytestmark = pytest.mark.slow


def digest(backend):
    cloud = planted.plane(rows=600_000 if backend == "cpu" else 20_000, share=0.3).fit(backend)
    pairs = [
        planted.homography(900, 0.4, seed).data for seed in range(40 if backend == "cpu" else 3)
    ]
    fits = gr.fit_many(gr.Homography(), pairs, 0.1, backend=backend)
    return sha256(repr([bits(fit) for fit in (cloud, *fits)]).encode()).hexdigest()


@pytest.mark.replayed
@pytest.mark.parametrize("threads", ["1", "3"])
def test_another_process_with_other_threads_gives_the_same_bits(backend, threads):
    program = f"from tests.ransac.test_reproducibility import digest; print(digest({backend!r}))"
    environment = os.environ | {"GPURANSAC_THREADS": threads}
    root = Path(__file__).parents[2]
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment, cwd=root)
    assert printed.decode().strip() == digest(backend)


def test_calls_from_several_threads_give_the_same_bits(backend):
    class Unseen(gr.Line):  # so that the threads also race to compile
        def residual(self, line, point):
            return 1.25 * super().residual(line, point)

    cases = [planted.line(300 + seed, 0.3, seed)._replace(model=Unseen()) for seed in range(8)]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda case: bits(case.fit(backend)), cases))
    assert together == [bits(case.fit(backend)) for case in cases]


@pytest.mark.parametrize("plant", planted.BUILT_IN)
@pytest.mark.parametrize(
    "keywords", [{}, {"memory_budget": 1}, {"sample_size": 13, "max_iterations": 200}]
)
def test_on_cpu_neither_neighbours_nor_memory_matter(plant, keywords):
    sizes = [(5, 1), (20, 0.5), (700, 0.15), (701, 0.9), (9000, 0.3), (40_000, 0.4)]
    cases = [plant(rows, share, noise=0.15) for rows, share in sizes]
    problems = [case.data for case in cases]
    problems.append(cases[2].mapped(lambda x: x.astype(np.float32)))
    problems.append(cases[3].mapped(lambda x: np.vstack([x[:50] * np.nan, x])))
    thresholds = [0.1, 0.2, 0.1, 1e-7, 0.1, 0.1, 0.1, 0.1]
    fits = gr.fit_many(cases[0].model, problems, thresholds, backend="cpu", **keywords)
    keywords = keywords | {"memory_budget": 10**9}
    for fit, data, threshold in zip(fits, problems, thresholds, strict=True):
        assert bits(fit) == bits(cases[0].fit("cpu", data, threshold=threshold, **keywords))


def test_seeds_differ_and_none_is_fresh(backend):
    case = planted.line(share=0)
    found = [
        bits(case.fit(backend, max_iterations=1, max_false_alarms=None, seed=seed))
        for seed in (1, 2, None, None)
    ]
    assert len(set(found)) == 4
