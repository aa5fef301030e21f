"""Start-up time, scaling, the gain from a second core, and working memory."""

import os
import subprocess
import sys
import tracemalloc
from collections.abc import Callable
from functools import partial
from itertools import cycle
from time import perf_counter

import numpy as np

import gpuransac as gr
from benchmarks import matching, scenes
from benchmarks.trial import trial

_FIRST_FIT = """
import numpy as np, gpuransac as gr
x = np.random.default_rng(0).random((1000, 4))
start = perf_counter()
gr.fit(gr.{}, 0.01, backend="cpu")
"""


def median_seconds(call: Callable[[], object], repeats: int = 9) -> float:
    call()
    times = []
    for _ in range(repeats):
        start = perf_counter()
        call()
        times.append(perf_counter() - start)
    return float(np.median(times))


def start_up() -> None:
    print("\nstart-up, in a fresh process (median of 5)")
    programs = {
        "import, after NumPy": "import numpy\nstart = perf_counter()\nimport gpuransac",
        "first line": _FIRST_FIT.format("Line(), x[:, :2]"),
        "first plane": _FIRST_FIT.format("Plane(), x[:, :3]"),
        "first homography": _FIRST_FIT.format("Homography(), (x[:, :2], x[:, 2:])"),
        "first relative pose": _FIRST_FIT.format("RelativePose(np.eye(3)), (x[:, :2], x[:, 2:])"),
    }
    for name, program in programs.items():
        timed = f"from time import perf_counter\n{program}\nprint(perf_counter() - start)"
        command, uncached = [sys.executable, "-c", timed], os.environ | {"GPURANSAC_CACHE": ""}
        cold, warm = (
            np.median([float(subprocess.check_output(command, env=env)) for _ in range(5)])
            for env in (uncached, None)
        )
        print(f"  {name:28}{cold:8.3f} s, and {warm:.3f} s with its kernels on disk")


def scaling(cores: list[int]) -> None:
    print("\nscaling on cpu (median of 9)")
    print(f"  {'':28}{'1 core, ms':>12}{'10x the data':>14}{'2 cores':>10}")
    for jobs in (
        {f"plane, {rows:,} points": _plane_job(rows) for rows in (100_000, 1_000_000, 10_000_000)},
        {f"{count:,} homographies": _homography_job(count) for count in (100, 1000)},
    ):
        previous = None
        for name, job in jobs.items():
            times = []
            for threads in (1, 2)[: len(cores)]:
                use_cores(cores[:threads])
                times.append(median_seconds(job))
            growth = f"{times[0] / previous:.1f}x" if previous else ""
            gain = f"{times[0] / times[1]:.2f}x" if len(times) > 1 else ""
            print(f"  {name:28}{1e3 * times[0]:12.2f}{growth:>14}{gain:>10}")
            previous = times[0]
    use_cores(cores[:1])


def memory() -> None:
    print(f"\n{'working memory, MB':44}{'input':>8}{'cpu':>8}{'numpy':>8}")
    cloud = scenes.hyperplane(3, 10_000_000, 0.2, 0).data
    holed = cloud.copy()
    holed[::100] = np.nan
    small = np.stack([scenes.hyperplane(3, 100, 0.5, seed).data for seed in range(1000)] * 20)
    endless = {"confidence": 1, "max_iterations": 1_000_000}
    jobs = {
        "plane, 10M points": (gr.fit, cloud, {}),
        "the same with NaN rows": (gr.fit, holed, {}),
        "plane, 10,000 points, 1M iterations": (gr.fit, cloud[::1000].copy(), endless),
        "20,000 planes of 100 points": (gr.fit_many, small, {}),
        "200 of them, 20,000 iterations": (gr.fit_many, small[:200], {"min_iterations": 20_000}),
    }
    for name, (function, data, options) in jobs.items():
        peaks = []
        for backend in ("cpu", "numpy"):
            tracemalloc.start()
            result = function(gr.Plane(), data, scenes.THRESHOLD, backend=backend, **options)
            kept, peak = tracemalloc.get_traced_memory()
            tracemalloc.stop()
            del result
            peaks.append(peak - kept)
        print(f"  {name:42}", *[f"{size / 1e6:7.0f}" for size in (data.nbytes, *peaks)])


def extremes() -> None:
    print(f"\n{'one call, on cpu':44}{'seconds':>8}{'input, MB':>11}{'peak beyond it':>16}")
    rng = np.random.default_rng(0)
    cloud, tiny = rng.uniform(0, 10, (50_000_000, 3)), rng.random((1_000_000, 10, 2))
    cloud[::5, 2], tiny[:, :7, 1] = rng.normal(1, scenes.NOISE, 10_000_000), tiny[:, :7, 0]
    scores, listed = rng.random(len(cloud)), list(tiny)
    jobs = {
        "a plane in 50M points": (gr.fit, gr.Plane(), cloud, {}),
        "the same with quality": (gr.fit, gr.Plane(), cloud, {"quality": scores}),
        'the same with "auto"': (gr.fit, gr.Plane(), cloud, {"threshold": "auto"}),
        "the same by detect": (gr.detect, gr.Plane(), cloud, {"min_inliers": 0.1}),
        "a million lines of 10 points, stacked": (gr.fit_many, gr.Line(), tiny, {}),
        "the same as a list": (gr.fit_many, gr.Line(), listed, {}),
    }
    for name, (function, model, data, options) in jobs.items():
        settings = {"threshold": scenes.THRESHOLD, "backend": "cpu"} | options
        call = partial(function, model, data, **settings)
        seconds, peak, *_ = trial(lambda _, call=call: call(), lambda _: 1, patience=120)
        size = (cloud if data is cloud else tiny).nbytes
        print(f"  {name:42}{seconds:8.2f}{size / 1e6:11.0f}{peak:16.0f}")


def use_cores(cores: list[int]) -> None:
    """Confine this process's threads, and those that it starts later."""
    for thread in os.listdir("/proc/self/task"):  # noqa: PTH208
        os.sched_setaffinity(int(thread), cores)


def _plane_job(rows: int) -> Callable[[], object]:
    # The polish takes two passes or three, by chance, so one seed alone would mislead.
    scene, seeds = scenes.hyperplane(3, rows, 0.2, 0), cycle(range(10))
    return lambda: gr.fit(gr.Plane(), scene.data, scene.threshold, seed=next(seeds), backend="cpu")


def _homography_job(count: int) -> Callable[[], object]:
    problems = [matching.generated("homography", 1000, 0.4, seed).data for seed in range(count)]
    return lambda: gr.fit_many(gr.Homography(), problems, 3.0, backend="cpu")
